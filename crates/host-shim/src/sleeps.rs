use core::ptr;

use crate::c::{self, CLOCK_MONOTONIC, EINTR, SECOND, TIMER_ABSTIME, Timespec, c_int, c_uint};
use crate::clocks;
use crate::wait::{self, CHEAP};

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn clock_nanosleep(
    clock: c_int,
    flags: c_int,
    request: *const Timespec,
    remaining: *mut Timespec,
) -> c_int {
    let absolute = flags & TIMER_ABSTIME != 0;
    let deadline = request.as_ref().and_then(|request| match absolute {
        true => clocks::deadline(clock, request),
        false => clocks::origin(clock).and(request.nanos()).map(wait::after),
    });
    let Some(deadline) = deadline else {
        return next!(clock_nanosleep(clock, flags, request, remaining));
    };
    let error = wait::until(deadline, |timeout| {
        let unused = ptr::null_mut::<Timespec>();
        let error = next!(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, timeout.0, unused));
        if timeout.has_expired() { 0 } else { error }
    });
    if error == EINTR && !absolute && !remaining.is_null() {
        *remaining = Timespec::from_nanos(deadline.saturating_sub(wait::now()));
    }
    error
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn nanosleep(
    span: *const Timespec,
    remaining: *mut Timespec,
) -> c_int {
    match clock_nanosleep(CLOCK_MONOTONIC, 0, span, remaining) {
        0 => 0,
        error => c::fail(error),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thrd_sleep(span: *const Timespec, remaining: *mut Timespec) -> c_int {
    match clock_nanosleep(CLOCK_MONOTONIC, 0, span, remaining) {
        0 => 0,
        EINTR => -1,
        _ => -2,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn usleep(micros: c_uint) -> c_int {
    nanosleep(&Timespec::from_nanos(u64::from(micros) * 1000), ptr::null_mut())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sleep(seconds: c_uint) -> c_uint {
    let mut remaining = Timespec::default();
    nanosleep(&Timespec::from_nanos(u64::from(seconds) * SECOND), &mut remaining);
    remaining.seconds as c_uint
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sched_yield() -> c_int {
    wait::spin(CHEAP);
    next!(sched_yield())
}
