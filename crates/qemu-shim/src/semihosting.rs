//! Semihosting calls, as in Arm's "Semihosting for AArch32 and AArch64".
//!
//! QEMU would answer with the host's clocks, files and shell. Here the firmware gets device time
//! and a console, and nothing else.

use core::cell::Cell;

use crate::clock::{self, MILLISECOND, SECOND};
use crate::cpu::{Cpu, PC};
use crate::wire::{Ending, Report};
use crate::{OneThread, console, fault, machine};

const OPEN: u32 = 0x01;
const CLOSE: u32 = 0x02;
const WRITEC: u32 = 0x03;
const WRITE0: u32 = 0x04;
const WRITE: u32 = 0x05;
const READ: u32 = 0x06;
const ISERROR: u32 = 0x08;
const ISTTY: u32 = 0x09;
const SEEK: u32 = 0x0a;
const FLEN: u32 = 0x0c;
const CLOCK: u32 = 0x10;
const TIME: u32 = 0x11;
const ERRNO: u32 = 0x13;
const GET_CMDLINE: u32 = 0x15;
const HEAPINFO: u32 = 0x16;
const EXIT: u32 = 0x18;
const EXIT_EXTENDED: u32 = 0x20;
const ELAPSED: u32 = 0x30;
const TICKFREQ: u32 = 0x31;

const APPLICATION_EXIT: u32 = 0x2_0026;
const FAILED: u32 = u32::MAX;
const ENOENT: u32 = 2;
/// The most that one call prints.
const TEXT_LIMIT: u32 = 64 * 1024;

const TERMINAL: u32 = 1;
const FEATURES: u32 = 2;
/// The magic number, then the bits for `EXIT_EXTENDED` and for separate stdout and stderr.
const FEATURES_FILE: &[u8] = b"SHFB\x03";

static FEATURES_POSITION: OneThread<Cell<u32>> = OneThread(Cell::new(0));
static POWER_ON: OneThread<Cell<u64>> = OneThread(Cell::new(0));

pub(crate) fn set_calendar(unix_seconds: u64) {
    POWER_ON.set(unix_seconds);
}

pub(crate) fn call(cpu: Cpu) {
    let registers = cpu.registers();
    cpu.set_register(0, answer(cpu, registers[0], registers[1]));
    cpu.set_register(PC, registers[PC].wrapping_add(2));
}

fn answer(cpu: Cpu, operation: u32, parameter: u32) -> u32 {
    let argument = |index: u32| cpu.read_word(parameter.wrapping_add(4 * index));
    match operation {
        OPEN => open(cpu, argument(0), argument(2)),
        WRITEC => print(cpu, parameter, 1, None),
        WRITE0 => print(cpu, parameter, TEXT_LIMIT, Some(0)),
        WRITE => print(cpu, argument(1), argument(2), None),
        READ if argument(0) == FEATURES => read_features(cpu, argument(1), argument(2)),
        READ => argument(2),
        SEEK if argument(0) == FEATURES => {
            FEATURES_POSITION.set(argument(1));
            0
        }
        FLEN if argument(0) == FEATURES => FEATURES_FILE.len() as u32,
        CLOSE | FLEN => 0,
        ISTTY => (argument(0) == TERMINAL).into(),
        ISERROR => argument(0) >> 31,
        ERRNO => ENOENT,
        CLOCK => (clock::consult() / (10 * MILLISECOND)) as u32,
        TIME => (POWER_ON.get() + clock::consult() / SECOND) as u32,
        TICKFREQ => SECOND as u32,
        ELAPSED => fill(cpu, parameter, &clock::consult().to_le_bytes()),
        GET_CMDLINE => {
            cpu.write(argument(0), &[0]);
            fill(cpu, parameter.wrapping_add(4), &[0; 4])
        }
        // Zeros tell the C library to keep the heap and the stack that it was linked with.
        HEAPINFO => fill(cpu, argument(0), &[0; 16]),
        EXIT => exit(parameter, 0),
        EXIT_EXTENDED => exit(argument(0), argument(1)),
        _ => FAILED,
    }
}

fn fill(cpu: Cpu, address: u32, bytes: &[u8]) -> u32 {
    cpu.write(address, bytes);
    0
}

fn open(cpu: Cpu, address: u32, length: u32) -> u32 {
    let mut buffer = [0; 32];
    let Some(name) = buffer.get_mut(..length as usize) else { return FAILED };
    cpu.read(address, name);
    match &*name {
        b":tt" => TERMINAL,
        b":semihosting-features" => {
            FEATURES_POSITION.set(0);
            FEATURES
        }
        _ => FAILED,
    }
}

/// Returns how many bytes were not read.
fn read_features(cpu: Cpu, address: u32, length: u32) -> u32 {
    let rest = FEATURES_FILE.get(FEATURES_POSITION.get() as usize..).unwrap_or_default();
    let bytes = &rest[..rest.len().min(length as usize)];
    cpu.write(address, bytes);
    FEATURES_POSITION.update(|position| position + bytes.len() as u32);
    length - bytes.len() as u32
}

fn print(cpu: Cpu, address: u32, length: u32, terminator: Option<u8>) -> u32 {
    let mut buffer = [0; 64];
    for offset in (0..length.min(TEXT_LIMIT)).step_by(buffer.len()) {
        let piece = &mut buffer[..(length - offset).min(64) as usize];
        cpu.read(address.wrapping_add(offset), piece);
        let end = piece.iter().position(|&byte| Some(byte) == terminator);
        console::write(&piece[..end.unwrap_or(piece.len())]);
        if end.is_some() {
            break;
        }
    }
    0
}

fn exit(reason: u32, status: u32) -> ! {
    fault::crash_if_handling(Ending::Exit);
    let status = if reason == APPLICATION_EXIT { status as i32 } else { 1 };
    machine::halt(Report::Exited { status })
}
