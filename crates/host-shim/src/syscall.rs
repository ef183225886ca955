//! glibc's `syscall`, through which Rust's and C++'s standard libraries wait on futexes.

use crate::c::{
    self, CLOCK_MONOTONIC, CLOCK_REALTIME, FUTEX_WAIT, SignalSet, Timespec, c_long, sys,
};
use crate::{clocks, polls, sleeps, timerfd, wait};

const FUTEX_WAIT_BITSET: c_long = 9;
const FUTEX_COMMAND_MASK: c_long = 0x7f;
const FUTEX_CLOCK_REALTIME: c_long = 0x100;

/// Variadic in C, but both architectures pass integers the same way in either kind of call.
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(
    number: c_long,
    a: c_long,
    b: c_long,
    c: c_long,
    d: c_long,
    e: c_long,
    f: c_long,
) -> c_long {
    c_long::from(match number {
        sys::FUTEX => return futex([a, b, c, d, e, f]),
        sys::CLOCK_GETTIME => clocks::clock_gettime(a as _, b as _),
        sys::GETTIMEOFDAY => clocks::gettimeofday(a as _, b as _),
        sys::NANOSLEEP => sleeps::nanosleep(a as _, b as _),
        sys::CLOCK_NANOSLEEP => match sleeps::clock_nanosleep(a as _, b as _, c as _, d as _) {
            0 => 0,
            error => c::fail(error),
        },
        sys::EPOLL_PWAIT => {
            polls::epoll_pwait(a as _, b as _, c as _, d as _, (e as *const SignalSet).as_ref())
        }
        sys::TIMERFD_CREATE => timerfd::timerfd_create(a as _, b as _),
        sys::TIMERFD_SETTIME => timerfd::timerfd_settime(a as _, b as _, c as _, d as _),
        sys::TIMERFD_GETTIME => timerfd::timerfd_gettime(a as _, b as _),
        _ => return c::real_syscall(number, [a, b, c, d, e, f]),
    })
}

unsafe fn futex(arguments: [c_long; 6]) -> c_long {
    let [word, operation, value, time, other, bits] = arguments;
    // To other operations this argument is not a pointer.
    let time = || (time as *const Timespec).as_ref();
    let clock =
        if operation & FUTEX_CLOCK_REALTIME == 0 { CLOCK_MONOTONIC } else { CLOCK_REALTIME };
    let deadline = match operation & FUTEX_COMMAND_MASK {
        FUTEX_WAIT => time().and_then(Timespec::nanos).map(wait::after),
        FUTEX_WAIT_BITSET => time().and_then(|moment| clocks::deadline(clock, moment)),
        _ => None,
    };
    let Some(deadline) = deadline else { return c::real_syscall(sys::FUTEX, arguments) };
    wait::interruptible(deadline, |timeout| {
        c::real_syscall(sys::FUTEX, [word, operation, value, timeout.0 as c_long, other, bits])
    })
}
