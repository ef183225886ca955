//! Hostile networks and long uptimes: each defect beside its cure.

use grabli_device::Instant;

use crate::bench::{Bench, CREATED};
use crate::mqtt::connected;

fn is_delivered(options: &str, reads: &[&str]) -> bool {
    let mut bench = Bench::new(options);
    bench.next();
    reads.iter().for_each(|read| bench.send(read));
    bench.hang_up();
    bench.device.queued() == 0
}

#[test]
fn each_parsing_defect_fails_its_own_legal_replies() {
    let replies: [&[&str]; 5] = [
        &[CREATED],
        &["HTTP/1.1 201 \r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"],
        &["HTTP/1.1 201 \r\n\r\n{}"],
        &[&CREATED[..20], &CREATED[20..]],
        &["HTTP/1.1 201 \r\ncontent-length: 0\r\n\r\n"],
    ];
    for (options, expected) in [
        ("", [true; 5]),
        ("defect=needs-content-length", [true, false, false, true, true]),
        ("defect=one-read-reply", [true, true, true, false, true]),
        ("defect=exact-header-case", [true, true, true, true, false]),
    ] {
        assert_eq!(replies.map(|reads| is_delivered(options, reads)), expected, "{options}");
    }
}

#[test]
fn an_error_page_is_named_on_the_console_unless_any_reply_will_do() {
    let mut bench = Bench::new("");
    for status in [502, 502, 301, 404] {
        assert!(bench.answer(status).contains("d7-1\r\n"));
    }
    assert_eq!(
        bench.console[1..],
        ["retrying: status 502", "retrying: status 301", "dropped 1: status 404"]
    );
    for status in [502, 301, 404] {
        let mut bench = Bench::new("defect=any-reply-is-success");
        bench.answer(status);
        assert_eq!((bench.device.queued(), bench.console.len()), (0, 1));
    }
}

#[test]
fn only_the_defect_waits_for_ever() {
    for (options, hangs) in [("", false), ("defect=no-timeout", true)] {
        for start in ["", &CREATED[..CREATED.len() - 1]] {
            let mut bench = Bench::new(options);
            bench.next();
            bench.send(start);
            bench.idle(86_400_000);
            assert_eq!(bench.connections == 1, hangs);
        }
    }
}

#[test]
fn only_the_defect_runs_out_of_sockets() {
    for options in ["", "transport=mqtt"] {
        let mut bench = Bench::new(options);
        bench.idle(6 * 3_600_000);
        assert!(bench.connections > 100);

        let mut bench = Bench::new(&format!("defect=leaks-on-failure {options}"));
        bench.idle(6 * 3_600_000);
        assert_eq!((bench.connections, bench.count("retrying: out of sockets")), (20, 1));
    }
}

#[test]
fn padding_is_part_of_the_json_and_of_its_length() {
    let request = Bench::new("padding=262144").next();
    let (head, body) = request.split_once("\r\n\r\n").unwrap();
    assert!(head.ends_with(&format!("Content-Length: {}", body.len())));
    let json: serde_json::Value = serde_json::from_str(body).unwrap();
    assert_eq!(json["pad"], "x".repeat(262_144));
}

/// What the device sends next, if the shell takes 1 KB of it and then blocks, over and over.
fn sent_slowly(mut bench: Bench<'_>, blocked_millis: u64) -> Vec<u8> {
    let (mut sent, mut buffer) = (Vec::new(), [0; 1_024]);
    for round in 0.. {
        let now = Instant::from_millis(round * blocked_millis);
        while bench.device.poll(now).is_some() {
            bench.device.handle_connected(now);
        }
        match bench.device.poll_transmit(&mut buffer) {
            0 => break,
            length => sent.extend_from_slice(&buffer[..length]),
        }
    }
    sent
}

#[test]
fn a_slow_link_gets_every_byte_unless_short_writes_are_ignored() {
    let http: fn(&str) -> Bench<'static> = |options| Bench::new(options);
    let mqtt: fn(&str) -> Bench<'static> = |options| {
        let mut bench = Bench::new(&format!("transport=mqtt {options}"));
        bench.next_bytes();
        bench.device.handle_received(Instant::ZERO, &crate::mqtt::CONNACK);
        bench
    };
    for start in [http, mqtt] {
        let whole = start("padding=20000").next_bytes();
        // This takes longer than six timeouts.
        assert_eq!(sent_slowly(start("padding=20000 interval=1h"), 9_000), whole);
        let defective = "padding=20000 defect=ignores-short-write";
        assert_eq!(sent_slowly(start(defective), 10), whole);
        assert!(sent_slowly(start(defective), 1_000).len() < whole.len() - 1_000);
    }
}

#[test]
fn each_number_defect_spoils_its_own_value() {
    for (options, text) in [
        ("temp=failed", "null"),
        ("temp=failed defect=prints-nan", "nan"),
        ("temp=-50 defect=loses-sign", "0.50"),
        ("temp=-2147483648 defect=loses-sign", "-21474836.48"),
    ] {
        assert!(Bench::new(options).next().contains(&format!(r#""temp":{text},"#)), "{options}");
    }
}

#[test]
fn only_the_defect_stops_after_49_days() {
    for (options, expected) in [
        ("", 1 + 51 * 24),
        ("defect=wraps-at-32-bits", 1 + 1_193),
        ("defect=wraps-at-32-bits uptime=4290000", 2),
    ] {
        let mut bench = connected(&format!("interval=1h qos=0 mqtt-keep-alive=0s {options}"));
        let sent = bench.idle(51 * 86_400_000);
        assert_eq!(sent.iter().filter(|&&byte| byte == b'}').count(), expected, "{options}");
    }
}

#[test]
fn two_faults_must_meet_the_same_reading() {
    const CUT: u16 = 0;
    let last_key = |options: &str, answers: &[u16]| {
        let mut bench = Bench::new(options);
        for &status in answers {
            if status == CUT {
                bench.next();
                bench.hang_up();
            } else {
                bench.answer(status);
            }
        }
        bench.next().split_once("Key: d7-").unwrap().1.chars().next().unwrap()
    };
    assert_eq!(last_key("", &[429, CUT]), '1');
    for (answers, key) in [
        (&[429, CUT][..], '2'),
        (&[CUT, 500, 429], '2'),
        (&[429, 429, 503], '1'),
        (&[CUT, CUT, 503], '1'),
        (&[429, 201, CUT], '2'),
    ] {
        assert_eq!(last_key("defect=two-faults", answers), key, "{answers:?}");
    }
}
