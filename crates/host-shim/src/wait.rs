//! Waiting until a moment in device time.

use core::ptr;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::attach::{report, shared};
use crate::c::{self, EINTR, SIG_UNBLOCK, SignalSet, Timespec, c_int, c_long, sys};
use crate::layout::{Gap, TIMER_SLACK, WAKE_SIGNAL};

/// Seconds that are far off both as a span and as a date.
const FAR: i64 = 1 << 32;

/// Weights for [`spin`]: reading a clock or polling in vain; starting a program or a connection.
pub(crate) const CHEAP: u32 = 1;
pub(crate) const COSTLY: u32 = 20;

unsafe extern "C" {
    fn signal(number: c_int, handler: extern "C" fn(c_int)) -> usize;
}

/// The timeout to give to the real call. It serves as a span or as a moment, on any clock.
///
/// At the deadline the testbed zeroes it and interrupts the call, so a loop within glibc that
/// tries again after a signal times out by itself.
#[derive(Clone, Copy)]
pub(crate) struct Timeout(pub(crate) *const Timespec);

impl Timeout {
    pub(crate) fn has_expired(self) -> bool {
        // SAFETY: it points to its maker's stack or into the shared memory.
        unsafe { self.0.read_volatile().seconds == 0 }
    }

    pub(crate) fn millis(self) -> c_int {
        if self.has_expired() { 0 } else { c_int::MAX }
    }
}

pub(crate) fn now() -> u64 {
    shared().now.load(SeqCst)
}

pub(crate) fn after(nanos: u64) -> u64 {
    now().saturating_add(nanos)
}

/// Makes a call that fails with `EINTR` on a signal. If the signal was the testbed's, makes it again
/// with no time left, so that it reports the timeout in its own way.
pub(crate) fn interruptible<R: From<i8> + PartialEq>(
    deadline: u64,
    call: impl Fn(Timeout) -> R,
) -> R {
    let errno = c::errno();
    until(deadline, |timeout| {
        let result = call(timeout);
        if result == R::from(-1) && c::errno() == EINTR && timeout.has_expired() {
            c::set_errno(errno);
            return call(timeout);
        }
        result
    })
}

pub(crate) fn until<R>(deadline: u64, call: impl FnOnce(Timeout) -> R) -> R {
    if deadline > now() {
        return post(deadline.max(after(TIMER_SLACK)), FAR, false, call);
    }
    spin(CHEAP);
    // Even with no time left the kernel may sleep a moment, which must not pass for rest.
    post(deadline.max(1), 0, false, call)
}

/// Notes a sign of busy-waiting. After enough of them the thread naps, which lets time move.
pub(crate) fn spin(weight: u32) {
    let shared = shared();
    if shared.spins.fetch_add(weight, Relaxed) < shared.spin_limit.load(Relaxed) {
        return;
    }
    shared.spins.store(0, Relaxed);
    let errno = c::errno();
    post(after(shared.nap.load(Relaxed)), FAR, true, |timeout| {
        // SAFETY: the timeout is valid. Unlike glibc's `nanosleep`, this cannot be cancelled.
        unsafe { c::real_syscall(sys::NANOSLEEP, [timeout.0 as c_long, 0, 0, 0, 0, 0]) }
    });
    c::set_errno(errno);
}

fn post<R>(deadline: u64, seconds: i64, is_nap: bool, call: impl FnOnce(Timeout) -> R) -> R {
    let (shared, thread) = (shared(), c::gettid());
    let own = shared.waits.taken().find(|row| row.owner() == thread);
    let Some(row) = own.or_else(|| shared.waits.claim(thread)) else {
        report(Gap::TableFull);
        return call(Timeout(&Timespec { seconds, fraction: 0 }));
    };
    if seconds != 0 {
        admit_wake_signal();
    }

    // A signal handler may be waiting within another wait.
    let outer_timeout = row.data.timeout[0].swap(seconds, SeqCst);
    let outer_is_nap = row.data.is_nap.swap(is_nap, SeqCst);
    let outer_deadline = row.deadline.swap(deadline, SeqCst);
    let result = call(Timeout(row.data.timeout.as_ptr().cast()));
    row.deadline.store(outer_deadline, SeqCst);
    row.data.is_nap.store(outer_is_nap, SeqCst);
    row.data.timeout[0].store(outer_timeout, SeqCst);
    result
}

/// Done before every wait, since programs reset handlers and block signals wholesale.
fn admit_wake_signal() {
    extern "C" fn only_interrupt(_: c_int) {}
    // SAFETY: the handler does nothing, and the set is valid.
    unsafe {
        signal(WAKE_SIGNAL, only_interrupt);
        c::pthread_sigmask(SIG_UNBLOCK, &SignalSet::only(WAKE_SIGNAL), ptr::null_mut());
    }
}
