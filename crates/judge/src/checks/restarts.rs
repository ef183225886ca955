use std::collections::HashSet;

use grabli_scenario::profile::Deduplicate;
use grabli_wire::mqtt::Qos;

use crate::Case;
use crate::verdict::Notes;

pub(super) fn numbering_continues(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    let storing: HashSet<_> = history.rows.iter().map(|row| row.exchange).collect();
    let counts = |it: &grabli_history::Reading| {
        case.habits.telemetry.key(it).is_some() || case.identity_problem().is_some()
    };
    for (boot, _) in history.boots().skip(history.instances()) {
        let swallowed = history.exchanges().filter(|(number, it)| {
            history[it.connection].boot == boot
                && it.accepted()
                && !storing.contains(number)
                && case.readings(it).iter().any(counts)
        });
        let swallowed: Vec<_> = swallowed.map(|(_, it)| it).collect();
        // What a device kept across the cut comes again in one burst. New readings come one by one.
        let (Some(first), Some(last)) = (swallowed.first(), swallowed.last()) else { continue };
        if last.at - first.at < case.habits.interval / 2 {
            continue;
        }
        let mut summary = String::from(
            "after a power cut, the server takes new readings for repeats of old ones",
        );
        if let (Some(publish), Deduplicate::Usual) = (first.publish(), &case.terms.deduplicate) {
            if publish.qos == Qos::AtMostOnce {
                return notes
                    .fact("numbers start again, but at QoS 0 no backend need look for repeats");
            }
            summary += ". If your backend stores every copy, set `backend.deduplicate: never`";
        }
        let evidence = swallowed.iter().take(4).map(|it| case.show(it).with("not stored"));
        return match history.setup.has_storage {
            true => notes.rake(summary, evidence),
            false => notes.doubt(format!("{summary}, but the emulated board has no flash. Name what survives under `device.retained`"), evidence),
        };
    }
    notes.fact("readings after each power cut were stored");
}
