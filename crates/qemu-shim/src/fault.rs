//! Watches exceptions for a fault from which the firmware does not come back.

use core::cell::Cell;
use core::ffi::c_int;

use crate::clock::{self, NEVER, SECOND};
use crate::cpu::{Cpu, LR, PC, SP, Trap};
use crate::sys::{self, Opaque};
use crate::wire::{Crash, Ending, Fault};
use crate::{OneThread, machine, semihosting};

/// How long a handler has to print what it knows, or to mend the cause and return.
const GRACE: u64 = SECOND;
/// HardFault, MemManage, BusFault and UsageFault.
const FAULTS: core::ops::RangeInclusive<u32> = 3..=6;
const EXCEPTION_NUMBER: u32 = 0x1ff;
const CFSR: u32 = 0xe000_ed28;
const MMFAR: u32 = 0xe000_ed34;
const BFAR: u32 = 0xe000_ed38;

#[derive(Clone, Copy)]
enum State {
    Healthy,
    Handling {
        fault: Fault,
        deadline: u64,
    },
    /// The handler returned when the CPU had executed `instructions`.
    Returned {
        fault: Fault,
        deadline: u64,
        instructions: u64,
    },
}

static STATE: OneThread<Cell<State>> = OneThread(Cell::new(State::Healthy));
/// The registers from before the trap that QEMU is now taking.
static TRAPPED: OneThread<Cell<Option<[u32; 16]>>> = OneThread(Cell::new(None));

pub(crate) fn install(cpu: Cpu) {
    cpu.hook_traps(on_trap);
    // QEMU blocks the signal on this thread, and `abort` would then skip the handler.
    let mut signals = [0; _];
    signals[0] = 1 << (sys::SIGABRT - 1);
    // SAFETY: the handler lives as long as the process, and the set is as large as libc's.
    unsafe {
        sys::signal(sys::SIGABRT, on_abort);
        sys::pthread_sigmask(sys::SIG_UNBLOCK, &signals, core::ptr::null_mut());
    }
}

/// When the handler that is running will count as never returning.
pub(crate) fn deadline() -> u64 {
    match STATE.get() {
        State::Handling { deadline, .. } => deadline,
        State::Healthy | State::Returned { .. } => NEVER,
    }
}

/// Ends the run if a fault is being handled, since `ending` means that its handler will not return.
pub(crate) fn crash_if_handling(ending: Ending) {
    if let State::Handling { fault, .. } = STATE.get() {
        machine::crash(Crash { fault, ending });
    }
}

extern "C" fn on_trap(_: Opaque) {
    let cpu = Cpu::current();
    let trap = cpu.trap();
    if trap == Trap::Semihosting {
        return semihosting::call(cpu);
    }
    if let (Trap::Return, State::Handling { fault, deadline }) = (trap, STATE.get())
        && cpu.xpsr() & EXCEPTION_NUMBER == fault.exception
    {
        STATE.set(State::Returned { fault, deadline, instructions: clock::instructions() });
    }

    let registers = cpu.registers();
    TRAPPED.set(Some(registers));
    cpu.take_trap();
    TRAPPED.set(None);

    let exception = cpu.xpsr() & EXCEPTION_NUMBER;
    if !FAULTS.contains(&exception) {
        return;
    }
    STATE.set(match STATE.get() {
        handling @ State::Handling { .. } => handling,
        // The handler mended nothing, and the same instruction faults again.
        State::Returned { fault, deadline, instructions }
            if fault.pc == registers[PC] && clock::instructions() <= instructions + 1 =>
        {
            State::Handling { fault, deadline }
        }
        _ => State::Handling {
            fault: examine(cpu, exception, registers),
            deadline: clock::now() + GRACE,
        },
    });
    cpu.interrupt_execution();
}

/// QEMU aborts where a real CPU would lock up. Any other abort goes on to kill it.
extern "C" fn on_abort(_: c_int) {
    if let Some(registers) = TRAPPED.get() {
        crash_if_handling(Ending::Lockup);
        let fault = examine(Cpu::current(), 0, registers);
        machine::crash(Crash { fault, ending: Ending::Lockup });
    }
}

fn examine(cpu: Cpu, exception: u32, registers: [u32; 16]) -> Fault {
    let mut instruction = [0; 4];
    cpu.read(registers[PC], &mut instruction);
    Fault {
        exception,
        pc: registers[PC],
        lr: registers[LR],
        sp: registers[SP],
        instruction: u32::from_le_bytes(instruction),
        cfsr: cpu.read_word(CFSR),
        mmfar: cpu.read_word(MMFAR),
        bfar: cpu.read_word(BFAR),
    }
}
