use std::time::Duration;

use crate::bench::{Bench, START};

#[test]
fn a_delayed_event_is_not_early_after_a_restart() {
    let mut bench = Bench::new();
    bench.ask("POST /events", r#"{"id":"a","type":"t","delay":100}"#);
    bench.restart(99);
    let mut device = bench.hold("GET /events/a", "");
    let deadline = bench.centre.with(|hub, _| hub.next_deadline());
    assert_eq!(deadline, Some(START + Duration::from_secs(100)));
    bench.pass(1);
    assert_eq!(device.reply().unwrap().1["id"], "d1");
}

#[test]
fn a_cron_event_fires_once_for_each_time_even_those_when_the_hub_was_away() {
    let mut bench = Bench::new();
    bench.ask("POST /events", r#"{"id":"a","type":"t","cron":"*/10 * * * *","expires_in":900}"#);
    bench.pass(600);
    bench.restart(0);
    assert_eq!(bench.statuses(1), ["waiting"]);
    bench.restart(1_800);
    assert_eq!(bench.statuses(1), ["expired", "expired", "waiting", "waiting"]);
    assert_eq!(bench.ask("GET /events/a", "").1["id"], "d3");

    assert_eq!(bench.ask("DELETE /publications/1", "").0, 204);
    bench.pass(3_600);
    assert_eq!(bench.statuses(1).len(), 4);
}
