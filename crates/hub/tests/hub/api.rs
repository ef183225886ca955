use serde_json::json;

use crate::bench::Bench;

const UNLOCK: &str = r#"{"id":"bikes/7","type":"unlock","data":{"rider":"é"}}"#;

#[test]
fn the_ok_answers_the_publisher_who_waits() {
    let mut bench = Bench::new();
    let mut device = bench.hold("GET /events/bikes/7", "");
    let mut user = bench.hold("POST /events?wait=30", UNLOCK);
    let delivery =
        json!({"id":"d1","type":"unlock","data":{"rider":"é"},"event":"bikes/7","publication":1});
    assert_eq!(device.reply(), Some((200, delivery)));
    assert_eq!((user.reply(), bench.statuses(1)), (None, vec!["delivered".into()]));

    for _ in 0..2 {
        assert_eq!(bench.ask("POST /deliveries/d1/ok", "").0, 204);
    }
    let (status, outcome) = user.reply().unwrap();
    assert_eq!((status, &outcome["settled"]), (201, &json!(true)));
    assert_eq!(outcome["deliveries"][0]["status"], "confirmed");
}

#[test]
fn an_unconfirmed_delivery_comes_again_before_the_next_and_outlives_a_restart() {
    let mut bench = Bench::new();
    for _ in 0..2 {
        bench.ask("POST /events", UNLOCK);
    }
    assert_eq!(bench.ask("GET /events/bikes/7", "").1["id"], "d1");
    let mut cut = bench.hold("GET /events/bikes/7", "");
    bench.restart(14);
    assert_eq!(cut.reply().unwrap().0, 502);

    let mut device = bench.hold("GET /events/bikes/7", "");
    bench.pass(1);
    assert_eq!(device.reply().unwrap().1["id"], "d1");
    bench.ask("POST /deliveries/d1/ok", "");
    assert_eq!(bench.ask("GET /events/bikes/7", "").1["id"], "d2");
}

#[test]
fn what_has_expired_is_neither_delivered_nor_confirmed() {
    let mut bench = Bench::new();
    let mut user = bench.hold("POST /events?wait=99", r#"{"id":"a","type":"t","expires_in":5}"#);
    assert_eq!(bench.ask("POST /deliveries/d1/ok", "").0, 409);
    bench.pass(5);
    assert_eq!(user.reply().unwrap().1["deliveries"][0]["status"], "expired");
    assert_eq!(bench.ask("GET /events/a?wait=0", "").0, 204);
    assert_eq!(bench.ask("POST /deliveries/d1/ok", "").0, 410);
}

#[test]
fn each_member_of_a_group_has_its_own_status() {
    let mut bench = Bench::new();
    bench.ask("PUT /groups/dock", r#"{"members":["c","b","a","c"]}"#);
    let mut polls = ["c", "b"].map(|id| bench.hold(&format!("GET /events/{id}"), ""));
    bench.ask("POST /events", r#"{"group":"dock","type":"lock"}"#);
    assert_eq!(polls.each_mut().map(|it| it.reply().unwrap().1["id"].clone()), ["d1", "d2"]);
    bench.ask("POST /deliveries/d1/ok", "");
    assert_eq!(bench.statuses(1), ["confirmed", "delivered", "waiting"]);
}

#[test]
fn a_subscriber_that_vanishes_frees_its_place_and_takes_no_event() {
    let mut bench = Bench::new();
    let device = bench.hold("GET /events/bikes/7", "");
    assert_eq!(bench.centre.with(|hub, _| hub.held()), 1);
    drop(device);
    assert_eq!(bench.centre.with(|hub, _| (hub.held(), hub.next_deadline())), (0, None));
    bench.ask("POST /events", UNLOCK);
    assert_eq!(bench.statuses(1), ["waiting"]);
}

#[test]
fn the_broker_gets_what_waited_for_its_subscriber_until_it_is_confirmed() {
    let mut bench = Bench::new();
    bench.ask("POST /events", UNLOCK);
    bench.centre.with(|hub, now| hub.bridge(now, "bikes/+")).unwrap();
    bench.pass(15);
    bench.ask("POST /deliveries/d1/ok", "");
    bench.pass(600);
    let pushed = bench.centre.take_news().pushes;
    assert_eq!(Vec::from_iter(pushed.iter().map(|it| it.id.to_string())), ["d1", "d1"]);
}

#[test]
fn a_refusal_names_its_cause() {
    let large = format!(r#"{{"id":"a","type":"t","data":"{}"}}"#, "x".repeat(20_000));
    let publishing = [
        (r#"{"id":"a","type":"t","cron":"61 * * * *"}"#, 400, "bad cron expression `61 * * * *`"),
        (r#"{"id":"a","type":"t","cron":"0 0 0 1 1 * 2020"}"#, 400, "no time to come"),
        (r#"{"group":"dock","type":"t"}"#, 404, "there is no group `dock`"),
        (&large, 413, "20002 bytes, and the limit is 16384"),
        (r#"{"type":"t"}"#, 400, "needs an `id` or a `group`"),
        (r#"{"id":"a/#","type":"t"}"#, 400, "no +, #"),
        (r#"{"id":"a","type":"\""}"#, 400, "`type` is"),
        (r#"{"id":"a","type":"t","dealy":1}"#, 400, "unknown field `dealy`"),
        (r#"{"id":"a","type":"t","delay":4000000000}"#, 400, "`delay` is at most"),
    ];
    let others = [
        ("GET /events/a?wait=soon", "", 400, "`wait` is"),
        ("GET /publications/1", "", 404, "no publication 1"),
        ("POST /deliveries/c1/ok", "", 404, "no delivery c1"),
        ("PUT /groups/dock", r#"{"members":[]}"#, 400, "1 to 100000 members"),
        ("POST /event", "", 404, "no such path"),
    ];
    let mut bench = Bench::new();
    let publishing = publishing.map(|(body, status, cause)| ("POST /events", body, status, cause));
    for (line, body, status, cause) in publishing.into_iter().chain(others) {
        let (got, problem) = bench.ask(line, body);
        assert!(got == status && problem.to_string().contains(cause), "{cause}: {got} {problem}");
    }
}
