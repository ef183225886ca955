//! The hub's own promises, against what its publisher and its subscribers saw.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, SystemTime};

use grabli_history::{DeliveryStatus, DeviceTime, Handover, Listener, Publication, Timing};

use crate::verdict::{Notes, counted, grouped};
use crate::{Case, Evidence};

/// Worked out here, and not by the hub's cron library.
fn times_due(case: &Case<'_>, publication: &Publication) -> Vec<DeviceTime> {
    let minutes = match publication.timing {
        Timing::AtOnce => return vec![publication.at],
        Timing::After(delay) => return vec![publication.at + delay],
        Timing::EveryMinutes(minutes) => u64::from(minutes),
    };
    let calendar = case.history.setup.calendar(publication.at);
    let start = calendar.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let end = publication.stopped.unwrap_or(case.history.end);
    (start.as_secs() / 60 + 1..)
        .filter(|minute| (minute % 60).is_multiple_of(minutes))
        .map(|minute| publication.at + (Duration::from_mins(minute) - start))
        .take_while(|at| *at <= end)
        .collect()
}

fn handovers<'a>(case: &Case<'a>, of: &Publication) -> impl Iterator<Item = &'a Handover> {
    case.history.hub.handovers.iter().filter(|it| it.publication == of.number)
}

pub(super) fn on_schedule(case: &Case<'_>, notes: &mut Notes) {
    let publications = case.history.hub.publications.iter();
    let mut scheduled = publications.filter(|it| it.timing != Timing::AtOnce).peekable();
    if scheduled.peek().is_none() {
        notes.doubt("`on-schedule` needs a `publish` with `delay` or `every_minutes`", []);
    }
    for publication in scheduled {
        let Some(read_back) = publication.read_backs.last() else {
            return notes.doubt("`on-schedule` needs an `await-outcome` at the end", []);
        };
        let kind = if publication.stopped.is_some() { "cron" } else { "delayed" };
        let (due, mut ids) = (times_due(case, publication), HashSet::new());
        let firsts = Vec::from_iter(handovers(case, publication).filter(|it| ids.insert(&it.id)));
        ids.extend(read_back.deliveries.iter().map(|(_, id, _)| id));
        let evidence = || {
            let due = due.iter().take(5).map(|at| Evidence::new(*at, "the event is due"));
            due.chain(
                firsts.iter().map(|it| Evidence::new(it.at, format!("the hub delivers {}", it.id))),
            )
        };
        let tally =
            format!("due {}, and fired {}", counted(due.len(), "time"), counted(ids.len(), "time"));
        if ids.len() != due.len() {
            let what = if ids.len() < due.len() { "missed" } else { "doubled" };
            notes.rake(format!("a {kind} event is {what}: it is {tally}"), evidence());
        } else if firsts.iter().zip(&due).any(|(it, due)| it.at + case.tolerance() < *due) {
            notes.rake(format!("a {kind} event is early"), evidence());
        } else if firsts.len() < due.len() || due.is_empty() {
            notes.doubt(format!("the device did not hear each time of a {kind} event"), evidence());
        } else {
            notes.fact(format!("the {kind} event was {tally}, never early"));
        }
    }
}

pub(super) fn group_reached(case: &Case<'_>, notes: &mut Notes) {
    let log = &case.history.hub;
    let is_over = |it: &&Publication| it.read_backs.iter().any(|it| it.is_final);
    let mut groups =
        log.publications.iter().filter(|it| !it.crowd.is_empty()).filter(is_over).peekable();
    if groups.peek().is_none() {
        notes.doubt("`group-reached` needs a `broadcast`, and then an `await-outcome`", []);
    }
    let heard = log.confirmations.iter().rev().filter(|it| !it.is_lost);
    let confirmed: HashMap<_, _> = heard.map(|it| (&it.id, it.at)).collect();
    for publication in groups {
        let mut reached = HashMap::new();
        handovers(case, publication).for_each(|it| _ = reached.entry(it.listener).or_insert(it.at));
        let members = || (0..publication.crowd.len()).map(Listener::Member);
        let listened = members().zip(&publication.crowd).filter(|(_, listened)| **listened);
        let missed = listened.filter(|(member, _)| !reached.contains_key(member)).count();
        if missed > 0 {
            let published = Evidence::new(publication.at, "the testbed publishes to the group");
            notes.rake(
                format!("{} listened, and never got the event", counted(missed, "member")),
                [published],
            );
        }
        for read_back in &publication.read_backs {
            let said: HashMap<_, _> =
                read_back.deliveries.iter().map(|(to, id, status)| (*to, (id, *status))).collect();
            let by_then = |at: Option<&DeviceTime>| at.is_some_and(|at| *at <= read_back.at);
            let (mut tally, mut wrong) = (BTreeMap::<_, u64>::new(), Vec::new());
            // The device's delivery may be on its way at any moment but the last.
            for member in members().chain(read_back.is_final.then_some(Listener::Device)) {
                let Some(&(id, status)) = said.get(&member) else {
                    wrong.push("a member has no status".to_owned());
                    continue;
                };
                let truth = match (by_then(confirmed.get(id)), by_then(reached.get(&member))) {
                    (true, _) => DeliveryStatus::Confirmed,
                    _ if read_back.is_final => DeliveryStatus::Expired,
                    (false, true) => DeliveryStatus::Delivered,
                    (false, false) => DeliveryStatus::Waiting,
                };
                *tally.entry(status).or_default() += 1;
                wrong.extend(
                    (status != truth).then(|| format!("{id} is {status}, and should be {truth}")),
                );
            }
            let when = if read_back.is_final { "in the end" } else { "at first" };
            let tally =
                Vec::from_iter(tally.iter().map(|(it, count)| format!("{} {it}", grouped(*count))));
            notes.fact(format!("{when}: {}", tally.join(", ")));
            if !wrong.is_empty() {
                let summary =
                    format!("{when}, the status of {} is wrong", counted(wrong.len(), "member"));
                notes.rake(
                    summary,
                    wrong.into_iter().take(3).map(|it| Evidence::new(read_back.at, it)),
                );
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use grabli_history::{Habits, History, ReadBack};
    use grabli_scenario::Check;

    use super::*;
    use crate::{Terms, judge};

    /// For an event that is due at 02:00 and 04:00, and is handed out like this.
    fn findings(handed: &[(&str, u64)]) -> Vec<String> {
        let at = |seconds| DeviceTime::START + Duration::from_secs(seconds);
        let mut history = History { end: at(300), ..History::default() };
        history.hub.publications.push(Publication {
            at: at(10),
            timing: Timing::EveryMinutes(2),
            stopped: Some(at(300)),
            read_backs: vec![ReadBack { at: at(300), is_final: true, deliveries: Vec::new() }],
            ..Publication::default()
        });
        history.hub.handovers.extend(handed.iter().map(|&(id, seconds)| Handover {
            at: at(seconds),
            id: id.into(),
            publication: 0,
            listener: Listener::Device,
            is_whole: true,
            packet: None,
        }));
        let (habits, terms) = (Habits::default(), Terms::default());
        let judgement = judge(&Case::new(&history, &habits, &terms), &[Check::OnSchedule]);
        judgement.findings.into_iter().map(|it| it.summary).collect()
    }

    #[test]
    fn a_cron_event_may_be_late_or_repeated_but_not_early_missed_or_doubled() {
        assert_eq!(findings(&[("d1", 120), ("d1", 135), ("d2", 250)]), [""; 0]);
        assert!(findings(&[("d1", 120), ("d2", 239)])[0].contains("early"));
        assert!(findings(&[("d1", 120)])[0].contains("missed"));
        assert!(findings(&[("d1", 120), ("d2", 180), ("d3", 240)])[0].contains("doubled"));
    }
}
