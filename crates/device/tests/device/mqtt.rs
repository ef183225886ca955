use grabli_device::Instant;
use proptest::prelude::*;

use crate::bench::{Bench, config, seeded};

pub(crate) const CONNACK: [u8; 4] = [0x20, 2, 0, 0];
const PINGREQ: [u8; 2] = [0xc0, 0];
const PINGRESP: [u8; 2] = [0xd0, 0];

pub(crate) fn puback(id: u16) -> Vec<u8> {
    [[0x40, 2], id.to_be_bytes()].concat()
}

pub(crate) fn accept(bench: &mut Bench<'_>) {
    assert_eq!(bench.next_bytes()[0], 0x10);
    bench.send(CONNACK);
}

pub(crate) fn connected(options: &str) -> Bench<'static> {
    let mut bench = Bench::new(&format!("transport=mqtt temp=100 {options}"));
    accept(&mut bench);
    bench
}

pub(crate) fn is_reading(packet: &[u8], number: u32) -> bool {
    packet.ends_with(format!(r#","seq":{number}}}"#).as_bytes())
}

#[test]
fn the_packets_are_exact() {
    let connect = Bench::new("transport=mqtt").next_bytes();
    assert_eq!(connect, b"\x10\x0e\0\x04MQTT\x04\x02\0\x3c\0\x02d7");

    let (topic, body) =
        (b"\0\x13devices/d7/readings", br#"{"device":"boiler","temp":1.00,"uptime":0,"seq":1}"#);
    assert_eq!(connected("").next_bytes(), [&[0x32, 73][..], topic, &[0, 1], body].concat());
    assert_eq!(connected("qos=0").next_bytes(), [&[0x30, 71][..], topic, body].concat());
}

#[test]
fn a_long_packet_has_a_length_of_two_bytes() {
    let name = "\u{1}".repeat(64);
    let mut bench = Bench::with(config("transport=mqtt", "d7", &name));
    accept(&mut bench);
    let packet = bench.next_bytes();
    assert_eq!(usize::from(packet[1]) - 128 + usize::from(packet[2]) * 128, packet.len() - 3);
}

#[test]
fn a_reading_stays_until_its_own_puback() {
    let mut bench = connected("");
    bench.next_bytes();
    bench.send(puback(2));
    bench.wait_for_close();
    assert_eq!(bench.now, 10_000);
    accept(&mut bench);
    assert!(is_reading(&bench.next_bytes(), 1));
    bench.send(puback(1));
    assert!(is_reading(&bench.next_bytes(), 2));
}

#[test]
fn only_fire_and_forget_loses_what_was_taken_offline() {
    for (options, expected) in [("qos=0", 2), ("defect=mqtt-fire-and-forget", 5)] {
        let mut bench = connected(&format!("interval=1s defect=no-jitter {options}"));
        assert_eq!(bench.next_bytes()[0], 0x30);
        bench.hang_up();
        bench.next_bytes();
        bench.hang_up();
        accept(&mut bench);
        let packets = bench.next_bytes();
        assert!(is_reading(&packets[..2 + usize::from(packets[1])], expected), "{options}");
    }
}

#[test]
fn an_idle_device_pings_and_leaves_a_silent_broker() {
    let mut bench = connected("interval=1h mqtt-keep-alive=30s");
    bench.next_bytes();
    bench.send(puback(1));
    assert_eq!((bench.next_bytes(), bench.now), (PINGREQ.to_vec(), 30_000));
    bench.send(PINGRESP);
    assert_eq!((bench.next_bytes(), bench.now), (PINGREQ.to_vec(), 60_000));
    bench.wait_for_close();
    assert_eq!(bench.now, 70_000);
}

#[test]
fn a_silent_broker_is_noticed_at_qos_0_too() {
    let mut bench = connected("qos=0 interval=7s");
    bench.wait_for_close();
    assert_eq!(bench.now, 70_000);
}

#[test]
fn only_a_useful_connection_resets_the_backoff() {
    let mut bench = connected("defect=no-jitter");
    for _ in 0..4 {
        bench.next_bytes();
        bench.hang_up();
        accept(&mut bench);
    }
    assert_eq!(bench.now, 15_000);
    bench.next_bytes();
    bench.send(puback(1));
    bench.hang_up();
    bench.next_bytes();
    assert_eq!(bench.now, 16_000);
    bench.send([0x20, 2, 0, 5]);
    assert!(!bench.is_open);
}

#[test]
fn packet_ids_wrap_past_zero() {
    let mut bench = connected("");
    for id in (1..=u16::MAX).chain(1..3) {
        assert_eq!(bench.next_bytes()[23..25], id.to_be_bytes());
        bench.send(puback(id));
    }
    assert_eq!(bench.connections, 1);
}

#[test]
fn every_connection_subscribes_and_waits_only_so_long() {
    let mut bench = connected("commands=subscribe");
    for _ in 0..2 {
        assert_eq!(bench.next_bytes(), b"\x82\x18\0\x01\0\x13devices/d7/commands\x01");
        accept(&mut bench);
    }
}

#[test]
fn the_defect_wraps_to_packet_id_zero_and_keeps_it() {
    let mut bench = connected("defect=packet-id-zero");
    for id in 1..=u16::MAX {
        bench.next_bytes();
        bench.send(puback(id));
    }
    assert_eq!(bench.next_bytes()[23..25], [0, 0]);
    bench.hang_up();
    accept(&mut bench);
    assert_eq!(bench.next_bytes()[23..25], [0, 0]);
}

#[test]
fn connect_carries_the_session_the_will_and_the_client_id() {
    let connect = |options| Bench::new(&format!("transport=mqtt {options}")).next_bytes();
    let will = b"\0\x11devices/d7/status\0\x10{\"online\":false}";
    assert_eq!(connect("mqtt-version=5"), b"\x10\x0f\0\x04MQTT\x05\x02\0\x3c\0\0\x02d7");
    assert_eq!(
        connect("session=persistent will=yes"),
        [&b"\x10\x33\0\x04MQTT\x04\x0c\0\x3c\0\x02d7"[..], will].concat()
    );
    assert_eq!(
        connect("mqtt-version=5 session=persistent will=yes"),
        [&b"\x10\x3a\0\x04MQTT\x05\x0c\0\x3c\x05\x11\0\x09\x3a\x80\0\x02d7\0"[..], will].concat()
    );
    assert!(connect("defect=mqtt-fixed-client-id").ends_with(b"\0\x06sensor"));
}

#[test]
fn the_brokers_keep_alive_overrules_the_devices() {
    let mut bench = Bench::new("transport=mqtt mqtt-version=5 interval=1h");
    bench.next_bytes();
    bench.send(b"\x20\x13\0\0\x10\x22\0\x0a\x26\0\x01a\0\x02bc\x24\x01\x13\0\x14");
    bench.next_bytes();
    bench.send(puback(1));
    assert_eq!((bench.next_bytes(), bench.now), (PINGREQ.to_vec(), 20_000));
    bench.send([0xe0, 1, 0x8e]);
    assert!(bench.said("retrying: the broker refused with code 142"));
}

#[test]
fn only_the_defect_never_pings() {
    for (options, expected) in [("", &PINGREQ[..]), ("defect=mqtt-no-ping", &[])] {
        let mut bench = connected(&format!("interval=1h {options}"));
        bench.next_bytes();
        bench.send(puback(1));
        assert_eq!(bench.idle(65_000), expected);
    }
}

#[test]
fn each_wait_ends_unless_its_defect_is_on() {
    let answers = [CONNACK.to_vec(), vec![0x90, 3, 0, 1, 1], puback(1)];
    // The silence comes in place of CONNACK, SUBACK, PUBACK and PINGRESP.
    for (options, expected) in [
        ("", [false; 4]),
        ("defect=mqtt-waits-for-connack", [true, false, false, false]),
        ("defect=mqtt-no-timeout", [false, false, true, true]),
    ] {
        let hangs = [0, 1, 2, 3].map(|answered| {
            let mut bench =
                Bench::new(&format!("transport=mqtt commands=subscribe interval=48h {options}"));
            for answer in &answers[..answered] {
                bench.next_bytes();
                bench.send(answer);
            }
            bench.idle(3_600_000);
            bench.connections == 1
        });
        assert_eq!(hangs, expected, "{options}");
    }
}

#[test]
fn an_unhelpful_broker_is_asked_less_and_less_often() {
    let minutes_for_20_attempts = |options: &str, answer: &[u8], drops: bool| {
        let mut bench = Bench::new(&format!("transport=mqtt commands=subscribe {options}"));
        for _ in 0..20 {
            assert_eq!(bench.next_bytes()[0], 0x10);
            bench.send(answer);
            bench.idle(0);
            if drops {
                bench.device.handle_closed(Instant::from_millis(bench.now));
            } else {
                bench.wait_for_close();
            }
        }
        bench.now / 60_000
    };
    for (answer, drops) in
        [(&[][..], false), (&[0x20, 2, 0, 3], false), (&CONNACK, true), (&CONNACK, false)]
    {
        assert!(minutes_for_20_attempts("", answer, drops) > 20);
    }
    assert_eq!(minutes_for_20_attempts("defect=mqtt-backoff-resets-on-connack", &CONNACK, true), 0);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn noise_from_the_broker_ends_in_a_new_attempt(noise: Vec<u8>, version in "[35]") {
        let mut bench = connected(&format!("mqtt-version={version}"));
        bench.next_bytes();
        bench.send(noise);
        bench.wait_for_close();
        prop_assert!(bench.now <= 10_000);
        prop_assert_eq!(bench.device.queued(), 1);
    }
}
