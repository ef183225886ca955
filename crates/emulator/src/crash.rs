//! Puts a fault into words. The bits are those of the ARMv7-M Configurable Fault Status Register.

use std::fmt::Write;

use crate::board::{Board, Span};
use crate::image::Image;
use crate::wire::{Crash, Ending, Fault};

const IACCVIOL: u32 = 1 << 0;
const DACCVIOL: u32 = 1 << 1;
const MUNSTKERR: u32 = 1 << 3;
const MSTKERR: u32 = 1 << 4;
const IBUSERR: u32 = 1 << 8;
const PRECISERR: u32 = 1 << 9;
const UNSTKERR: u32 = 1 << 11;
const STKERR: u32 = 1 << 12;
const UNDEFINSTR: u32 = 1 << 16;
const INVSTATE: u32 = 1 << 17;
const INVPC: u32 = 1 << 18;
const NOCP: u32 = 1 << 19;
const UNALIGNED: u32 = 1 << 24;
const DIVBYZERO: u32 = 1 << 25;

const PERIPHERALS: Span = Span { start: 0x4000_0000, length: 0x2000_0000 };
const REBUILD: &str = "build with -mcpu=cortex-m3 -mfloat-abi=soft, or for thumbv7m-none-eabi";

pub(crate) fn describe(Crash { fault, ending }: Crash, image: &Image, board: Board) -> String {
    let name = match fault.exception {
        3 => "HardFault",
        4 => "MemManage fault",
        5 => "BusFault",
        6 => "UsageFault",
        _ => "a fault",
    };
    let mut text = format!("{name} at {:#010x}", fault.pc);
    if let Some(function) = image.function_at(fault.pc) {
        let _ = write!(text, " in {function}");
    } else if let Some(caller) = image.function_at(fault.lr.wrapping_sub(2)) {
        let _ = write!(text, ", called from {caller}");
    }
    let _ = write!(text, ": {}", cause(fault, board));
    text + match ending {
        Ending::NeverReturned => "",
        Ending::Reset => "; the board was then reset",
        Ending::Exit => "; the handler then exited",
        Ending::Lockup => "; the CPU locked up, as the fault could not be handled",
    }
}

fn cause(fault: Fault, board: Board) -> String {
    let Fault { cfsr, sp, bfar, mmfar, .. } = fault;
    let [first, second] = [fault.instruction as u16, (fault.instruction >> 16) as u16];
    let has = |bits: u32| cfsr & bits != 0;
    // These boards ignore a push below RAM, so the fault comes only with the pop.
    let has_left_ram =
        [sp, sp.wrapping_sub(1)].iter().all(|&at| board.ram_around(Span::byte(at)).is_none());
    if has(STKERR | MSTKERR) || has_left_ram {
        format!("the stack overflowed, or its pointer is wrong ({sp:#010x})")
    } else if has(UNSTKERR | MUNSTKERR | INVPC) {
        "an exception handler returned to a damaged stack".into()
    } else if has(PRECISERR) && PERIPHERALS.covers(Span::byte(bfar)) {
        format!("it accessed {bfar:#010x}, a peripheral that {board} lacks")
    } else if has(PRECISERR) {
        format!("it accessed {bfar:#010x}, where {board} has nothing that it may use")
    } else if has(DACCVIOL) {
        format!("it accessed {mmfar:#010x}, which the MPU forbids")
    } else if has(IBUSERR | IACCVIOL) {
        "it jumped to an address that holds no code".into()
    } else if has(INVSTATE) {
        "it jumped to an even address, as through a null or damaged function pointer".into()
    } else if has(NOCP) {
        format!("it has an FPU instruction, and the Cortex-M3 has no FPU; {REBUILD}")
    } else if has(UNDEFINSTR) {
        undefined(first, second)
    } else if has(UNALIGNED) {
        "it made an unaligned access".into()
    } else if has(DIVBYZERO) {
        "it divided by zero".into()
    } else {
        match first.to_be_bytes() {
            [0xbe, 0xab] => "it made a semihosting call, and semihosting is off".into(),
            [0xbe, _] => "it met a breakpoint instruction".into(),
            [0xdf, _] => "it made a supervisor call while that exception was masked".into(),
            _ => format!("the CPU recorded no cause (the stack pointer was {sp:#010x})"),
        }
    }
}

fn undefined(first: u16, second: u16) -> String {
    let is_udf = first >> 8 == 0xde || (first >> 4 == 0xf7f && second >> 12 == 0xa);
    // The groups with DSP instructions: packing, saturating, parallel arithmetic and multiplies.
    let is_dsp = matches!(first >> 8, 0xea | 0xf3 | 0xfa | 0xfb);
    if is_udf {
        "it met a trap instruction, as from an abort or a failed assertion".into()
    } else if is_dsp {
        format!("its instruction {first:04x} {second:04x} seems to need a Cortex-M4; {REBUILD}")
    } else {
        format!("its instruction {first:04x} {second:04x} is undefined on a Cortex-M3")
    }
}
