//! The console, memory and the process.

use std::process::Command;

use grabli_emulator::Board::{self, Mps2An385};
use grabli_emulator::{Emulator, Patch, Place};
use grabli_link::{Device, DeviceTime, Event, Sandbox};

use crate::bench::{lines, reference, sandbox, second, serve, warp};
use crate::thumb::*;

#[test]
fn a_flood_on_the_console_is_cut_short() {
    let sandbox = sandbox();
    for board in Board::ALL {
        let firmware = program(board, &[print(board, "hi\n"), repeat(print(board, "x"))]);
        let mut emulator = Emulator::boot(&sandbox, &firmware, &warp()).unwrap();
        let log = serve(&mut emulator, DeviceTime::from_micros(100_000));
        let [first, flood, note] = lines(&log)[..] else { panic!("{} lines", log.len()) };
        assert_eq!((first, flood), ("hi", &*"x".repeat(Event::CONSOLE_LINE_LIMIT)));
        assert!(note.contains("the console floods"), "{note}");
    }
}

#[test]
fn the_stacks_peak_is_measured() {
    let sandbox = sandbox();
    for board in Board::ALL {
        let firmware = program(board, &[vec![PUSH_8_WORDS; 3], vec![FOR_EVER]]);
        let mut emulator = Emulator::boot(&sandbox, &firmware, &warp()).unwrap();
        serve(&mut emulator, second(1));
        assert_eq!(emulator.peak_stack(), Some(96));
    }
}

#[test]
fn a_reset_keeps_ram_and_does_not_patch_it_again() {
    let sandbox = sandbox();
    for board in Board::ALL {
        let count_boot = [set(0, RAM), vec![LOAD, INCREMENT_R1, STORE]].concat();
        let mut firmware = program(board, &[count_boot, print(board, "up\n"), request_reset()]);
        let place = Place::Address { address: RAM, size: 4 };
        firmware.patches.push(Patch { place: place.clone(), bytes: vec![40] });
        firmware.retained = Some(place);
        let mut emulator = Emulator::boot(&sandbox, &firmware, &warp()).unwrap();
        // A reset takes 50 ms.
        let log = serve(&mut emulator, DeviceTime::from_micros(125_000));
        assert_eq!(lines(&log), ["up"; 3]);
        assert_eq!(emulator.retained_memory().unwrap(), Some(vec![43, 0, 0, 0]));
    }
}

#[test]
fn only_retained_memory_survives_a_power_cut() {
    let sandbox = sandbox();
    let place = Place::Symbol("DEVICE_STORAGE".into());
    let mut firmware = reference("tickless", "");
    firmware.retained = Some(place.clone());
    let run = |firmware: &_| {
        let mut board = Emulator::boot(&sandbox, firmware, &warp()).unwrap();
        let log = serve(&mut board, second(70));
        let first = lines(&log).into_iter().find(|line| line.starts_with("reading")).unwrap();
        (first.to_owned(), board.retained_memory().unwrap().unwrap())
    };
    let (first, bytes) = run(&firmware);
    assert_eq!(first, "reading 1 uptime=0");
    assert_eq!(run(&firmware).0, first);
    firmware.patches.push(Patch { place, bytes });
    assert_eq!(run(&firmware).0, "reading 3 uptime=0");
}

#[test]
fn a_further_argument_reaches_qemu() {
    let (sandbox, mut firmware) = (sandbox(), program(Mps2An385, &[vec![FOR_EVER]]));
    firmware.qemu_args = vec!["-device".into(), format!("loader,addr={RAM},data=7,data-len=1")];
    firmware.retained = Some(Place::Address { address: RAM, size: 1 });
    let mut board = Emulator::boot(&sandbox, &firmware, &warp()).unwrap();
    assert_eq!(board.retained_memory().unwrap(), Some(vec![7]));
}

#[test]
fn a_watchdog_resets_the_board() {
    // 25 million cycles are a second, and the reset comes when they run out for the second time.
    let arm_watchdog = [store(0x4000_8000, 25_000_000), store(0x4000_8008, 0b11)].concat();
    let firmware = program(Mps2An385, &[print(Mps2An385, "up\n"), arm_watchdog, vec![FOR_EVER]]);
    let sandbox = sandbox();
    let log = serve(&mut Emulator::boot(&sandbox, &firmware, &warp()).unwrap(), second(5));
    let seconds: Vec<_> = log.iter().map(|(at, _)| at.since_start().as_secs()).collect();
    assert_eq!((lines(&log), seconds), (vec!["up"; 3], vec![0, 2, 4]));
}

#[test]
fn qemus_complaint_about_an_argument_is_passed_on() {
    let mut firmware = program(Mps2An385, &[vec![FOR_EVER]]);
    for arguments in [["-frobnicate", "1"], ["-device", "frobnicator"]] {
        firmware.qemu_args = arguments.map(String::from).into();
        let error = Emulator::boot(&sandbox(), &firmware, &warp()).err().unwrap().to_string();
        assert!(error.contains("frobnicat"), "{error}");
    }
}

#[test]
fn qemu_ends_with_its_emulator() {
    let sandbox = sandbox();
    let mut firmware = program(Mps2An385, &[vec![FOR_EVER]]);
    firmware.qemu_args = ["-pidfile", "/tmp/qemu.pid"].map(String::from).into();
    let board = Emulator::boot(&sandbox, &firmware, &warp()).unwrap();
    let lab = sandbox.shared_dir().parent().unwrap();
    let filter = format!("label=grabli.lab={}", lab.display());
    let listed = Command::new("docker").args(["ps", "-q", "-f", &filter]).output().unwrap();
    let container = String::from_utf8(listed.stdout).unwrap();
    let shell = |script: &str| {
        let arguments = ["exec", container.trim(), "sh", "-c", script];
        Command::new("docker").args(arguments).status().unwrap().success()
    };
    assert!(shell("cp /tmp/qemu.pid /tmp/pid && kill -0 $(cat /tmp/pid)"));
    drop(board);
    assert!(shell("timeout 30 tail --pid=$(cat /tmp/pid) --sleep-interval=0.05 -f /dev/null"));
}
