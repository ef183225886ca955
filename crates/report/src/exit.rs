use crate::{Results, ScenarioResult};

/// The exit codes of `grabli check`. Scripts depend on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Something was judged, and all of it passed.
    Passed = 0,
    /// A rake was found, or coverage was lost.
    RakeFound = 1,
    /// Bad usage, or a bad input file.
    BadInput = 2,
    /// Something was inconclusive, nothing applied, or the testbed broke.
    NoVerdict = 3,
}

impl Exit {
    /// Goes by each result's `standing` and `waiver`, so those must be set.
    pub fn of(results: &Results) -> Self {
        let any = |test: fn(&ScenarioResult) -> bool| results.scenarios.iter().any(test);
        if any(ScenarioResult::fails_gate) {
            Self::RakeFound
        } else if any(ScenarioResult::blocks) || !any(ScenarioResult::is_judged) {
            Self::NoVerdict
        } else {
            Self::Passed
        }
    }

    pub fn code(self) -> u8 {
        self as u8
    }
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        exit.code().into()
    }
}
