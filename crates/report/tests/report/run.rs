use std::fs;
use std::os::unix::fs::PermissionsExt;

use etherparse::{SlicedPacket, TransportSlice};
use grabli_history::{BootNo, ConnectionNo, Ending, Line, Segment};
use grabli_link::Direction::{self, FromDevice, ToDevice};
use grabli_link::Halt;
use grabli_report::write_run;

use crate::bench::*;

fn written(run: &Run, extension: &str) -> (Vec<u8>, u32) {
    let dir = tempfile::tempdir().unwrap();
    write_run(&run.case(), dir.path(), "v1.2").unwrap();
    let path = dir.path().join(format!("v1.2.{extension}"));
    (fs::read(&path).unwrap(), path.metadata().unwrap().permissions().mode() & 0o777)
}

/// Each with its time in seconds.
fn frames(run: &Run) -> Vec<(f64, Vec<u8>)> {
    let (pcap, mode) = written(run, "pcap");
    assert_eq!(mode, 0o600);
    assert_eq!(pcap[..8], [0xd4, 0xc3, 0xb2, 0xa1, 2, 0, 4, 0]);
    let (mut rest, mut frames) = (&pcap[24..], Vec::new());
    while let Some((head, tail)) = rest.split_at_checked(16) {
        let word = |at: usize| u32::from_le_bytes(head.as_chunks().0[at]);
        let (frame, tail) = tail.split_at(word(2) as usize);
        frames.push((f64::from(word(0)) + f64::from(word(1)) / 1e6, frame.to_vec()));
        rest = tail;
    }
    frames
}

fn packets(run: &Run) -> String {
    let line = |(seconds, frame): (f64, Vec<u8>)| {
        let transport = SlicedPacket::from_ethernet(&frame).unwrap().transport;
        let Some(TransportSlice::Tcp(tcp)) = transport else { panic!("not TCP") };
        let (length, tcp) = (tcp.payload().len(), tcp.to_header());
        let flags = [(tcp.syn, "S"), (tcp.fin, "F"), (tcp.rst, "R"), (tcp.ack, ".")];
        let flags: String = flags.iter().filter(|(is_set, _)| *is_set).map(|it| it.1).collect();
        let (from, to) = (tcp.source_port, tcp.destination_port);
        let (seq, ack) = (tcp.sequence_number, tcp.acknowledgment_number);
        format!("{seconds} {from}>{to} [{flags}] seq {seq} ack {ack} length {length}\n")
    };
    frames(run).into_iter().map(line).collect()
}

fn capture(run: &mut Run, seconds: f64, connection: Option<u32>, way: Direction, bytes: &[u8]) {
    let connection = connection.map(ConnectionNo);
    let segment = Segment { at: at(seconds), direction: way, connection, bytes: bytes.into() };
    run.history.capture.push(segment);
    run.history.bytes += bytes.len() as u64;
}

#[test]
fn frames_are_kept_as_they_were() {
    let mut run = Run::new(1, 10.0);
    capture(&mut run, 1.25, None, FromDevice, b"any frame");
    assert_eq!(frames(&run), [(1.25, b"any frame".to_vec())]);
}

#[test]
fn streams_get_a_handshake_numbers_and_an_ending() {
    let mut run = Run::new(2, 10.0);
    capture(&mut run, 0.0, Some(0), FromDevice, b"GET / HTTP/1.1\r\n\r\n");
    capture(&mut run, 0.0, Some(0), ToDevice, &[b'x'; 20_000]);
    capture(&mut run, 0.0, Some(1), FromDevice, b"GET");
    run.history.connections[0].ended = Some((at(0.0), Ending::Device));
    run.history.connections[1].ended = Some((at(2.5), Ending::Fault));
    insta::assert_snapshot!(packets(&run));
}

#[test]
fn a_capture_that_was_cut_shows_no_empty_connections_after_the_cut() {
    let mut run = Run::new(2, 10.0);
    capture(&mut run, 1.0, Some(0), FromDevice, b"GET");
    run.history.connections[1].opened = at(5.0);
    assert!(packets(&run).contains("5 49153>80 [S]"));
    run.history.bytes += 100;
    assert!(!packets(&run).contains("49153"));
}

#[test]
fn the_log_tells_the_story_without_secrets_or_escapes() {
    let mut run = Run::new(1, 100.0);
    run.fault("answer 503", 30.0, 60.0);
    run.post(0, 30.0, 1, 503);
    let lines = [(0.1, &*format!("key is {TOKEN}")), (30.0, "\x1b[31mfailed"), (61.0, "sent")];
    for (seconds, text) in lines {
        run.history.console.push(Line { at: at(seconds), boot: BootNo(0), text: text.into() });
    }
    run.history.boots[0].halt = Some((at(61.0), Halt::Exited(2)));
    insta::assert_snapshot!(String::from_utf8(written(&run, "log").0).unwrap(), @r"
    00:00.0 -- power on
    00:00.1 | key is [redacted]
    00:30.0 -- fault: answer 503
    00:30.0 | \x1b[31mfailed
    01:00.0 -- healed: answer 503
    01:01.0 | sent
    01:01.0 -- the device exited with status 2
    ");
}
