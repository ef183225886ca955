//! Every reading that the device is known to have produced, and what became of it.

mod draft;
mod places;

use grabli_history::{BootNo, DeviceTime, ExchangeNo};
use smallvec::SmallVec;

use crate::Case;

#[derive(Debug, Default)]
pub struct Ledger {
    /// In the order in which they were produced, as far as that is known.
    pub readings: Vec<Tracked>,
    /// Whether a reading that was never sent would be in here.
    pub sees_unsent: bool,
}

#[derive(Clone, Debug)]
pub struct Tracked {
    pub boot: BootNo,
    name: Name,
    /// When it was first seen. A gap in the sequence has the time of the reading before it.
    pub produced: DeviceTime,
    /// Empty if only the console or a gap in the sequence tells of it.
    pub attempts: SmallVec<[ExchangeNo; 4]>,
    pub stored: SmallVec<[ExchangeNo; 4]>,
}

/// Few readings are ever named, so one that was sent is read again when it is.
#[derive(Clone, Debug)]
enum Name {
    /// Its place in the body of its first attempt.
    Nth(usize),
    Text(Box<str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Stored,
    Duplicated,
    /// Not stored when the run ended.
    Missing,
}

impl Tracked {
    fn new(boot: BootNo, name: Name, produced: DeviceTime) -> Self {
        Self { boot, name, produced, attempts: SmallVec::new(), stored: SmallVec::new() }
    }

    /// `seq=11`.
    pub fn label(&self, case: &Case<'_>) -> String {
        match self.name {
            Name::Text(ref text) => text.to_string(),
            Name::Nth(nth) => {
                let readings = case.readings(&case.history[self.attempts[0]]);
                readings.get(nth).and_then(|it| case.habits.telemetry.label(it)).unwrap_or_default()
            }
        }
    }

    pub fn fate(&self) -> Fate {
        match self.stored.len() {
            0 => Fate::Missing,
            1 => Fate::Stored,
            _ => Fate::Duplicated,
        }
    }
}
