//! What a watched run shows of a device.

use std::time::Duration;

use grabli_history::{Field, Identity, Telemetry};

use crate::story::{Story, seq};

const NOW: u32 = 1_800_000_000;

pub(crate) fn told_by(telemetry: &Telemetry) -> String {
    let fields = telemetry.streams.iter().flat_map(|it| &it.told_by);
    Vec::from_iter(fields.map(Field::to_string)).join(" ")
}

#[track_caller]
fn assert_inferred(body: impl Fn(u32) -> String, fields: &str, sequence: Option<&str>) {
    let telemetry = Story::of(body).habits.telemetry;
    assert_eq!((&*told_by(&telemetry), telemetry.sequence), (fields, sequence.map(Field::from)));
}

#[test]
fn counters_clocks_and_long_ids_tell_readings_apart() {
    assert_inferred(seq, "seq", Some("seq"));
    assert_inferred(|n| seq(NOW + n), "seq", Some("seq"));
    assert_inferred(|n| format!("k={}&t=2", 3_000_000_000 + n), "k", Some("k"));
    assert_inferred(|n| format!("air n={n}i,t=2"), "n", Some("n"));
    assert_inferred(|n| format!(r#"{{"ts":{}}}"#, NOW + 60 * n), "ts", None);
    assert_inferred(|n| format!(r#"{{"at":"2030-01-01T00:0{n}:00Z"}}"#), "at", None);
    assert_inferred(|n| format!(r#"{{"id":"{:x}-x"}}"#, NOW ^ (n * 7919)), "id", None);
    assert_inferred(|n| format!("\x01\0\0{n}"), "@body", None);
}

#[test]
fn a_clock_or_a_meter_that_steps_by_one_is_no_sequence() {
    assert_inferred(|n| format!(r#"{{"uptimeMin":{n}}}"#), "uptimeMin", None);
    assert_inferred(|n| format!(r#"{{"temp":{}}}"#, 20 + n), "temp", None);
    assert_inferred(|n| format!(r#"{{"count":{n},"seq":{n}}}"#), "seq count", Some("seq"));
}

#[test]
fn a_constant_body_or_a_bare_measurement_has_no_identity() {
    for values in [[21; 5], [21, 23, 20, 24, 22]] {
        let story = Story::of(|n| format!(r#"{{"temp":{}}}"#, values[n as usize]));
        assert!(matches!(story.habits.telemetry.identity, Identity::Unknown(_)));
    }
}

#[test]
fn a_number_in_the_path_is_a_sequence() {
    let mut story = Story::new();
    for (minute, path) in (0..).zip(["/r/1", "/r/2", "/r/3", "/r/4", "/r/5"]) {
        story.path = path;
        story.stored(60 * minute, "{}");
    }
    assert_eq!(story.learn().sequence, Some(Field::TARGET.into()));
}

#[test]
fn the_names_of_sensors_are_no_identity() {
    let sensor = |n, k| format!(r#"{{"name":"channel-{k}","v":{}}}"#, (7 * n + k) % 10);
    let batch = |n| format!("[{}]", Vec::from_iter((0..6).map(|k| sensor(n, k))).join(","));
    assert!(matches!(Story::of(batch).habits.telemetry.identity, Identity::Unknown(_)));
}

#[test]
fn what_a_retry_changes_is_no_part_of_the_identity() {
    let body = |n, time, attempt| format!(r#"{{"seq":{n},"ts":{},"try":{attempt}}}"#, NOW + time);
    let mut story = Story::of(|n| body(n, 60 * n, 0));
    story.fault(250, 301);
    story.answered(300, &body(5, 300, 0), 503);
    story.stored(302, &body(5, 302, 1));
    let restamped = ["try".into(), "ts".into()].into();
    assert_eq!(story.learn().identity, Identity::Inferred { restamped });
    assert_eq!(story.habits.first_retry, Some(Duration::from_secs(2)));
}

#[test]
fn a_retry_with_nothing_in_common_leaves_no_identity() {
    let mut story = Story::of(seq);
    story.fault(250, 301);
    story.answered(300, &seq(5), 503);
    story.stored(302, &seq(6));
    assert!(matches!(story.learn().identity, Identity::Unknown(_)));
}

#[test]
fn a_device_may_retry_one_kind_of_failure_and_not_another() {
    let mut story = Story::of(seq);
    story.fault(250, 361);
    story.answered(300, &seq(5), 400);
    story.answered(360, &seq(6), 503);
    story.stored(361, &seq(6));
    assert!(story.learn().identity.is_known());
}

#[test]
fn one_burst_does_not_show_the_interval() {
    let mut story = Story::new();
    for n in 0..19 {
        assert!(!story.is_seen_enough(), "after {n}");
        story.stored(f64::from(n / 6 * 3600) + f64::from(n % 6) / 50.0, &seq(n));
    }
    assert!(story.is_seen_enough());
    story.learn();
    assert_eq!((story.habits.interval.as_secs(), story.habits.readings_per_day), (3599, 144.0));
}
