//! A board on a bench, with a server that answers every request at once.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use grabli_emulator::{Board, Emulator, Firmware, Image, Patch, Place};
use grabli_lab::{Emulators, Lab};
use grabli_link::{Action, Boot, Clock, Device, DeviceTime, Event};

const REPLY: &[u8] = b"HTTP/1.1 201 Created\r\nContent-Length: 0\r\n\r\n";

pub(crate) type Log = Vec<(DeviceTime, Event)>;

pub(crate) fn sandbox() -> Emulators {
    Lab::open(|_| ()).unwrap().stack().unwrap().emulators().unwrap()
}

pub(crate) fn warp() -> Boot {
    Boot {
        clock: Clock::Warp,
        at: DeviceTime::START,
        epoch: UNIX_EPOCH + Duration::from_secs(1_800_000_000),
        instance: 0,
        seed: 7,
        wall_guard: Duration::from_secs(60),
    }
}

pub(crate) fn second(seconds: u64) -> DeviceTime {
    DeviceTime::START + Duration::from_secs(seconds)
}

pub(crate) fn reference(name: &str, options: &str) -> Firmware {
    let folder =
        std::env::var_os("GRABLI_FIRMWARE_DIR").map_or_else(build_reference, PathBuf::from);
    let mut firmware = Firmware::new(Image::load(folder.join(name)).unwrap(), Board::Mps2An385);
    let place = Place::Symbol("DEVICE_OPTIONS".into());
    firmware.patches.push(Patch { place, bytes: options.into() });
    firmware
}

fn build_reference() -> PathBuf {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testbed/firmware");
    let arguments = ["build", "--release", "--quiet", "--target-dir=target"];
    let status = Command::new(env!("CARGO")).args(arguments).current_dir(&source).status();
    assert!(status.unwrap().success(), "the reference firmware did not build");
    source.join("target/thumbv7m-none-eabi/release")
}

/// Runs to `until`, or until the board halts.
pub(crate) fn serve(board: &mut Emulator, until: DeviceTime) -> Log {
    serve_in_steps(board, until, Duration::MAX)
}

pub(crate) fn serve_in_steps(board: &mut Emulator, until: DeviceTime, step: Duration) -> Log {
    let (mut log, mut events, mut now) = (Log::new(), Vec::new(), DeviceTime::START);
    while now < until && !matches!(log.last(), Some((_, Event::Halted(_)))) {
        let stop = until.min(now + step);
        let reached = board.run(stop, &mut events).unwrap();
        assert!(reached == stop || (now <= reached && reached < stop && !events.is_empty()));
        now = reached;
        for event in events.drain(..) {
            match event {
                Event::Received { connection, ref bytes } if bytes.ends_with(b"}") => {
                    board.act(connection, Action::Send(REPLY.into()));
                }
                Event::Closed { connection } => board.act(connection, Action::Close),
                _ => {}
            }
            log.push((now, event));
        }
    }
    log
}

pub(crate) fn lines(log: &Log) -> Vec<&str> {
    (log.iter())
        .filter_map(|(_, event)| match event {
            Event::Console { line } => Some(line.as_str()),
            _ => None,
        })
        .collect()
}

/// A stop hands over the console early, so only these are the same wherever a run is stopped.
pub(crate) fn traffic(mut log: Log) -> Log {
    log.retain(|(_, event)| !matches!(event, Event::Console { .. }));
    log
}

/// The whole seconds in which requests were completed.
pub(crate) fn request_seconds(log: &Log) -> BTreeSet<u64> {
    let is_request =
        |event: &Event| matches!(event, Event::Received { bytes, .. } if bytes.ends_with(b"}"));
    log.iter()
        .filter(|(_, event)| is_request(event))
        .map(|(at, _)| at.since_start().as_secs())
        .collect()
}
