//! How hard the devices pressed on the server: each one's retries, or a fleet's arrivals.

use std::collections::BTreeMap;
use std::time::Duration;

use grabli_history::{DeviceTime, History, Instance};
use grabli_judge::{Case, attempts, gaps};

use super::lane::column;
use super::{Tone, outcome};

const PLOT_LIMIT: usize = 2;
const GAP_LIMIT: usize = 60;
/// Fewer show no shape.
const FEWEST_GAPS: usize = 3;

/// The waits between attempts during one fault.
#[derive(Clone, Debug)]
pub(crate) struct Retries {
    pub(crate) fault: String,
    /// The first gaps of each instance.
    pub(crate) gaps: Vec<Vec<Duration>>,
    /// How many gaps the busiest instance had.
    pub(crate) most: usize,
    /// The pause between readings when all is well.
    pub(crate) usual: Duration,
}

#[derive(Clone, Debug)]
pub(crate) struct Arrivals {
    pub(crate) instances: usize,
    /// The busiest second of each column, since a mean would hide the herd.
    pub(crate) peaks: Vec<Second>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Second {
    pub(crate) start: DeviceTime,
    pub(crate) all: usize,
    pub(crate) failed: usize,
}

impl Retries {
    pub(super) fn of(case: &Case<'_>, instances: usize) -> Vec<Self> {
        let mut faults: Vec<_> = case.history.faults().filter(|(_, it)| !it.benign).collect();
        faults.sort_by_key(|(_, fault)| std::cmp::Reverse(fault.bites));
        let plots = faults.into_iter().take(PLOT_LIMIT).filter_map(|(number, fault)| {
            let instances = (0..instances as u32).map(Instance);
            let all: Vec<_> =
                instances.map(|it| gaps(&attempts(case.history, number, it))).collect();
            let most = all.iter().map(Vec::len).max().filter(|most| *most >= FEWEST_GAPS)?;
            // A device that only keeps to its schedule has no retries to show.
            let usual = case.habits.interval;
            all.iter().flatten().find(|gap| gap.abs_diff(usual) > usual / 20)?;
            let gaps = all.iter().map(|it| it[..it.len().min(GAP_LIMIT)].to_vec()).collect();
            Some(Self { fault: fault.description.clone(), gaps, most, usual })
        });
        plots.collect()
    }
}

impl Arrivals {
    pub(super) fn of(history: &History, instances: usize, length: Duration) -> Self {
        let mut seconds = BTreeMap::new();
        for (at, outcome, _) in outcome::all(history) {
            let start = DeviceTime::START + Duration::from_secs(at.since_start().as_secs());
            let second = seconds.entry(start).or_insert(Second { start, ..Second::default() });
            second.all += 1;
            second.failed += usize::from(outcome.tone() == Tone::Odd);
        }
        let seconds: Vec<_> = seconds.into_values().collect();
        let columns = seconds.chunk_by(|a, b| column(a.start, length) == column(b.start, length));
        let peaks = columns.filter_map(|it| it.iter().copied().max_by_key(|second| second.all));
        Self { instances, peaks: peaks.collect() }
    }
}
