use std::time::Duration;

use grabli_emulator::Board::{self, Mps2An385};
use grabli_emulator::{Emulator, Firmware};
use grabli_link::{Boot, Device, DeviceTime, Event, Halt, Sandbox};

use crate::bench::{Log, lines, sandbox, second, serve, warp};
use crate::thumb::*;

const WRITE0: u32 = 0x04;
const EXIT_EXTENDED: u32 = 0x20;

fn halt(log: &Log) -> &Halt {
    match log.last() {
        Some((_, Event::Halted(halt))) => halt,
        other => panic!("it ended with {other:?}"),
    }
}

fn crash(sandbox: &dyn Sandbox, firmware: &Firmware) -> String {
    let log = serve(&mut Emulator::boot(sandbox, firmware, &warp()).unwrap(), second(10));
    let Halt::Crashed(words) = halt(&log) else { panic!("{log:?}") };
    words.clone()
}

#[test]
fn a_fault_is_put_into_words() {
    let sandbox = sandbox();
    let cases = [
        (vec![TRAP], "0x00000100: it met a trap instruction"),
        (
            store(0x5000_0000, 1),
            "0x00000110: it accessed 0x50000000, a peripheral that mps2-an385 lacks",
        ),
        // vadd.f32 s0, s0, s0
        (vec![0xee30, 0x0a00], "0x00000100: it has an FPU instruction"),
        // bx r0
        ([set(0, 0), vec![0x4700]].concat(), "0x00000000: it jumped to an even address"),
    ];
    for (main, expected) in cases {
        let words = crash(&sandbox, &program(Mps2An385, &[main]));
        assert!(words.starts_with(&format!("HardFault at {expected}")), "{words}");
    }
}

#[test]
fn the_first_fault_is_named_however_its_handler_ends() {
    let sandbox = sandbox();
    for board in Board::ALL {
        for (handler, ending) in [(vec![TRAP], "locked up"), (request_reset(), "was then reset")] {
            let words = crash(&sandbox, &firmware(board, binary(&[TRAP], &handler, &[])));
            assert!(
                words.starts_with("HardFault at 0x00000100") && words.contains(ending),
                "{words}"
            );
        }
    }
}

#[test]
fn a_stack_that_runs_out_of_ram_is_named() {
    let sandbox = sandbox();
    for board in Board::ALL {
        // mov sp, r0, and after the push, pop {pc}
        let main = [set(0, RAM), vec![0x4685, PUSH_8_WORDS, 0xbd00]];
        let words = crash(&sandbox, &program(board, &main));
        assert!(words.contains("the stack overflowed"), "{words}");
    }
}

#[test]
fn semihosting_prints_and_exits_unless_it_is_off() {
    let sandbox = sandbox();
    let data = [&0x2_0026_u32.to_le_bytes()[..], &3_u32.to_le_bytes(), b"one\r\nunfinished\0"];
    let main = [semihost(WRITE0, DATA + 8), semihost(EXIT_EXTENDED, DATA)].concat();
    let mut firmware = firmware(Mps2An385, binary(&main, &[FOR_EVER], &data.concat()));
    let mut board = Emulator::boot(&sandbox, &firmware, &warp()).unwrap();
    let log = serve(&mut board, second(10));
    assert_eq!((lines(&log), halt(&log)), (vec!["one", "unfinished"], &Halt::Exited(3)));

    let mut events = Vec::new();
    assert_eq!((board.run(second(20), &mut events).unwrap(), events), (second(20), vec![]));

    firmware.semihosting = false;
    assert!(crash(&sandbox, &firmware).ends_with("semihosting is off"));
}

#[test]
fn endless_work_is_stuck_and_an_endless_wait_is_not() {
    let sandbox = sandbox();
    let boot = Boot { wall_guard: Duration::from_millis(500), ..warp() };
    let run = |rest, until| {
        let firmware = program(Mps2An385, &[print(Mps2An385, "last"), rest]);
        serve(&mut Emulator::boot(&sandbox, &firmware, &boot).unwrap(), until)
    };
    let log = run(repeat(vec![INCREMENT_R4]), DeviceTime::NEVER);
    assert!(matches!(halt(&log), Halt::Stuck(_)));
    assert_eq!(lines(&log), ["last"]);

    let firmware = program(Mps2An385, &[vec![FOR_EVER]]);
    let mut board = Emulator::boot(&sandbox, &firmware, &warp()).unwrap();
    assert_eq!(serve(&mut board, second(3600)), []);
}
