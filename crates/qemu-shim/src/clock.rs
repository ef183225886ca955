//! QEMU's virtual clock: the instructions executed, each of a fixed length, plus what was skipped.

use core::cell::Cell;

use crate::{OneThread, sys, unknown_layout};

pub(crate) const MICROSECOND: u64 = 1_000;
pub(crate) const MILLISECOND: u64 = 1_000 * MICROSECOND;
pub(crate) const SECOND: u64 = 1_000 * MILLISECOND;
pub(crate) const NEVER: u64 = u64::MAX;

/// Where `AccelOpsClass` keeps `get_virtual_clock`, in words.
const GET_VIRTUAL_CLOCK: usize = 24;

static CONSULTED: OneThread<Cell<bool>> = OneThread(Cell::new(false));

pub(crate) fn install() {
    // SAFETY: the class is on the heap and longer than this. The slot is checked before it is set.
    unsafe {
        let slot = sys::cpus_get_accel().cast::<*const ()>().add(GET_VIRTUAL_CLOCK);
        if *slot != sys::icount_get as *const () {
            unknown_layout("its accelerator (or -icount is off)");
        }
        *slot = consult as *const ();
    }
    let later = now() + MICROSECOND;
    skip_to(later);
    if now() != later {
        unknown_layout("its clock");
    }
}

pub(crate) fn now() -> u64 {
    sys::icount_get() as u64
}

/// The time, for the firmware to see.
pub(crate) extern "C" fn consult() -> u64 {
    CONSULTED.set(true);
    now()
}

/// No timer may be due before `time`.
pub(crate) fn skip_to(time: u64) {
    let span = time.saturating_sub(now());
    // SAFETY: no other thread reads the clock, and `install` checks the field's place.
    unsafe { sys::timers_state.icount_bias += span as i64 };
}

/// All that has been skipped.
pub(crate) fn skipped() -> u64 {
    // SAFETY: as in `skip_to`.
    unsafe { sys::timers_state.icount_bias as u64 }
}

/// When the next of the board's timers is due.
pub(crate) fn next_timer(now: u64) -> u64 {
    let span = sys::qemu_clock_deadline_ns_all(sys::CLOCK_VIRTUAL, sys::ALL_TIMERS);
    u64::try_from(span).map_or(NEVER, |span| now + span)
}

/// Runs the timers that are due, and says whether the board had any.
pub(crate) fn run_timers() -> bool {
    // QEMU would grant the CPU no instructions while one of its own timers is overdue.
    sys::qemu_clock_run_timers(sys::CLOCK_REALTIME);
    sys::qemu_clock_run_timers(sys::CLOCK_VIRTUAL)
}

pub(crate) fn instructions() -> u64 {
    sys::icount_get_raw() as u64
}

/// How many instructions it takes to fill `span`.
pub(crate) fn instructions_in(span: u64) -> u64 {
    sys::icount_round(span as i64) as u64
}

/// Says whether the firmware or a peripheral looked at the clock during `run`.
pub(crate) fn consulted_during(run: impl FnOnce()) -> bool {
    CONSULTED.set(false);
    run();
    CONSULTED.get()
}

/// The host's monotonic clock.
pub(crate) fn wall() -> u64 {
    sys::qemu_clock_get_ns(sys::CLOCK_REALTIME) as u64
}
