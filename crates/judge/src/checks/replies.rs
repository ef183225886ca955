//! Whether the device does what a reply asks of it.

use std::collections::HashSet;
use std::time::Duration;

use grabli_history::{Answer, Exchange, Handshake, Purpose};
use grabli_scenario::Span;

use crate::verdict::{Notes, counted};
use crate::{Case, Evidence, Tracked};

pub(super) fn honours_retry_after(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    let (mut has_retried, mut hasty) = (false, None);
    for (number, told) in history.exchanges() {
        let (Some(Answer::Http { retry_after: Some(wait), .. }), Some(fault)) =
            (&told.answer, told.bitten_by)
        else {
            continue;
        };
        // A date has whole seconds, on both sides.
        let is_early =
            |it: &&Exchange| it.at + Duration::from_secs(1) + case.tolerance() < told.at + *wait;
        let mut early = history.exchanges[number.0 as usize + 1..].iter().take_while(is_early);
        let next = early.find(|it| case.carries_readings(it));
        hasty = hasty.or(next.map(|next| [told, next]));
        if case.identity_problem().is_some() {
            continue;
        }
        let readings = case.ledger().readings.iter().filter(|it| it.attempts.contains(&number));
        let retry = readings
            .filter_map(|it| it.attempts.iter().find(|it| **it > number))
            .min()
            .map(|it| &history[*it]);
        has_retried |= retry.is_some();
        match retry {
            Some(retry) if is_early(&retry) => notes.rake(
                format!("the retry comes early after the fault \"{}\"", history[fault].description),
                [
                    case.show(told),
                    case.show(retry).with(&format!("after {}", Span(retry.at - told.at))),
                ],
            ),
            Some(_) => notes.fact("the retry waited for Retry-After"),
            None => notes.fact("the reading was not sent again"),
        }
    }
    if let Some(pair) = hasty.filter(|_| !has_retried) {
        let unproved =
            "the device makes no retry that could be timed, and its next reading does not wait";
        notes.doubt(
            case.identity_problem().unwrap_or(unproved.into()),
            pair.map(|it| case.show(it)),
        );
    }
}

pub(super) fn drops_rejected(case: &Case<'_>, notes: &mut Notes, tries: u32) {
    if let Some(problem) = case.identity_problem() {
        return notes.doubt(problem, []);
    }
    let history = case.history;
    let rejected: Vec<_> = history.exchanges.iter().filter(|it| it.bitten_by.is_some()).collect();
    let Some(first) = rejected.first() else { return };
    let evidence = || rejected.iter().take(3).chain(rejected.last()).map(|it| case.show(it));
    if rejected.len() > tries as usize {
        notes.rake(
            format!("a reading that was rejected for good is sent more than {tries} times"),
            evidence(),
        );
    }
    let mut stored = history.rows.iter().map(|row| &history[row.exchange]);
    if !stored.any(|it| it.at > first.at && case.carries_readings(it)) {
        notes.rake("no newer reading was stored after the rejected one", evidence());
    }
    if rejected.len() <= tries as usize {
        notes.fact(format!("the rejected reading was sent {}", counted(rejected.len(), "time")));
    }
}

pub(super) fn no_silent_loss(case: &Case<'_>, notes: &mut Notes) {
    if let Some(problem) = case.identity_problem() {
        return notes.doubt(problem, []);
    }
    let history = case.history;
    let shape = |text: &str| String::from_iter(text.chars().filter(|it| it.is_alphabetic()));
    let began = history.faults.first().and_then(|fault| fault.first_bite).unwrap_or_default();
    let usual: HashSet<_> =
        history.console.iter().filter(|it| it.at < began).map(|it| shape(&it.text)).collect();
    let mut silent = Vec::new();
    for reading in case.lost() {
        let Some(last) = reading.attempts.last().map(|last| &history[*last]) else { continue };
        let Some(status) = last.status().filter(|_| last.bitten_by.is_some()) else { continue };
        let until = last.at + case.habits.interval.max(Duration::from_secs(5));
        let mut after =
            history.console.iter().filter(|line| last.at <= line.at && line.at <= until);
        let mentions = |text: &str| {
            text.split(|it: char| !it.is_ascii_digit()).any(|it| it == status.to_string())
        };
        if after.any(|line| !usual.contains(&shape(&line.text)) || mentions(&line.text)) {
            notes.fact(format!(
                "the reading that met {status} was dropped, and the console said so"
            ));
        } else {
            silent.push((status, last));
        }
    }
    // To drop a reading on a 4xx is right, so that alone does not show that the status is unread.
    let is_deaf = silent.iter().any(|(status, _)| !(400..500).contains(status));
    for (status, last) in silent {
        if is_deaf {
            let line = case.show(last).with("not sent again, and nothing new on the console");
            notes.rake(format!("a reading that met {status} was taken as delivered"), [line]);
        } else {
            notes.fact(format!("the reading that met {status} was dropped"));
        }
    }
}

pub(super) fn success_understood(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    for (number, fault) in history.faults().filter(|(_, fault)| fault.benign) {
        let bitten = history.connections.iter().filter(|it| it.bitten_by == Some(number));
        for (connection, tls) in bitten.filter_map(|it| Some((it, it.tls.as_ref()?))) {
            if let Handshake::Failed(why) = &tls.handshake {
                let line = Evidence::new(connection.opened, why);
                notes.rake(
                    format!("the handshake fails under the fault \"{}\"", fault.description),
                    [line],
                );
            }
        }
    }
    let is_plain_yes =
        |it: &Exchange| it.confirmed() && it.bitten_by.is_some_and(|fault| history[fault].benign);
    if let Some(problem) = case.identity_problem() {
        let sent: Vec<_> =
            history.exchanges.iter().filter(|it| it.purpose == Purpose::Telemetry).collect();
        if sent
            .windows(2)
            .any(|pair| is_plain_yes(pair[0]) && pair[1].at - pair[0].at < case.habits.interval / 2)
        {
            notes.doubt(problem, []);
        }
        return;
    }
    // A device that repeats readings on purpose does so after ordinary replies too.
    let after = |it: &Tracked, reply: &dyn Fn(&Exchange) -> bool| {
        it.attempts.windows(2).position(|pair| reply(&history[pair[0]]))
    };
    let readings = &case.ledger().readings;
    let began = history.faults.first().map_or(history.end, |fault| fault.armed);
    if readings
        .iter()
        .any(|it| it.attempts.get(1).is_some_and(|second| history[*second].at <= began))
    {
        return notes.doubt(
            "the device repeats readings even with no fault, so a repeat proves nothing",
            [],
        );
    }
    for (reading, at) in readings.iter().filter_map(|it| Some((it, after(it, &is_plain_yes)?))) {
        let description =
            history[reading.attempts[at]].bitten_by.map_or("", |fault| &history[fault].description);
        let evidence = case.show_all(&reading.attempts[at..at + 2]);
        notes.rake(
            format!("a confirmed reading is sent again under the fault \"{description}\""),
            evidence,
        );
    }
    if notes.findings.is_empty() {
        notes.fact("no confirmed reading was sent again");
    }
}

pub(super) fn download_verified(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    let Some(accepted) = &case.terms.console.download else {
        return notes.doubt("the profile has no `console.download`; add `needs: [download]`", []);
    };
    let pieces = || history.exchanges.iter().filter(|it| it.purpose == Purpose::Download);
    // Where a piece starts. Whatever starts at or before a damaged one may replace it.
    let start = |it: &Exchange| {
        let range = it.request().and_then(|it| it.headers.get("range")).unwrap_or_default();
        range
            .trim_start_matches("bytes=")
            .split('-')
            .next()
            .and_then(|it| it.parse::<u64>().ok())
            .unwrap_or(0)
    };
    let verdict = history.console.iter().find(|line| accepted.0.is_match(&line.text));
    for damaged in pieces().filter(|it| it.bitten_by.is_some()) {
        let Some(line) = verdict.filter(|line| line.at >= damaged.at) else { continue };
        if !pieces().any(|it| {
            damaged.at < it.at
                && it.at <= line.at
                && (damaged.withheld || start(it) <= start(damaged))
        }) {
            let fault = damaged.bitten_by.map_or("", |fault| &history[fault].description);
            let evidence =
                [case.show(damaged), Evidence::new(line.at, format!("console: {}", line.text))];
            return notes
                .rake(format!("the download was accepted after the fault \"{fault}\""), evidence);
        }
    }
    notes.fact(if verdict.is_some() {
        "the damaged part was fetched again"
    } else {
        "the download was not accepted"
    });
}
