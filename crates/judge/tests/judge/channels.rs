//! Which path carries the readings.

use std::time::Duration;

use grabli_history::Telemetry;
use grabli_judge::{Verdict, learn};

use crate::identity::told_by;
use crate::story::{Story, seq};

/// A path, the seconds between its messages, and the fields of each. Quantities go up and down.
type Sender = (&'static str, u32, &'static str);

const ONCE: u32 = u32::MAX;

/// Watches until that is enough. Gives the paths that count, or those that it asks about.
fn counted(senders: [Sender; 2]) -> Result<Vec<&'static str>, Vec<&'static str>> {
    let mut story = Story::new();
    for time in (0..).step_by(30) {
        for (path, interval, fields) in senders.into_iter().filter(|it| time % it.1 == 0) {
            let value = |name| match name {
                "temp" | "lvl" | "level" => 20 + time / interval % 3,
                "seq" => time / interval,
                _ => time,
            };
            let fields = fields.split(' ').map(|name| format!(r#""{name}":{}"#, value(name)));
            story.path = path;
            story.stored(time, &format!("{{{}}}", Vec::from_iter(fields).join(",")));
        }
        if story.is_seen_enough() {
            break;
        }
    }
    let paths = senders.into_iter().map(|it| it.0);
    match learn(&story.history, &Telemetry::default(), &story.terms) {
        Ok(habits) => Ok(paths.filter(|it| habits.telemetry.carries_readings(it)).collect()),
        Err(doubt) => {
            let [finding] = &doubt.findings[..] else { panic!("{doubt:?}") };
            assert_eq!(doubt.verdict, Verdict::Inconclusive);
            assert!(finding.summary.contains("`telemetry.paths`"), "{finding:?}");
            Err(paths
                .filter(|path| finding.evidence.iter().any(|it| it.text.contains(path)))
                .collect())
        }
    }
}

#[test]
fn heartbeats_are_waited_out_and_are_not_readings() {
    let mut story = Story::new();
    for time in (0..=1200).step_by(30) {
        assert!(!story.is_seen_enough(), "at {time} s");
        story.path = "/heartbeat";
        story.stored(time, &format!(r#"{{"uptime":{time}}}"#));
        if time % 300 == 0 {
            story.path = "/data";
            story.stored(time, &seq(time / 300));
        }
    }
    assert!(story.is_seen_enough());
    assert_eq!(told_by(story.learn()), "seq");
    assert_eq!(story.habits.interval, Duration::from_mins(5));
    assert_eq!(story.habits.readings_per_day, 288.0);
}

#[test]
fn a_status_is_the_data_only_once_nothing_else_has_come() {
    let statuses = |story: &mut Story, seconds: std::ops::Range<u32>| {
        story.path = "/status";
        seconds.step_by(30).for_each(|at| story.stored(at, &format!(r#"{{"uptime":{at}}}"#)));
    };
    let mut alone = Story::new();
    statuses(&mut alone, 0..7800);
    assert!(!alone.is_seen_enough());
    statuses(&mut alone, 7800..7900);
    assert!(alone.is_seen_enough());
    assert_eq!(told_by(alone.learn()), "uptime");
    assert!(alone.habits.counts_statuses);

    for (path, is_data) in [("/status", true), ("/*", false)] {
        let mut named = Story::new();
        named.habits.telemetry.paths.push(path.into());
        statuses(&mut named, 0..150);
        assert_eq!(named.is_seen_enough(), is_data, "{path}");
    }

    let mut late = Story::new();
    for n in 0..5 {
        statuses(&mut late, 600 * n..600 * (n + 1));
        assert!(!late.is_seen_enough(), "before reading {n}");
        late.path = "/data";
        late.stored(600 * (n + 1), &seq(n));
    }
    assert!(late.is_seen_enough());
    assert_eq!(told_by(late.learn()), "seq");
    assert!(!late.habits.counts_statuses);
}

#[test]
fn readings_are_found_beside_whatever_else_a_device_sends() {
    for senders in [
        [("/state", 60, "seq temp"), ("/v1/status", 30, "uptime battery_level")],
        [("/state", 600, "ts temp"), ("/v1/status", 30, "seq uptime")],
        [("/state", 600, "seq temp"), ("/v1/commands/poll", 30, "ts")],
        [("/state", 60, "seq temp"), ("/v1/logs", 60, "ts level")],
        [("/log", 60, "ts temp"), ("/status", 30, "uptime")],
        [("/v1/readings", 600, "ts lvl"), ("/whats-new", 30, "ts")],
        [("/v1/readings", 60, "temp"), ("/status", 30, "seq uptime temp")],
        [("/v1/batch", 7200, "seq"), ("/v1/status", 60, "uptime")],
        [("/dt/x/telemetry", 600, "seq"), ("/things/x/shadow/update", 60, "uptime")],
        [("/me/telemetry", 600, "ts"), ("/me/attributes", 60, "uptime")],
        [("/x/sensor/temp/state", 60, "temp"), ("/x/debug", 30, "ts")],
        [("/x/sensor/lvl/state", 60, "lvl"), ("/x/sensor/uptime/state", 30, "uptime")],
        [("/status", 30, "uptime"), ("/heartbeat", 60, "seq")],
        [("/status", 30, "uptime"), ("/enrol", ONCE, "ts")],
        [("/up", 30, "seq"), ("/enrol", ONCE, "ts")],
    ] {
        assert_eq!(counted(senders), Ok(vec![senders[0].0]), "{senders:?}");
    }
}

#[test]
fn readings_may_go_to_several_places() {
    for senders in [
        [("/v1/readings", 60, "ts temp"), ("/v1/alarms", 60, "seq")],
        [("/home/kitchen", 60, "ts lvl"), ("/home/hall", 60, "ts lvl")],
    ] {
        assert_eq!(counted(senders), Ok(senders.map(|it| it.0).into()), "{senders:?}");
    }
}

#[test]
fn where_it_is_unclear_the_profile_is_asked_for() {
    for senders in [
        [("/state", 600, "seq lvl"), ("/v1/status", 30, "uptime")],
        [("/state", 60, "seq lvl"), ("/v1/status", 60, "uptime temp")],
        [("/state", 60, "seq temp"), ("/whats-new", 30, "ts")],
        [("/tank", 60, "ts lvl"), ("/whats-new", 30, "ts")],
    ] {
        assert_eq!(counted(senders), Err(senders.map(|it| it.0).into()), "{senders:?}");
    }
}
