//! Starting programs and boards, and what is said when that fails.

use grabli_host::{Board, BoardDevice, HostDevice, Ports, Program};
use grabli_link::{Device, DeviceTime, Error, Event};

use crate::bench::boot;

fn ports() -> Ports {
    Ports::bind([127, 0, 0, 1].into(), &[0]).unwrap()
}

fn complaint<T>(result: Result<T, Error>) -> String {
    let Err(Error::BadInput(text)) = result else { panic!("it was not refused as bad input") };
    text
}

#[test]
fn a_program_that_cannot_run_is_bad_input() {
    for (name, why) in [
        ("no-such-device", "it is not in PATH"),
        ("./no-such-device", "there is no such file"),
        ("./Cargo.toml", "it is not an executable file"),
    ] {
        let program = Program { argv: vec![name.into()], ..Default::default() };
        let text = complaint(HostDevice::boot(&program, ports(), &boot()));
        assert_eq!(text, format!("cannot run {name}: {why}"));
    }
}

#[test]
fn a_board_is_heard_from_its_reset_on_and_has_a_console() {
    let ports = ports();
    let reset = format!("bash -c 'echo hi >/dev/tcp/127.0.0.1/{}'", ports.addresses()[0].port());
    let board = Board { reset: Some(reset), console: Some("echo booted".into()), dir: None };
    let mut device = BoardDevice::boot(&board, ports, &boot()).unwrap();
    let (mut events, mut heard) = (Vec::new(), Vec::new());
    while heard.len() < 2 {
        let until = DeviceTime::START + boot().wall_guard;
        assert!(device.run(until, &mut events).unwrap() < until);
        heard.extend(events.drain(..).filter_map(|event| match event {
            Event::Console { line } => Some(line.into_bytes()),
            Event::Received { bytes, .. } => Some(bytes),
            _ => None,
        }));
    }
    heard.sort();
    assert_eq!(heard, [&b"booted"[..], b"hi\n"]);
}

#[test]
fn a_reset_command_that_fails_is_quoted() {
    let board = Board { reset: Some("echo no probe; exit 2".into()), ..Default::default() };
    let text = complaint(BoardDevice::boot(&board, ports(), &boot()));
    assert_eq!(text, "the board's reset command failed (exit status: 2)\n  no probe");
}
