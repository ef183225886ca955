//! A run beside the last release's.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use grabli_judge::{Finding, Verdict};
use grabli_scenario::{InputError, ScenarioId};
use serde::Deserialize;

use crate::words::{grouped, span};
use crate::{Results, ScenarioResult, Standing};

const SIZE_LIMIT: u64 = 32 << 20;
/// Rates and times are estimates from short runs, so a smaller change is noise.
const NOISE: f64 = 0.05;
/// Where in its retry delay the fault's end caught the device is chance.
const RECOVERY_FACTOR: f64 = 2.0;
const RECOVERY_NOISE_SECONDS: f64 = 5.0;

#[derive(Clone, Debug)]
pub struct Baseline(Results);

/// Waived results are in none of the lists.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comparison {
    pub new: Vec<ScenarioId>,
    pub fixed: Vec<ScenarioId>,
    pub known: Vec<ScenarioId>,
    pub lost_coverage: Vec<ScenarioId>,
    pub changes: Vec<Change>,
}

/// Shown, and never held against the device.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub measure: Measure,
    pub before: f64,
    pub now: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
pub enum Measure {
    #[strum(to_string = "requests a day")]
    RequestsPerDay,
    #[strum(to_string = "bytes a day")]
    BytesPerDay,
    #[strum(to_string = "flash")]
    Flash,
    #[strum(to_string = "RAM")]
    Ram,
    #[strum(to_string = "peak stack")]
    PeakStack,
    /// In seconds.
    #[strum(to_string = "recovery in {0}")]
    Recovery(ScenarioId),
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self, InputError> {
        #[derive(Deserialize)]
        struct Head {
            format: u64,
        }

        let name = path.display();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(SIZE_LIMIT + 1).read_to_end(&mut bytes))
            .map_err(|error| InputError::new(format!("cannot read {name}: {error}")))?;
        let refuse = |why: String| {
            InputError::new(format!("{name} is not a baseline: {why}"))
                .help("a baseline is the file that `grabli check --json FILE` writes")
        };
        if bytes.len() as u64 > SIZE_LIMIT {
            return Err(refuse(format!("it is larger than {} MiB", SIZE_LIMIT >> 20)));
        }
        // A byte order mark picks UTF-16, which is what `>` writes in Windows PowerShell.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        if text.trim().is_empty() {
            return Err(refuse("it is empty".into()));
        }
        let malformed = |error: serde_json::Error| refuse(format!("{:.200}", error.to_string()));
        let Head { format } = serde_json::from_str(&text).map_err(malformed)?;
        if format > Results::FORMAT.into() {
            let known = Results::FORMAT;
            return Err(InputError::new(format!(
                "{name} has format {format}, and this grabli reads up to format {known}"
            ))
            .help("update grabli, or make the baseline again with this version"));
        }
        serde_json::from_str(&text).map(Self).map_err(malformed)
    }

    pub fn standing(&self, now: &ScenarioResult) -> Option<Standing> {
        use Verdict::{Fail, Inconclusive, Pass, Skipped};

        let before = self.get(&now.id);
        match (before.map(|it| it.verdict), now.verdict) {
            (_, Fail) if before.is_some_and(|it| covers(it, now)) => Some(Standing::Known),
            (_, Fail) => Some(Standing::New),
            (Some(Fail), Pass) => Some(Standing::Fixed),
            (Some(Pass | Fail), Inconclusive | Skipped) => Some(Standing::LostCoverage),
            (Some(Inconclusive), Inconclusive) => Some(Standing::Known),
            _ => None,
        }
    }

    pub fn compare(&self, now: &Results) -> Comparison {
        let with = |standing| {
            let results = now.scenarios.iter().filter(|it| it.waiver.is_none());
            let results = results.filter(|it| self.standing(it) == Some(standing));
            results.map(|it| it.id.clone()).collect()
        };
        let changes = figures(&self.0).into_iter().zip(figures(now));
        let changes = changes.map(|((measure, before), (_, now))| (measure, before, now));
        let recoveries = now.scenarios.iter().map(|it| {
            let before = self.get(&it.id).and_then(|before| before.recovery_seconds);
            (Measure::Recovery(it.id.clone()), before, it.recovery_seconds)
        });
        let changes = changes.chain(recoveries).filter_map(|(measure, before, now)| {
            Some(Change { measure, before: before?, now: now? })
        });
        Comparison {
            new: with(Standing::New),
            fixed: with(Standing::Fixed),
            known: with(Standing::Known),
            lost_coverage: with(Standing::LostCoverage),
            changes: changes.filter(Change::is_beyond_noise).collect(),
        }
    }

    fn get(&self, id: &ScenarioId) -> Option<&ScenarioResult> {
        self.0.scenarios.iter().find(|it| it.id == *id)
    }
}

impl From<Results> for Baseline {
    fn from(results: Results) -> Self {
        Self(results)
    }
}

/// Whether every check that fails now failed then. A fail that names no check covers them all.
fn covers(before: &ScenarioResult, now: &ScenarioResult) -> bool {
    let failed_before = |now: &Finding| before.findings.iter().any(|it| it.check == now.check);
    before.verdict == Verdict::Fail
        && (before.findings.is_empty() || now.findings.iter().all(failed_before))
}

pub(crate) fn figures(results: &Results) -> [(Measure, Option<f64>); 5] {
    let (traffic, device) = (results.traffic, &results.device);
    [
        (Measure::RequestsPerDay, traffic.map(|it| it.requests_per_day)),
        (Measure::BytesPerDay, traffic.map(|it| it.bytes_per_day)),
        (Measure::Flash, device.flash_bytes.map(f64::from)),
        (Measure::Ram, device.ram_bytes.map(f64::from)),
        (Measure::PeakStack, device.peak_stack_bytes.map(f64::from)),
    ]
}

impl Comparison {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The lists that are not empty, each with its name.
    pub(crate) fn groups(&self) -> impl Iterator<Item = (&'static str, &[ScenarioId])> {
        let groups = [
            ("new", &self.new[..]),
            ("lost coverage", &self.lost_coverage),
            ("fixed", &self.fixed),
            ("known", &self.known),
        ];
        groups.into_iter().filter(|(_, ids)| !ids.is_empty())
    }
}

impl Measure {
    pub(crate) fn show(&self, value: f64) -> String {
        match self {
            Self::RequestsPerDay | Self::BytesPerDay => grouped(value.round() as u64),
            Self::Flash | Self::Ram | Self::PeakStack => format!("{} B", grouped(value as u64)),
            Self::Recovery(_) => span(value),
        }
    }
}

impl Change {
    fn is_beyond_noise(&self) -> bool {
        let (less, more) = (self.before.min(self.now), self.before.max(self.now));
        match self.measure {
            Measure::RequestsPerDay | Measure::BytesPerDay => more - less > NOISE * self.before,
            Measure::Flash | Measure::Ram | Measure::PeakStack => more > less,
            Measure::Recovery(_) => {
                more > RECOVERY_FACTOR * less && more - less > RECOVERY_NOISE_SECONDS
            }
        }
    }

    /// `2,880 -> 8,640 (+200.0%)`.
    pub(crate) fn describe(&self) -> String {
        let (before, now) = (self.measure.show(self.before), self.measure.show(self.now));
        match 100.0 * (self.now - self.before) / self.before {
            percent if percent.is_finite() => format!("{before} -> {now} ({percent:+.1}%)"),
            _ => format!("{before} -> {now}"),
        }
    }
}
