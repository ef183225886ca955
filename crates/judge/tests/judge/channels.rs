//! Which path carries the readings.

use std::time::Duration;

use grabli_history::Telemetry;
use grabli_judge::{Verdict, learn};

use crate::identity::told_by;
use crate::story::{Story, seq};

/// A status every 30 s, and beside it a message to `path` every `interval`, until that is enough.
fn beside_a_status(path: &'static str, interval: u32, body: impl Fn(u32) -> String) -> Story {
    let mut story = Story::new();
    for time in (0..).step_by(30) {
        story.path = "/v1/status";
        story.stored(time, &format!(r#"{{"uptime":{time},"battery_level":80}}"#));
        if time % interval == 0 {
            story.path = path;
            story.stored(time, &body(time / interval));
        }
        if story.is_seen_enough() {
            break;
        }
    }
    story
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
    statuses(&mut alone, 0..900);
    assert!(!alone.is_seen_enough());
    statuses(&mut alone, 900..1000);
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
fn of_two_statuses_the_one_with_a_measurement_is_the_data() {
    for interval in [60, 600] {
        let mut story =
            beside_a_status("/state", interval, |n| format!(r#"{{"seq":{n},"temp":21}}"#));
        assert_eq!(told_by(story.learn()), "seq");
        assert_eq!(story.habits.interval.as_secs(), u64::from(interval));
    }
}

#[test]
fn a_heartbeat_or_a_greeting_is_no_rival_to_a_status() {
    for (path, interval) in [("/heartbeat", 60), ("/hello", u32::MAX), ("/auth", u32::MAX)] {
        assert_eq!(told_by(beside_a_status(path, interval, seq).learn()), "uptime", "{path}");
    }
}

#[test]
fn where_it_is_unclear_the_profile_is_asked_for() {
    let no_identity = |n| format!(r#"{{"temp":{}}}"#, 20 + n % 3);
    for (story, path) in [
        (beside_a_status("/state", 600, seq), "/state"),
        (beside_a_status("/readings", 60, no_identity), "/readings"),
    ] {
        let doubt = learn(&story.history, &Telemetry::default(), &story.terms).unwrap_err();
        assert_eq!(doubt.verdict, Verdict::Inconclusive);
        let [finding] = &doubt.findings[..] else { panic!("{doubt:?}") };
        assert!(finding.summary.contains("`telemetry.paths`"), "{finding:?}");
        for name in [path, "/v1/status"] {
            assert!(finding.evidence.iter().any(|it| it.text.contains(name)), "{finding:?}");
        }
    }
}
