use grabli_history::Probe;
use grabli_scenario::Span;

use crate::Case;
use crate::verdict::Notes;

pub(super) fn report_holds(case: &Case<'_>, notes: &mut Notes, budget: Span) {
    let mut reports = 0;
    for probe in &case.history.probes {
        let Probe::Report { outage, status, answered_after, result } = probe else { continue };
        reports += 1;
        let when = outage.map_or("with all services up".into(), |it| {
            format!("with one service stopped for {}", Span(it))
        });
        let waited = if answered_after.is_zero() {
            "at once".into()
        } else {
            format!("after {}", Span(*answered_after))
        };
        match result {
            Some((after, parts)) => {
                notes.fact(format!(
                    "{when}: {status} {waited}, and the report from {} after {}",
                    parts.join(", "),
                    Span(*after)
                ));
                if *answered_after > budget.0 {
                    let services = parts.len();
                    notes.rake(
                        format!(
                            "the caller waits {}, the sum of {services} services' times",
                            Span(*answered_after)
                        ),
                        [],
                    );
                }
            }
            None => {
                notes.fact(format!("{when}: {status} {waited}, and no report"));
                notes.rake(format!("{when}, the report fails as a whole"), []);
            }
        }
    }
    if reports == 0 {
        notes.doubt("`report-holds` needs a `report` step", []);
    }
}
