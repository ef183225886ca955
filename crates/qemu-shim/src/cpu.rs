//! The board's one Cortex-M, and its memory.

use core::cell::Cell;
use core::ptr::null_mut;

use crate::sys::{self, Opaque};
use crate::{OneThread, clock, unknown_layout};

pub(crate) const SP: usize = 13;
pub(crate) const LR: usize = 14;
pub(crate) const PC: usize = 15;

/// Where `CPUClass` keeps `gdb_write_register` and `tcg_ops`, in words.
const GDB_WRITE_REGISTER: usize = 33;
const TCG_OPS: usize = 41;
/// The length of `TCGCPUOps`, and where it keeps `do_interrupt`, in words.
const TCG_OPS_LENGTH: usize = 19;
const DO_INTERRUPT: usize = 7;
/// `ARMCPU` is longer than this many 32-bit words, and its registers come before.
const SEARCH_LIMIT: usize = 8 * 1024;

static CPU: OneThread<Cell<Cpu>> =
    OneThread(Cell::new(Cpu { state: null_mut(), registers: null_mut(), trap: null_mut() }));

#[derive(Clone, Copy)]
pub(crate) struct Cpu {
    state: Opaque,
    /// r0 to r15, which are also the start of `CPUARMState`.
    registers: *mut [u32; 16],
    /// `CPUState::exception_index`
    trap: *const u32,
}

/// Why QEMU is about to enter or leave an exception handler.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trap {
    Return,
    Semihosting,
    Other,
}

impl Cpu {
    /// `CPUState` holds libc's types, whose sizes vary with the host, so two fields are searched for.
    ///
    /// # Safety
    /// `state` is the CPU of this thread, which holds QEMU's big lock, and it has not yet run.
    pub(crate) unsafe fn take(state: Opaque) -> Self {
        const MARK: u32 = 0x6772_6162;
        let find = |pattern: &[u32]| {
            // SAFETY: the search stays within the object.
            let words = unsafe { core::slice::from_raw_parts(state.cast::<u32>(), SEARCH_LIMIT) };
            let found = words.windows(pattern.len()).position(|window| window == pattern);
            state.cast::<u32>().wrapping_add(found.unwrap_or_else(|| unknown_layout("its CPU")))
        };
        // SAFETY: r0 means nothing before the first reset.
        let flags = unsafe {
            sys::arm_cpu_gdb_write_register(state, &MARK, 0);
            sys::curr_cflags(state)
        };
        // The neighbours `tcg_cflags`, `halted` and `exception_index`, as a reset leaves them.
        let trap = find(&[flags, 0, u32::MAX]).wrapping_add(2);
        let cpu = Self { state, registers: find(&[MARK]).cast(), trap };
        cpu.set_register(0, 0);
        CPU.set(cpu);
        cpu
    }

    /// For hooks, which are all installed after [`Cpu::take`].
    pub(crate) fn current() -> Self {
        CPU.get()
    }

    /// Has QEMU call `hook` in place of [`Cpu::take_trap`].
    pub(crate) fn hook_traps(self, hook: extern "C" fn(Opaque)) {
        type Ops = [*const (); TCG_OPS_LENGTH];
        static OPS: OneThread<Cell<Ops>> = OneThread(Cell::new([core::ptr::null(); _]));

        // SAFETY: an object starts with its class, which is on the heap. Each pointer is followed
        // only after a known function was found where it belongs. QEMU's own table is read-only.
        unsafe {
            let class = *self.state.cast::<*mut *const ()>();
            if *class.add(GDB_WRITE_REGISTER) != sys::arm_cpu_gdb_write_register as *const () {
                unknown_layout("its CPU's class");
            }
            let mut ops = *(*class.add(TCG_OPS)).cast::<Ops>();
            if ops[DO_INTERRUPT] != sys::arm_v7m_cpu_do_interrupt as *const () {
                unknown_layout("its CPU's operations");
            }
            ops[DO_INTERRUPT] = hook as *const ();
            OPS.set(ops);
            *class.add(TCG_OPS) = OPS.as_ptr().cast();
        }
    }

    pub(crate) fn trap(self) -> Trap {
        // SAFETY: `take` found the field. The numbers are `EXCP_*` in `target/arm/cpu.h`.
        match unsafe { *self.trap } {
            8 => Trap::Return,
            16 => Trap::Semihosting,
            _ => Trap::Other,
        }
    }

    pub(crate) fn take_trap(self) {
        // SAFETY: only the hook calls this, in the place where QEMU would have.
        unsafe { sys::arm_v7m_cpu_do_interrupt(self.state) }
    }

    /// Executes at most `budget` instructions, and says whether a peripheral read the clock.
    pub(crate) fn execute(self, budget: u64) -> bool {
        // SAFETY: these are the steps of QEMU's own loop, `rr_cpu_thread_fn`, on its thread.
        unsafe {
            sys::bql_unlock();
            sys::icount_prepare_for_run(self.state, budget as i64);
            let consulted = clock::consulted_during(|| _ = sys::tcg_cpu_exec(self.state));
            sys::icount_process_data(self.state);
            sys::bql_lock_impl(c"shim".as_ptr(), 0);
            if !sys::cpu_work_list_empty(self.state) {
                sys::qemu_wait_io_event_common(self.state);
            }
            consulted
        }
    }

    /// Makes [`Cpu::execute`] return after the current instruction.
    pub(crate) fn interrupt_execution(self) {
        // SAFETY: it only sets flags.
        unsafe { sys::cpu_exit(self.state) }
    }

    /// Whether it waits in WFI, with no interrupt to wake it.
    pub(crate) fn is_asleep(self) -> bool {
        sys::all_cpu_threads_idle()
    }

    /// Resets the whole board. Memory keeps its contents.
    pub(crate) fn reset_board(self) {
        // This withdraws the guest's request, if any, and like any request it stops the CPU.
        sys::qemu_system_reset_request(sys::CAUSE_NONE);
        // SAFETY: the CPU is this thread's, and is not executing.
        unsafe {
            sys::qemu_wait_io_event_common(self.state);
            sys::qemu_system_reset(sys::CAUSE_NONE);
            sys::cpu_resume(self.state);
        }
    }

    pub(crate) fn registers(self) -> [u32; 16] {
        // SAFETY: `take` found them.
        unsafe { *self.registers }
    }

    pub(crate) fn set_register(self, index: usize, value: u32) {
        // SAFETY: `take` found them.
        unsafe { (*self.registers)[index] = value }
    }

    /// The condition flags and the number of the exception being handled.
    pub(crate) fn xpsr(self) -> u32 {
        // SAFETY: the registers start the structure that it takes, and it only reads.
        unsafe { sys::helper_v7m_mrs(self.registers.cast(), 3) }
    }

    /// Reads the bus, whatever the MPU says. Where there is nothing, it reads zeros.
    pub(crate) fn read(self, address: u32, bytes: &mut [u8]) {
        let length = bytes.len() as u64;
        // SAFETY: the pointer and the length are those of one slice.
        unsafe { sys::cpu_physical_memory_rw(address.into(), bytes.as_mut_ptr(), length, false) }
    }

    /// Reads as a debugger does, which also sees the CPU's own peripherals. Zero if it cannot.
    pub(crate) fn read_word(self, address: u32) -> u32 {
        let mut word = [0; 4];
        // SAFETY: the pointer and the length are those of one array.
        unsafe {
            sys::cpu_memory_rw_debug(self.state, address.into(), word.as_mut_ptr(), 4, false)
        };
        u32::from_le_bytes(word)
    }

    /// Writes as a debugger does, to flash too.
    pub(crate) fn write(self, address: u32, bytes: &[u8]) {
        let start = bytes.as_ptr().cast_mut();
        // SAFETY: the pointer and the length are those of one slice, which QEMU only reads.
        unsafe { sys::cpu_memory_rw_debug(self.state, address.into(), start, bytes.len(), true) };
    }
}
