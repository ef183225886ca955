use proptest::prelude::*;

use crate::bench::{Bench, config, seeded};

const CONNACK: [u8; 4] = [0x20, 2, 0, 0];
const PINGREQ: [u8; 2] = [0xc0, 0];
const PINGRESP: [u8; 2] = [0xd0, 0];

fn puback(id: u16) -> Vec<u8> {
    [[0x40, 2], id.to_be_bytes()].concat()
}

fn accept(bench: &mut Bench<'_>) {
    assert_eq!(bench.next_bytes()[0], 0x10);
    bench.send(CONNACK);
}

fn connected(options: &str) -> Bench<'static> {
    let mut bench = Bench::new(&format!("transport=mqtt temp=100 {options}"));
    accept(&mut bench);
    bench
}

fn is_reading(packet: &[u8], number: u32) -> bool {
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

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn commands_of_any_size_are_acknowledged_however_they_are_split(piece in 1..2_000usize) {
        let mut bench = connected("commands=subscribe");
        bench.next_bytes();
        let mut stream = b"\x33\x80\x80\x01\0\x01t\0\x08".to_vec();
        stream.resize(4 + 16_384, 0x40);
        stream.extend(b"\x30\x04\0\x01tx\x3a\x06\0\x01t\0\x09x");
        stream.chunks(piece).for_each(|piece| bench.send(piece));
        prop_assert_eq!(bench.next_bytes(), [puback(8), puback(9)].concat());
        prop_assert_eq!(&bench.console[1..], ["command received"; 2]);
        bench.send([0x90, 3, 0, 1, 1]);
        prop_assert!(is_reading(&bench.next_bytes(), 1));
    }

    #[test]
    fn noise_from_the_broker_ends_in_a_new_attempt(noise: Vec<u8>) {
        let mut bench = connected("");
        bench.next_bytes();
        bench.send(noise);
        bench.wait_for_close();
        prop_assert!(bench.now <= 10_000);
        prop_assert_eq!(bench.device.queued(), 1);
    }
}
