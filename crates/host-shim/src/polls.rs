//! Waiting for descriptors and signals.

use core::ptr;

use crate::c::{Opaque, SECOND, SignalSet, Timespec, Timeval, c_int};
use crate::layout::WAKE_SIGNAL;
use crate::wait::{self, interruptible};

const POLLFD_SIZE: usize = 8;

unsafe extern "C" {
    safe fn __chk_fail() -> !;
}

/// A negative timeout is none.
fn from_millis(millis: c_int) -> Option<Timespec> {
    u64::try_from(millis).ok().map(|millis| Timespec::from_nanos(millis * 1_000_000))
}

/// Makes a call that takes a span and a set of signals, keeping the wake signal out of that set.
fn with_span(
    span: Option<&Timespec>,
    signals: Option<&SignalSet>,
    call: impl Fn(*const Timespec, Option<&SignalSet>) -> c_int,
) -> c_int {
    let Some(nanos) = span.and_then(Timespec::nanos) else {
        return call(span.map_or(ptr::null(), ptr::from_ref), signals);
    };
    let signals = signals.map(|set| set.without(WAKE_SIGNAL));
    interruptible(wait::after(nanos), |timeout| call(timeout.0, signals.as_ref()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ppoll(
    fds: Opaque,
    count: usize,
    span: Option<&Timespec>,
    mask: Option<&SignalSet>,
) -> c_int {
    with_span(span, mask, |timeout, mask| next!(ppoll(fds, count, timeout, mask)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn poll(fds: Opaque, count: usize, millis: c_int) -> c_int {
    ppoll(fds, count, from_millis(millis).as_ref(), None)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ppoll_chk(
    fds: Opaque,
    count: usize,
    span: Option<&Timespec>,
    mask: Option<&SignalSet>,
    size: usize,
) -> c_int {
    if size / POLLFD_SIZE < count { __chk_fail() } else { ppoll(fds, count, span, mask) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __poll_chk(fds: Opaque, count: usize, millis: c_int, size: usize) -> c_int {
    __ppoll_chk(fds, count, from_millis(millis).as_ref(), None, size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pselect(
    count: c_int,
    read: Opaque,
    write: Opaque,
    except: Opaque,
    span: Option<&Timespec>,
    mask: Option<&SignalSet>,
) -> c_int {
    with_span(span, mask, |timeout, mask| next!(pselect(count, read, write, except, timeout, mask)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn select(
    count: c_int,
    read: Opaque,
    write: Opaque,
    except: Opaque,
    span: *mut Timeval,
) -> c_int {
    // Alone among these calls, it takes a second or more as microseconds, and reports what is left.
    let nanos = span.as_ref().and_then(|span| {
        let seconds = u64::try_from(span.seconds).ok()?.saturating_mul(SECOND);
        Some(seconds.saturating_add(u64::try_from(span.fraction).ok()?.saturating_mul(1000)))
    });
    let Some(nanos) = nanos else { return next!(select(count, read, write, except, span)) };
    let deadline = wait::after(nanos);
    let ready = pselect(count, read, write, except, Some(&Timespec::from_nanos(nanos)), None);
    *span = Timeval::from_nanos(deadline.saturating_sub(wait::now()));
    ready
}

#[unsafe(no_mangle)]
unsafe extern "C" fn epoll_pwait2(
    epoll: c_int,
    events: Opaque,
    count: c_int,
    span: Option<&Timespec>,
    mask: Option<&SignalSet>,
) -> c_int {
    with_span(span, mask, |timeout, mask| {
        let millis = if timeout.is_null() { -1 } else { wait::Timeout(timeout).millis() };
        next!(epoll_pwait(epoll, events, count, millis, mask))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn epoll_pwait(
    epoll: c_int,
    events: Opaque,
    count: c_int,
    millis: c_int,
    mask: Option<&SignalSet>,
) -> c_int {
    epoll_pwait2(epoll, events, count, from_millis(millis).as_ref(), mask)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn epoll_wait(
    epoll: c_int,
    events: Opaque,
    count: c_int,
    millis: c_int,
) -> c_int {
    epoll_pwait(epoll, events, count, millis, None)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigtimedwait(
    awaited: Option<&SignalSet>,
    info: Opaque,
    span: Option<&Timespec>,
) -> c_int {
    with_span(span, awaited, |timeout, awaited| next!(sigtimedwait(awaited, info, timeout)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signalfd(fd: c_int, signals: &SignalSet, flags: c_int) -> c_int {
    next!(signalfd(fd, &signals.without(WAKE_SIGNAL), flags))
}
