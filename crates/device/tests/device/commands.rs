use proptest::prelude::*;

use crate::bench::{Bench, config, seeded};
use crate::mqtt::{accept, connected, is_reading, puback};

const SUBACK: [u8; 5] = [0x90, 3, 0, 1, 1];

fn publish(packet_id: u8, payload: &str) -> Vec<u8> {
    [&[0x32, 5 + payload.len() as u8, 0, 1, b't', 0, packet_id], payload.as_bytes()].concat()
}

fn command(packet_id: u8, id: &str) -> Vec<u8> {
    publish(packet_id, &format!(r#"{{"id":"{id}","action":"unlock"}}"#))
}

/// Retained, with 128 KB after its fixed header, and packet id 8.
fn oversize() -> Vec<u8> {
    let mut packet = b"\x33\x80\x80\x08\0\x01t\0\x08".to_vec();
    packet.resize(4 + 131_072, b'x');
    packet
}

/// Up to the SUBSCRIBE, which is left unanswered.
fn subscribing(options: &str) -> Bench<'static> {
    let mut bench = connected(&format!("commands=subscribe {options}"));
    assert_eq!(bench.next_bytes()[0], 0x82);
    bench
}

fn subscribed(options: &str) -> Bench<'static> {
    let mut bench = subscribing(options);
    bench.send(SUBACK);
    bench.next_bytes();
    bench.send(puback(1));
    bench
}

#[test]
fn a_repeated_command_is_acknowledged_and_only_the_defect_carries_it_out() {
    for (options, times) in [("", 1), ("defect=mqtt-repeats-commands", 2)] {
        let mut bench = subscribed(options);
        for (packet_id, id) in [(1, "c1"), (2, "c2"), (3, "c1")] {
            bench.send(command(packet_id, id));
            assert_eq!(bench.next_bytes(), puback(packet_id.into()));
        }
        assert_eq!((bench.count("command c1 done"), bench.count("command c2 done")), (times, 1));
    }
}

#[test]
fn a_command_is_remembered_across_a_power_cut() {
    let mut bench = subscribed("");
    bench.send(command(1, "c1"));
    let config = config("transport=mqtt commands=subscribe", "d7", "");
    let mut bench = Bench::resume(config, bench.saved);
    accept(&mut bench);
    bench.send([command(1, "c1"), command(2, "c2")].concat());
    assert_eq!(bench.console[1..], ["command c2 done"]);
}

#[test]
fn only_the_defect_drops_a_command_that_comes_before_suback() {
    for (options, sent) in [("", puback(7)), ("defect=mqtt-drops-early-publish", vec![])] {
        let mut bench = subscribing(options);
        bench.send(command(7, "c1"));
        assert_eq!(bench.said("command c1 done"), !sent.is_empty());
        assert_eq!(bench.idle(0), sent);
        bench.send([&SUBACK[..], &command(8, "c2")].concat());
        assert!(bench.said("command c2 done"));
    }
}

#[test]
fn only_the_defect_does_not_subscribe_again() {
    for (options, first_byte) in [("", 0x82), ("defect=mqtt-no-resubscribe", 0x32)] {
        let mut bench = subscribed(options);
        bench.hang_up();
        accept(&mut bench);
        assert_eq!(bench.next_bytes()[0], first_byte);
    }
}

#[test]
fn only_the_defect_chokes_on_a_big_message() {
    for (options, survives) in [("", true), ("defect=mqtt-chokes-on-big", false)] {
        let mut bench = subscribed(options);
        bench.send(command(1, "c1"));
        assert!(bench.said("command c1 done"));
        bench.send(oversize());
        assert_eq!(bench.is_open, survives);
    }
}

#[test]
fn mqtt_5_properties_are_skipped() {
    let mut bench = connected("commands=subscribe mqtt-version=5");
    assert_eq!(bench.next_bytes(), b"\x82\x19\0\x01\0\0\x13devices/d7/commands\x01");
    bench.send(b"\x32\x17\0\x01t\0\x09\x06\x03\0\x03{\"a{\"id\":\"c1\"}");
    assert!(bench.said("command c1 done"));
    bench.send([0x90, 4, 0, 1, 0, 0x87]);
    assert!(bench.said("the broker refused the subscription"));
}

#[test]
fn a_burst_loses_no_command_and_acknowledges_none_that_has_no_room() {
    let mut bench = subscribed("");
    bench.send((1..=20).flat_map(|n| command(n, &format!("c{n}"))).collect::<Vec<_>>());
    assert_eq!(bench.console.len(), 1 + 20);
    assert_eq!(bench.idle(0), (1..=20).flat_map(puback).collect::<Vec<_>>());

    bench.send((1..=9).flat_map(|n| command(n, &format!("{n:036}"))).collect::<Vec<_>>());
    assert!(bench.said(&format!("command {:036} done", 8)));
    assert_eq!((bench.idle(0), bench.is_open), (vec![], false));
}

#[test]
fn an_id_cannot_write_on_the_console() {
    let mut bench = subscribed("");
    for payload in ["unlock", r#"{"id":7}"#, "{\"id\":\"a\nreading 9\"}"] {
        bench.send(publish(1, payload));
        assert_eq!(bench.next_bytes(), puback(1));
    }
    assert_eq!(bench.console[1..], ["message ignored: too long, or it has no id"; 3]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, ..seeded() })]

    #[test]
    fn messages_of_any_size_are_acknowledged_however_they_are_split(piece in 1..2_000usize) {
        let mut bench = subscribing("");
        let stream = [oversize(), b"\x30\x0e\0\x01t{\"id\":\"c0\"}".to_vec(), command(9, "c1")].concat();
        stream.chunks(piece).for_each(|piece| bench.send(piece));
        prop_assert_eq!(bench.next_bytes(), [puback(8), puback(9)].concat());
        prop_assert_eq!(&bench.console[2..], ["command c0 done", "command c1 done"]);
        bench.send(SUBACK);
        prop_assert!(is_reading(&bench.next_bytes(), 1));
    }
}
