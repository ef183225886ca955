//! Pure functions from a history to verdicts. Nothing here can learn which device ran, or which
//! defect was switched on.

mod case;
mod checks;
mod credentials;
mod describe;
mod learn;
mod ledger;
mod retries;
mod standing;
mod verdict;

pub use case::{Case, Terms};
pub use credentials::{Credential, Redactor, credentials};
pub use learn::{learn, seen_enough};
pub use ledger::{Fate, Ledger, Tracked};
pub use retries::{Shape, attempts, coincide, gaps};
pub use verdict::{Evidence, Finding, Judgement, Severity, Verdict, counted, grouped};

use grabli_scenario::Check;
use verdict::Notes;

pub fn judge(case: &Case<'_>, expect: &[Check]) -> Judgement {
    let history = case.history;
    std::thread::scope(|scope| {
        // It reads every message, as the checks do.
        let redactor = scope.spawn(|| Redactor::new(history));
        let mut notes = Notes::default();
        standing::summarise(case, &mut notes);
        for &check in expect {
            notes.begin(check.name());
            checks::run(check, case, &mut notes);
        }
        standing::apply(case, &mut notes);
        let recovery = checks::recovery_time(case);
        notes.conclude(recovery, &redactor.join().expect("the search for secrets does not panic"))
    })
}
