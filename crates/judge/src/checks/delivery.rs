//! Whether readings reach the store: all of them, once each, and again after a fault.

use std::time::Duration;

use grabli_history::{DeviceTime, Format, Instance, Purpose, Reading, Recovery};
use grabli_scenario::Span;

use crate::describe::last_signs;
use crate::verdict::{Notes, counted};
use crate::{Case, Evidence, Fate, Tracked};

/// Which readings a pass must answer for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Proof {
    /// Those that met the fault on the wire.
    Sent,
    /// Also those that were taken meanwhile.
    Produced,
}

pub(super) fn nothing_lost(case: &Case<'_>, notes: &mut Notes, proof: Proof) {
    if let Some(problem) = case.identity_problem() {
        return notes.doubt(problem, []);
    }
    let (history, ledger) = (case.history, case.ledger());
    let lost = case.lost();
    let excused = case.terms.buffer.map_or(0, |buffer| overflow(case, buffer, lost.len()));
    if lost.len() > excused && may_be_regrouped(case) {
        let summary = "a failed body never came again, but a larger one did, and the judge cannot \
                       look into it. Send a test build's readings as lines, or as a list of JSON or CBOR objects";
        return notes.doubt(summary, []);
    }
    if lost.len() > excused {
        let evidence = lost.iter().flat_map(|reading| trail(case, reading));
        let beyond = if excused > 0 {
            format!(", and the stated buffer excuses {excused}")
        } else {
            String::new()
        };
        return notes.rake(
            format!("{} never reached the store{beyond}", counted(lost.len(), "reading")),
            evidence,
        );
    }
    let was_bitten =
        |it: &Tracked| it.attempts.iter().any(|attempt| !history[*attempt].confirmed());
    let is_proved =
        ledger.sees_unsent || proof == Proof::Sent && ledger.readings.iter().any(was_bitten);
    if !is_proved && shortfall(case) > excused as f64 {
        let advice = "Number the readings, or set `console.reading` in the profile";
        let summary = "fewer readings arrived than at the usual rate, and nothing shows whether the rest were lost or never taken";
        return notes.doubt(format!("{summary}. {advice}"), []);
    }
    notes.fact(match lost.len() {
        0 => "no reading was lost".into(),
        lost => format!("{} did not fit the stated buffer", counted(lost, "reading")),
    });
    if proof == Proof::Produced && lost.is_empty() && shortfall(case) > ledger.readings.len() as f64
    {
        notes.fact(
            "the device took few readings or none meanwhile, so its data has a hole all the same",
        );
    }
}

impl Case<'_> {
    /// Readings that had their time to reach the store, and did not.
    pub fn lost(&self) -> Vec<&Tracked> {
        let history = self.history;
        let grace = history.recoveries.last().map_or(2 * self.habits.interval, |it| it.allowed / 2);
        let is_due =
            |it: &Tracked| it.produced <= history.healed() || it.produced + grace <= history.end;
        let is_last_word = |it: &Tracked| it.produced + Duration::from_secs(1) > history.end;
        let missing = self.ledger().readings.iter().filter(|it| it.fate() == Fate::Missing);
        missing.filter(|it| is_due(it) && !is_last_word(it)).collect()
    }
}

/// The end of a lost reading's story.
fn trail(case: &Case<'_>, reading: &Tracked) -> Vec<Evidence> {
    let last = &reading.attempts[reading.attempts.len().saturating_sub(2)..];
    let mut trail: Vec<_> = case.show_all(last).collect();
    match trail.pop() {
        Some(last) => trail.push(last.with("not sent again")),
        None => trail.push(Evidence::new(
            reading.produced,
            format!("{} was never sent", reading.label(case)),
        )),
    }
    trail
}

/// How many readings did not fit the buffer, in the longest time in which none was stored.
fn overflow(case: &Case<'_>, buffer: u32, lost: usize) -> usize {
    let history = case.history;
    let stored = case.ledger().readings.iter().filter_map(|it| it.stored.first());
    let mut stored: Vec<_> = stored.map(|it| history[*it].at).chain([history.end]).collect();
    stored.sort();
    let Some(dry) = stored.windows(2).max_by_key(|pair| pair[1] - pair[0]) else { return 0 };
    let by_rate = (taken_in(case, dry[1] - dry[0]).ceil() as usize).saturating_sub(buffer as usize);
    // The rate is a guess where the interval varies. A full buffer that was delivered is not.
    let since = stored.iter().filter(|at| **at >= dry[1]).count() - 1;
    let kept = since as f64 - taken_in(case, history.end - dry[1]);
    if by_rate > 0 && kept + 1.0 >= 0.9 * f64::from(buffer) { by_rate.max(lost) } else { by_rate }
}

fn taken_in(case: &Case<'_>, time: Duration) -> f64 {
    time.as_secs_f64() * case.habits.readings_per_day / 86_400.0
}

/// By how many readings the run falls short of the clean rate, beyond what its edges explain.
fn shortfall(case: &Case<'_>) -> f64 {
    let history = case.history;
    let first = history.rows.first().map_or(history.end, |row| history[row.exchange].at);
    let time = (history.end - first).saturating_sub(case.habits.interval);
    let stored = case.ledger().readings.iter().filter(|it| !it.stored.is_empty()).count();
    0.98 * taken_in(case, time) * history.instances() as f64 - stored as f64
}

/// Whether a body that is taken whole, being opaque or a list of bare values, grew after the fault,
/// as a batch would that was put together anew.
fn may_be_regrouped(case: &Case<'_>) -> bool {
    let habits = case.habits;
    let is_opaque =
        |target| habits.telemetry.stream(target).is_some_and(|it| it.format == Format::Opaque);
    let has_list =
        |reading: &Reading| reading.0.keys().any(|it| it.0.rsplit('.').next() == Some("1"));
    case.history.rows.chunk_by(|a, b| a.exchange == b.exchange).any(|rows| {
        case.history[rows[0].exchange].telemetry().is_some_and(|it| {
            let has_grown = |by: f64| it.body.len() as f64 > by * habits.largest_message as f64;
            has_grown(1.5) && is_opaque(it.target)
                || has_grown(1.1) && rows.len() == 1 && has_list(&rows[0].reading)
        })
    })
}

pub(super) fn nothing_duplicated(case: &Case<'_>, notes: &mut Notes) {
    if let Some(problem) = case.identity_problem() {
        return notes.doubt(problem, []);
    }
    let readings = &case.ledger().readings;
    let doubled: Vec<_> = readings.iter().filter(|it| it.fate() == Fate::Duplicated).collect();
    if !doubled.is_empty() {
        let evidence = doubled.iter().flat_map(|reading| {
            case.show_all(&reading.stored)
                .zip(["stored", "stored again"])
                .map(|(line, remark)| line.with(remark))
        });
        let verb = if doubled.len() == 1 { "was" } else { "were" };
        return notes.rake(
            format!("{} {verb} stored more than once", counted(doubled.len(), "reading")),
            evidence,
        );
    }
    let repeated = |it: &Tracked| {
        it.attempts.iter().filter(|attempt| case.history[**attempt].accepted()).count() > 1
    };
    notes.fact(match readings.iter().any(repeated) {
        true => "the server recognised each repeat, and stored it once",
        false => "no reading reached the server twice",
    });
}

pub(super) fn recovers(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    if history.recoveries.is_empty() && history.stall.is_none() {
        return notes.doubt("`recovers` needs a `recover` step", []);
    }
    let Some(recovery) =
        history.recoveries.iter().find(|it| time_to_fresh_data(case, it).is_none())
    else {
        return notes.fact("fresh readings arrived after each fault");
    };
    let last_stored =
        history.rows.iter().map(|row| history[row.exchange].at).rfind(|at| *at <= recovery.began);
    let since = history.exchanges.iter().filter(|it| Some(it.at) > last_stored);
    let first_failed =
        since.clone().find(|it| it.purpose == Purpose::Telemetry).map(|it| it.at.since_start());
    let fault = history.faults.iter().rfind(|it| it.armed <= recovery.began);
    let summary = match (fault, first_failed) {
        (Some(fault), _) => format!(
            "no fresh reading arrived in {} after the fault \"{}\"",
            Span(recovery.allowed),
            fault.description
        ),
        (None, Some(at)) => format!("no reading was stored from {} of uptime on", Span(at)),
        (None, None) => format!("no fresh reading arrived in {}", Span(recovery.allowed)),
    };
    let tried = since.clone().take(2).chain(since.rev().take(1)).map(|it| case.show(it));
    notes.rake(summary, tried.chain(last_signs(history, recovery.ended).into_iter().rev().take(3)));
}

pub(crate) fn recovery_time(case: &Case<'_>) -> Option<Duration> {
    case.history.recoveries.iter().filter_map(|it| time_to_fresh_data(case, it)).max()
}

/// Until the slowest instance has had a reading stored that it had not sent before.
fn time_to_fresh_data(case: &Case<'_>, recovery: &Recovery) -> Option<Duration> {
    let history = case.history;
    let stored: Vec<_> = if case.identity_problem().is_some() {
        let stored = history.rows.iter().map(|row| &history[row.exchange]);
        stored.filter(|it| case.carries_readings(it)).collect()
    } else {
        let is_fresh = |it: &&Tracked| {
            it.attempts.first().is_some_and(|first| history[*first].at > recovery.began)
        };
        case.ledger()
            .readings
            .iter()
            .filter(is_fresh)
            .filter_map(|it| Some(&history[*it.stored.first()?]))
            .collect()
    };
    let mut first = vec![DeviceTime::NEVER; history.instances()];
    for exchange in
        stored.into_iter().filter(|it| recovery.began < it.at && it.at <= recovery.ended)
    {
        let Instance(instance) = history.boot_of(exchange).instance;
        first[instance as usize] = first[instance as usize].min(exchange.at);
    }
    first.into_iter().max().filter(|at| *at != DeviceTime::NEVER).map(|at| at - recovery.began)
}
