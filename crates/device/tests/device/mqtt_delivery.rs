use crate::bench::Bench;
use crate::mqtt::{accept, connected, is_reading, puback};

const PUBREC: [u8; 4] = [0x50, 2, 0, 1];
const PUBREL: [u8; 4] = [0x62, 2, 0, 1];
const PUBCOMP: [u8; 4] = [0x70, 2, 0, 1];

/// Cuts the link, and returns the first packet after the next CONNACK.
fn after_a_cut(bench: &mut Bench<'_>, has_session: bool) -> Vec<u8> {
    bench.hang_up();
    assert_eq!(bench.next_bytes()[0], 0x10);
    bench.send([0x20, 2, has_session.into(), 0]);
    bench.next_bytes()
}

#[test]
fn a_resend_is_the_same_packet_and_has_dup_only_in_the_same_session() {
    let mut bench = connected("session=persistent");
    let first = bench.next_bytes();
    assert_eq!(after_a_cut(&mut bench, true), [&[0x3a], &first[1..]].concat());
    assert_eq!(after_a_cut(&mut bench, false), first);
}

#[test]
fn qos_2_resumes_where_it_was_cut_unless_the_session_is_lost() {
    let mut bench = connected("qos=2 session=persistent");
    let publish = bench.next_bytes();
    assert_eq!(publish[0], 0x34);
    bench.send(puback(1));
    bench.send(PUBREC);
    assert_eq!(bench.next_bytes(), PUBREL);
    assert_eq!(after_a_cut(&mut bench, true), PUBREL);
    assert_eq!(after_a_cut(&mut bench, false), publish);
    bench.send(PUBREC);
    assert_eq!((bench.next_bytes(), bench.device.queued()), (PUBREL.to_vec(), 1));
    bench.send(PUBCOMP);
    assert!(is_reading(&bench.next_bytes(), 2));
}

#[test]
fn the_defect_restamps_a_resend_and_never_uses_a_seq_twice() {
    let mut bench = connected("defect=mqtt-restamps");
    assert!(bench.next_bytes().ends_with(br#""uptime":0,"seq":1}"#));
    assert!(after_a_cut(&mut bench, false).ends_with(br#""uptime":0,"seq":2}"#));
    bench.send(puback(1));
    assert!(bench.next_bytes().ends_with(br#""uptime":60,"seq":3}"#));
}

#[test]
fn only_the_defect_resends_on_a_live_connection() {
    for (options, repeats) in [("", 0), ("defect=mqtt-resends-live", 4)] {
        let mut bench = connected(&format!("mqtt-version=5 {options}"));
        let first = bench.next_bytes();
        assert_eq!(bench.idle(9_999), [&[0x3a], &first[1..]].concat().repeat(repeats));
        bench.wait_for_close();
        assert_eq!(bench.now, 10_000);
    }
}

#[test]
fn a_refused_reading_is_kept_unless_its_payload_is_at_fault() {
    let mut bench = connected("mqtt-version=5");
    let first = bench.next_bytes();
    assert_eq!(first[23..27], *b"\0\x01\0{");
    bench.send([0x40, 3, 0, 1, 0x97]);
    accept(&mut bench);
    assert_eq!(bench.next_bytes(), first);
    bench.send([0x40, 4, 0, 1, 0x99, 0]);
    assert!(bench.said("dropped 1: invalid payload"));
    assert!(is_reading(&bench.next_bytes(), 2));
    // "No matching subscribers" is a success.
    bench.send([0x40, 3, 0, 2, 0x10]);
    assert_eq!(bench.device.queued(), 0);
}

#[test]
fn only_the_defect_needs_one_packet_a_read() {
    for (options, survives) in [("", true), ("defect=one-read-reply", false)] {
        let mut bench = connected(options);
        bench.next_bytes();
        puback(1).into_iter().for_each(|byte| bench.send([byte]));
        assert_eq!(bench.device.queued() == 0, survives);

        let mut bench = connected(options);
        bench.next_bytes();
        bench.send([vec![0xd0, 0], puback(1)].concat());
        assert_eq!(bench.device.queued() == 0, survives);
    }
}
