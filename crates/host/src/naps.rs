//! Lets time pass for a device that busy-waits. The shim counts the signs of that, and at a limit
//! puts the thread to sleep; this sets the limit and the length. Times are nanoseconds of uptime.

use std::sync::atomic::Ordering::SeqCst;

use crate::alarms;
use crate::layout::{Row, Shared, Wait};

/// How many signs earn a nap: at first, and while the device keeps at it.
const FIRST_LIMIT: u32 = 5000;
const LATER_LIMIT: u32 = 100;
/// A nap is an eighth of the time that the busy-waiting has lasted, within these bounds.
const SHORTEST: u64 = 1_000_000;
const LONGEST: u64 = 100_000_000;

#[derive(Default)]
pub(crate) struct Naps {
    spinning_since: Option<u64>,
}

impl Naps {
    /// Called before the clock moves to `to`.
    pub(crate) fn adjust(&mut self, shared: &Shared, to: u64) {
        let napping = naps(shared).next().is_some();
        self.spinning_since =
            napping.then(|| self.spinning_since.unwrap_or(shared.now.load(SeqCst)));
        let spun = to - self.spinning_since.unwrap_or(to);
        shared.nap.store((spun / 8).clamp(SHORTEST, LONGEST), SeqCst);
        shared.spin_limit.store(if napping { LATER_LIMIT } else { FIRST_LIMIT }, SeqCst);
        shared.spins.store(0, SeqCst);
    }

    /// Some time still passes, or a loop of requests would hold the clock for ever.
    pub(crate) fn shorten(shared: &Shared) {
        let soon = shared.now.load(SeqCst).saturating_add(SHORTEST);
        for (row, deadline) in naps(shared) {
            let _ = row.deadline.compare_exchange(deadline, deadline.min(soon), SeqCst, SeqCst);
        }
    }
}

fn naps(shared: &Shared) -> impl Iterator<Item = (&Row<Wait>, u64)> {
    alarms::waits(shared).filter(|(row, _)| row.data.is_nap.load(SeqCst))
}
