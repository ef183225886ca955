//! A sign that is lost, and a value that was never fed.

use grabli_history::Sensor;
use grabli_scenario::Check::NumbersIntact;
use grabli_scenario::profile::SensorValues;

use crate::story::Story;

/// The verdict on a device that reports these for −0.50 and for the lowest value.
fn verdict(negative: &str, lowest: &str) -> String {
    let mut story = Story::of(crate::story::seq);
    let (normal, given, least, failed) = Default::default();
    story.terms.sensor =
        Some(SensorValues { field: "t".into(), normal, negative: given, lowest: least, failed });
    for (sensor, value) in [(Sensor::Negative, negative), (Sensor::Lowest, lowest)] {
        story.boot(0);
        story.history.boots.last_mut().unwrap().sensor = sensor;
        story.stored(300, &format!(r#"{{"seq":0,"t":{value}}}"#));
    }
    story.judge(NumbersIntact).verdict.to_string()
}

#[test]
fn a_sign_may_be_dropped_or_wrapped_in_any_unit() {
    for negative in ["0.50", "50", "654.86", "4294967246", r#""0.-50""#] {
        assert_eq!(verdict(negative, "-1"), "fail", "{negative}");
    }
    assert_eq!(verdict("-0.5", "21474836.48"), "fail");
    assert_eq!(verdict("-50", "null"), "pass");
}

#[test]
fn a_device_that_reads_another_sensor_or_rounds_is_not_failed() {
    assert_eq!(verdict("21.37", "21.4"), "inconclusive");
    assert_eq!(verdict("0", "-2147483648"), "inconclusive");
}
