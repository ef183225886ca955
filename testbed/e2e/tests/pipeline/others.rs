//! With clients that share no code with ours: curl and paho-mqtt write; kcat, protoc and curl read.

use std::fs;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use grabli_e2e::{GatewayProcess, Pipeline, tools};
use grabli_gateway::{S3, Server};
use grabli_lab::Service::Kafka;

use crate::{bodies, json_of, pipeline};

/// The protocol levels of MQTT 3.1.1 and 5.
const V3: &str = "4";
const V5: &str = "5";
const SHA256_OF_NOTHING: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

fn curl() -> Command {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--show-error", "--fail", "--noproxy", "*"]);
    curl
}

fn post(gateway: &GatewayProcess, stream: &str, body: &str) {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(body.as_bytes()).and_then(|()| file.rewind()).unwrap();
    let url = format!("http://{}/v1/devices/car-7/streams/{stream}", gateway.at.rest);
    let headers = ["-H", "Firmware-Version: 2.1", "-H", "Idempotency-Key: k1"];
    stdout(curl().args(headers).args(["--json", "@-", &url]).stdin(file));
}

fn publish(gateway: &GatewayProcess, version: &str, topic: &str, payload: &str) -> String {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pipeline/publish.py");
    let port = gateway.at.mqtt.port().to_string();
    let python = tools().join("venv/bin/python");
    stdout(Command::new(python).arg(script).args([&port, version, topic, payload]))
}

/// The headers and the decoded value of a topic's only record.
fn kcat(pipeline: &Pipeline, topic: &str) -> String {
    let schema = include_str!("../../../../crates/gateway/message.proto");
    fs::write(pipeline.stack.dir().join("message.proto"), schema).unwrap();
    let broker = &pipeline.settings.kafka.brokers[0];
    let read =
        format!("kcat -b {broker} -C -t {topic} -e -q -X check.crcs=true -X fetch.wait.max.ms=10");
    let decode = "protoc --decode grabli.Message -I /run/grabli message.proto";
    pipeline.stack.shell(Kafka, &format!(r"{read} -f '%h\n'; {read} -f %s | {decode}")).unwrap()
}

#[test]
fn kcat_and_protoc_decode_the_records_and_curl_follows_the_reference() {
    let mut pipeline = pipeline();
    pipeline.start(Server::Bucket).unwrap();
    let (gateway, backlog) = (pipeline.gateway("").unwrap(), json_of(5_000_000));
    post(&gateway, "readings", r#"{"temp":21.5}"#);
    post(&gateway, "batches", &backlog);
    assert_eq!(publish(&gateway, V5, "devices/bus-1/alarms/3.0", "[1]"), "Success");
    // SIGKILL. What was acknowledged needs it no more.
    drop(gateway);

    let headers = "content-type=application/json,firmware-version=2.1,idempotency-key=k1";
    let small = r#"body: "{\"temp\":21.5}""#;
    assert_eq!(
        kcat(&pipeline, "readings"),
        format!("{headers},stream=readings\ndevice_id: \"car-7\"\n{small}\n")
    );
    assert_eq!(
        kcat(&pipeline, "alarms"),
        "firmware-version=3.0,stream=alarms\ndevice_id: \"bus-1\"\nbody: \"[1]\"\n"
    );
    let large = kcat(&pipeline, "batches");
    let start = format!("{headers},stream=batches\ndevice_id: \"car-7\"\nreference: \"s3://");
    let object = large.strip_prefix(&start).and_then(|it| it.strip_suffix("\"\n")).expect(&large);

    let S3 { endpoint, bucket, access_key, secret_key, .. } = &pipeline.settings.s3;
    let get = |path: &str| {
        let (user, url) = (format!("{access_key}:{}", secret_key.0), format!("{endpoint}/{path}"));
        let digest = format!("x-amz-content-sha256: {SHA256_OF_NOTHING}");
        stdout(curl().args([
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-u",
            &user,
            "-H",
            &digest,
            &url,
        ]))
    };
    assert!(get(object) == backlog);
    let rules = get(&format!("{bucket}?lifecycle="));
    assert!(rules.contains("<Days>14</Days>") && rules.contains("bodies/"), "{rules}");
}

#[test]
fn a_successful_puback_means_that_the_log_has_it_and_nothing_else_does() {
    let mut pipeline = pipeline();
    let gateway = pipeline.gateway("").unwrap();
    let both = |stream: &str, payload: &str| {
        [V3, V5].map(|version| publish(&gateway, version, &format!("devices/a/{stream}"), payload))
    };
    // It is longer than the part of a packet that is decoded.
    let good = json_of(10_000);
    assert_eq!(both("readings", &good), ["Success", "Success"]);
    assert_eq!(both("readings", "nan"), ["closed", "Payload format invalid"]);
    assert_eq!(both("unknown", "1"), ["closed", "Topic name invalid"]);
    assert_eq!(bodies(&pipeline, "readings"), [&*good, &*good]);

    pipeline.stack.kill(Kafka);
    assert_eq!(both("readings", "1"), ["closed", "Unspecified error"]);
}
