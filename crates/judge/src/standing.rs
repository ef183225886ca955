//! What holds in every scenario: a pass is earned, and so is a fail.

use std::time::Duration;

use grabli_history::{Answer, Exchange, Purpose};
use grabli_link::{Halt, Timekeeping};
use grabli_scenario::Span;
use grabli_wire::mqtt::Packet;

use crate::describe::{last_signs, outcome};
use crate::verdict::Notes;
use crate::{Case, Severity};

/// On the real clock, a longer stall of the host may have fired a timeout of the device's.
const TOLERABLE_LAG: Duration = Duration::from_millis(750);

/// The answers that the device got, in the order of their first appearance.
pub(crate) fn summarise(case: &Case<'_>, notes: &mut Notes) {
    let tells = |it: &&Exchange| {
        it.purpose == Purpose::Telemetry
            || it.bitten_by.is_some() && !matches!(it.packet(), Some(Packet::PingReq))
    };
    let kind = |it: &Exchange| {
        let packet = match &it.answer {
            Some(Answer::Mqtt(packet)) => Some((packet.name(), packet.refusal())),
            _ => None,
        };
        (it.status(), packet, it.forwarded, it.withheld)
    };
    let (mut kinds, mut answers) = (Vec::new(), Vec::new());
    for exchange in case.history.exchanges.iter().filter(tells) {
        if !kinds.contains(&kind(exchange)) {
            kinds.push(kind(exchange));
            answers.extend(outcome(exchange).filter(|answer| !answers.contains(answer)));
        }
    }
    for fault in &case.history.faults {
        notes.fact(format!("fault: {}", fault.description));
    }
    if !answers.is_empty() {
        notes.fact(format!("answers: {}", answers.join("; ")));
    }
    if case.history.pipeline.holds_the_rows {
        notes.fact("the rows were read back from Kafka");
    }
}

pub(crate) fn apply(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    notes.begin("run");
    if let Some(limit) = &history.flood {
        notes.findings.clear();
        notes.rake(
            format!("the device floods the server: {limit}"),
            last_signs(history, history.end),
        );
    } else if let Some((at, halt)) = history.boots.iter().find_map(|boot| boot.halt.as_ref()) {
        // The other checks saw a run that was cut short.
        notes.findings.retain(|it| {
            !["recovers", "nothing-lost", "backlog-kept", "steady"].contains(&&*it.check)
        });
        let mut bitten =
            history.faults.iter().rev().filter(|it| it.first_bite.is_some_and(|bite| bite <= *at));
        let provoked = bitten.next().map(|fault| format!("the fault \"{}\"", fault.description));
        let provoked = provoked.or_else(|| history.pushes.last().map(|_| "a command".into()));
        match (provoked, halt) {
            (Some(cause), Halt::Exited(_) | Halt::Signalled(_) | Halt::Crashed(_)) => {
                notes.rake(format!("{halt}, after {cause}"), last_signs(history, *at));
            }
            (None, Halt::Signalled(_) | Halt::Crashed(_)) => {
                notes.rake(halt.to_string(), last_signs(history, *at))
            }
            _ => notes.doubt(halt.to_string(), last_signs(history, *at)),
        }
    } else if let Some(awaited) = &history.stall {
        notes.doubt(format!("the run ended early: {awaited}"), last_signs(history, history.end));
    }
    for fault in &history.faults {
        if fault.bites == 0 {
            let advice = "the device sent nothing that it applies to";
            notes.doubt(format!("the fault \"{}\" never bit: {advice}", fault.description), []);
        } else if let Some(shortfall) = &fault.shortfall {
            notes.doubt(format!("the fault \"{}\" {shortfall}", fault.description), []);
        }
    }
    excuse(case, notes);
}

/// Turns into doubts the rakes that the testbed may have caused.
fn excuse(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    let (checks, reason): (&[&str], _) = match &history.setup.timekeeping {
        Timekeeping::Real { worst_lag, .. } if *worst_lag > TOLERABLE_LAG => {
            let reason = format!(
                "the host stalled for {} on the real clock; run it with less load",
                Span(*worst_lag)
            );
            notes.doubt(reason.clone(), []);
            (&[], reason)
        }
        Timekeeping::WarpedExcept(timer) if history.faults.iter().any(|fault| fault.silent) => {
            let reason = format!("{timer} did not follow device time; try --clock real");
            (&["recovers", "nothing-lost", "backlog-kept"], reason)
        }
        _ => return,
    };
    for finding in notes.findings.iter_mut().filter(|it| it.severity == Severity::Rake) {
        if checks.is_empty() || checks.contains(&&*finding.check) {
            finding.severity = Severity::Doubt;
            finding.summary = format!("{}, but {reason}", finding.summary);
        }
    }
}
