//! Each refusal, and the operator's API.

use std::time::SystemTime;

use grabli::Client;
use grabli_gateway::{Health, Server, Suspicion};
use grabli_lab::Service::{Kafka, S3};
use grabli_wire::http::Reply;

use crate::{bodies, json_of, pipeline};

const READINGS: &str = "POST /v1/devices/a/streams/readings";

fn told(reply: Reply) -> (u16, Option<u32>) {
    (reply.status, reply.headers.get("retry-after").map(|it| it.parse().unwrap()))
}

#[test]
fn a_body_past_the_limit_gets_413_before_its_end_and_nothing_refused_is_logged() {
    let pipeline = pipeline();
    let gateway = pipeline.gateway("body_bytes: 100000").unwrap();
    let client = || Client::connect(gateway.at.rest).unwrap();
    let unfinished = |rest: &str| {
        let request = format!("{READINGS} HTTP/1.1\r\nHost: gateway\r\n{rest}");
        let mut client = client();
        client.send(request.as_bytes()).unwrap();
        told(client.reply().unwrap())
    };
    assert_eq!(unfinished("Content-Length: 100001\r\n\r\n"), (413, None));
    let chunk = format!("Transfer-Encoding: chunked\r\n\r\nffffff\r\n{}", json_of(100_001));
    assert_eq!(unfinished(&chunk), (413, None));

    let post =
        |device, stream, body: &str| told(client().post(device, stream, body.as_bytes()).unwrap());
    assert_eq!(post("a", "readings", &json_of(5_000_000)), (413, None));
    assert_eq!(post("a", "readings", "{\"temp\":nan}"), (400, None));
    assert_eq!(post("a%2Fb", "readings", "1"), (400, None));
    assert_eq!(post("a", "unknown", "1"), (404, None));
    assert_eq!(post("a", "readings", &json_of(100_000)), (201, None));
    assert!(bodies(&pipeline, "readings") == [json_of(100_000)]);
}

#[test]
fn it_answers_503_while_a_server_is_away_and_needs_no_restart_after() {
    let mut pipeline = pipeline();
    let gateway = pipeline.gateway("inline_bytes: 1000").unwrap();
    let post = |body: &str| {
        let mut client = Client::connect(gateway.at.rest).unwrap();
        told(client.post("a", "readings", body.as_bytes()).unwrap())
    };
    let (stored, away, large) = ((201, None), (503, Some(5)), json_of(1001));
    assert_eq!([post(&large), post("1")], [away, stored]);
    assert_eq!(bodies(&pipeline, "readings"), ["1"]);

    pipeline.start(Server::Bucket).unwrap();
    pipeline.stack.kill(Kafka);
    assert_eq!([post(&large), post("2")], [away, away]);

    // It comes back empty, without even the topic.
    pipeline.start(Server::Log).unwrap();
    assert_eq!([post(&large), post("3")], [stored, stored]);
    assert_eq!(bodies(&pipeline, "readings"), [&*large, "3"]);

    pipeline.stack.kill(S3);
    assert_eq!([post(&large), post("4")], [away, stored]);
}

#[test]
fn the_operator_changes_routes_and_sees_each_devices_health() {
    let pipeline = pipeline();
    let gateway = pipeline.gateway("device_per_second: 1, device_burst: 10").unwrap();
    let [mut device, mut admin] =
        [gateway.at.rest, gateway.at.admin].map(|it| Client::connect(it).unwrap());
    let started = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let mut send = |body: &str| {
        device.call(READINGS, "Firmware-Version: 2.1\r\n", body.as_bytes()).unwrap().status
    };
    let mut route = |method: &str, body: &str| {
        admin.call(&format!("{method} /routes/readings"), "", body.as_bytes()).unwrap().status
    };
    assert_eq!((route("PUT", r#"{"topic":"a b"}"#), send("1")), (400, 201));
    assert_eq!((route("PUT", r#"{"topic":"v2","format":"any"}"#), send("nan")), (204, 201));
    assert_eq!((route("DELETE", ""), send("2")), (204, 404));
    assert_eq!((route("DELETE", ""), send("3")), (404, 404));
    assert_eq!([bodies(&pipeline, "readings"), bodies(&pipeline, "v2")], [["1"], ["nan"]]);
    assert_eq!(device.call("GET /routes", "", b"").unwrap().status, 404);

    let flood = (0..1000).map(|_| told(device.post("b", "alarms", b"1").unwrap()));
    assert_eq!({ flood }.find(|(status, _)| *status != 201), Some((429, Some(1))));
    let health = admin.call("GET /health", "", b"").unwrap();
    let [a, b]: [Health; 2] = serde_json::from_slice(&health.body).unwrap();
    assert_eq!((a.firmware.as_deref(), a.messages, a.invalid_share), (Some("2.1"), 4, 0.5));
    assert!(a.last_seen >= started && a.per_minute > 0.0 && a.per_minute <= 4.0, "{a:?}");
    assert_eq!([a.suspicions, b.suspicions], [[Suspicion::SendsInvalid], [Suspicion::Floods]]);
}
