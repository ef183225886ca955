//! Whether the device asks more of the server than it should.

use std::time::Duration;

use grabli_history::{DeviceTime, Exchange, FaultNo, Instance, Purpose};
use grabli_scenario::Span;
use grabli_wire::mqtt::Packet;

use crate::verdict::{Notes, counted, grouped};
use crate::{Case, Evidence, Shape, attempts, coincide, gaps};

const DAY: f64 = 86_400.0;
/// The usual rate was measured on a few messages, and may be off by this factor.
const RATE_MARGIN: f64 = 1.25;
/// Jitter lowers the mean of a backoff, and must not fail one that would pass without it.
const JITTER_ALLOWANCE: f64 = 3.0;

pub(super) fn retries_spread(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    if history.instances() < 2 || history.faults.is_empty() {
        return notes
            .doubt("`retries-spread` needs a fault, and `boot` with several instances", []);
    }
    for (number, fault) in history.faults() {
        let instances = (0..history.instances() as u32).map(Instance);
        let delays: Vec<_> = instances.map(|it| gaps(&retries(case, number, it))).collect();
        if delays.iter().any(|delays| delays.len() < 3) {
            notes.doubt(
                "an instance made fewer than four attempts; lengthen the threshold `outage`",
                [],
            );
            continue;
        }
        let shape = Shape::of(&delays[0], case.tolerance());
        if delays.iter().all(|delays| is_on_schedule(case, delays)) {
            notes.fact("the device has no retries of its own: it keeps to its schedule");
        } else if !coincide(&delays, case.tolerance()) {
            notes.fact(format!("each of {} instances has delays of its own", delays.len()));
        } else if shape == Shape::Jittered && !history.setup.units_differ {
            let advice = "Give each an id or entropy under `device.memory`";
            notes.doubt(format!("the instances draw the same jitter, but the emulated boards have no chip id. {advice}"), []);
        } else {
            let cause = match shape {
                Shape::Jittered => "their jitter comes from one seed".into(),
                regular => format!("their delays are {regular}, with no jitter"),
            };
            let row = |(at, delays): (usize, &Vec<Duration>)| {
                Evidence::new(
                    fault.first_bite.unwrap_or_default(),
                    format!("#{} waits {}", at + 1, listed(delays)),
                )
            };
            notes.rake(
                format!("{} instances retry at the same moments: {cause}", delays.len()),
                delays.iter().enumerate().map(row),
            );
        }
    }
}

/// The attempts to deliver a reading, without the heartbeats and polls between them.
fn retries(case: &Case<'_>, fault: FaultNo, instance: Instance) -> Vec<DeviceTime> {
    let history = case.history;
    let bitten = history.exchanges.iter().filter(|it| it.bitten_by == Some(fault));
    let own = bitten.filter(|it| history.boot_of(it).instance == instance);
    let times: Vec<_> = own.filter(|it| case.carries_readings(it)).map(|it| it.at).collect();
    if case.habits.http && times.len() > 3 { times } else { attempts(history, fault, instance) }
}

/// Whether it tries only when it would have sent anyway. It may skip a turn, or send in bursts.
fn is_on_schedule(case: &Case<'_>, delays: &[Duration]) -> bool {
    let (habits, slack) = (case.habits, 0.15);
    let turns = |delay: &Duration| delay.as_secs_f64() / habits.interval.as_secs_f64();
    let is_whole = |turns: f64| turns < 2.5 && (turns - turns.round()).abs() < slack;
    let usual = delays.iter().sum::<Duration>().as_secs_f64() * habits.messages_per_day / DAY;
    delays.iter().map(turns).all(is_whole) && delays.len() as f64 <= RATE_MARGIN * usual + 2.0
}

fn listed(delays: &[Duration]) -> String {
    let shown: Vec<_> = delays.iter().take(8).map(|delay| Span(*delay).to_string()).collect();
    shown.join(", ") + if delays.len() > shown.len() { ", …" } else { "" }
}

pub(super) fn backs_off(case: &Case<'_>, notes: &mut Notes, gap: Span) {
    let history = case.history;
    let habits = case.habits;
    // Requests a second: for readings, and for all else. A reconnect is dearer than a PUBLISH, so
    // the rate of readings on a held connection does not excuse it.
    let (usual, others) = match (habits.http, habits.holds_connection) {
        (true, _) => {
            let others = (habits.requests_per_day - habits.messages_per_day).max(0.0);
            (habits.messages_per_day / DAY, others / DAY)
        }
        (false, false) => (1.0 / habits.interval.as_secs_f64(), 0.0),
        (false, true) => (0.0, 0.0),
    };
    for (number, fault) in history.faults() {
        let (Some(began), healed) = (fault.first_bite, fault.healed.unwrap_or(history.end)) else {
            continue;
        };
        let times = attempts(history, number, Instance(0));
        let retries = retries(case, number, Instance(0));
        // A heartbeat may meet the fault long before a reading does.
        let began = retries.first().copied().filter(|_| habits.http).unwrap_or(began);
        let late_half = (healed - began) / 2;
        let late = &times[times.partition_point(|at| *at < began + late_half)..];
        let delays = gaps(&retries);
        let shape = Shape::of(&delays, case.tolerance());
        let is_spread = shape == Shape::Jittered && stays_at(gap, &delays[delays.len() / 2..]);
        let per_gap = if is_spread { JITTER_ALLOWANCE } else { 1.0 };
        let allowed =
            (RATE_MARGIN * usual).max(per_gap / gap.0.as_secs_f64()) + RATE_MARGIN * others;
        // A random delay with just the allowed mean must not fail by luck. Its count has a variance
        // of a third of its mean, and this is four deviations and a half.
        let expected = allowed * late_half.as_secs_f64();
        let luck =
            if shape == Shape::Jittered { 4.5 * (expected / 3.0).sqrt() } else { 0.05 * expected };
        if late.len() as f64 > expected + luck + 1.0 {
            let mean = Span(late_half / late.len() as u32);
            let last =
                history.exchanges.iter().rev().filter(|it| it.bitten_by == Some(number)).take(3);
            let delays = Evidence::new(
                began,
                format!("the delays start {}, and late on average {mean}", listed(&delays)),
            );
            let summary = format!(
                "late in the fault \"{}\", attempts still come faster than one in {gap}; the delays are {shape}",
                fault.description
            );
            notes.rake(summary, [delays].into_iter().chain(last.map(|it| case.show(it))));
        } else {
            notes.fact(format!("the delays are {shape}"));
        }
    }
}

/// Whether random delays have a limit of `gap` or more, and do not start again after a long one.
fn stays_at(Span(gap): Span, delays: &[Duration]) -> bool {
    delays.iter().any(|delay| *delay >= gap.mul_f64(0.8))
        && delays.windows(2).any(|pair| pair[0].min(pair[1]) >= gap / 2)
}

pub(super) fn polls_within(case: &Case<'_>, notes: &mut Notes, budget: u32) {
    let history = case.history;
    // The start is left out, with its login and its first questions.
    let start = history.rows.first().map(|row| history[row.exchange].at + Duration::from_secs(1));
    let from = history.exchanges.iter().take_while(|it| Some(it.at) < start).last();
    let Some(from) = from.filter(|it| history.end - it.at >= Duration::from_secs(1)) else {
        return notes.doubt("`polls-within` needs a `wait` after the first reading", []);
    };
    let watched = || history.exchanges.iter().filter(|it| it.at > from.at);
    let per_day = |count: usize| {
        (count as f64 * DAY / (history.end - from.at).as_secs_f64()).round() as usize
    };
    let is_poll = |it: &&Exchange| {
        it.request().is_some() && matches!(it.purpose, Purpose::Other | Purpose::Poll)
    };
    let polls = per_day(watched().filter(is_poll).count());
    let pings = per_day(watched().filter(|it| it.packet() == Some(&Packet::PingReq)).count());
    let megabytes = per_day((history.bytes - from.bytes_so_far) as usize) as f64 / 1e6;
    let digits = if megabytes < 0.1 { 2 } else { 1 };
    for (devices, unit) in [(1, "MB"), (1000, "GB")] {
        let (polls, pings) =
            (counted(polls * devices, "empty request"), counted(pings * devices, "ping"));
        notes.fact(format!(
            "a day of {}: {polls}, {pings}, {megabytes:.digits$} {unit} in all",
            counted(devices, "device")
        ));
    }
    if polls > budget as usize {
        let summary = format!(
            "{} a day bring nothing, and the budget is {}",
            counted(polls, "request"),
            grouped(budget.into())
        );
        notes.rake(summary, watched().filter(is_poll).take(3).map(|it| case.show(it)));
    }
}

pub(super) fn steady(case: &Case<'_>, notes: &mut Notes) {
    let (history, habits) = (case.history, case.habits);
    let span =
        (history.end.since_start() / 200).max(10 * habits.interval).max(Duration::from_secs(1));
    let spans = (history.end.since_start().as_secs_f64() / span.as_secs_f64()) as usize;
    if spans < 3 {
        return notes.doubt("`steady` needs a run of at least 30 intervals", []);
    }
    let mut counts = vec![0_usize; spans + 1];
    for exchange in history.exchanges.iter().filter(|it| it.purpose == Purpose::Telemetry) {
        counts[((exchange.at.since_start().as_secs_f64() / span.as_secs_f64()) as usize)
            .min(spans)] += 1;
    }
    let usual = counts[1];
    let Some(odd) = (2..spans).find(|at| counts[*at] * 2 < usual || counts[*at] > usual * 2) else {
        return notes.fact(format!("the rate held for {}", Span(history.end.since_start())));
    };
    let when = DeviceTime::START + span * odd as u32;
    let before = history
        .exchanges
        .iter()
        .rev()
        .filter(|it| it.at < when + span)
        .take(3)
        .map(|it| case.show(it));
    let what = if counts[odd] < usual { "stop or slow down" } else { "speed up" };
    notes.rake(
        format!("readings {what} after about {} of uptime", Span(when.since_start())),
        before,
    );
}
