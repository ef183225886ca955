//! `alarm`, `setitimer` and POSIX timers. The shim only keeps their rows; the testbed fires them.

use core::sync::atomic::Ordering::SeqCst;
use core::{mem, ptr};

use crate::attach::{report, shared};
use crate::c::{
    self, CLOCK_MONOTONIC, EAGAIN, EFAULT, EINVAL, FUTEX_WAIT, FUTEX_WAKE, Opaque, SECOND,
};
use crate::c::{SIG_BLOCK, Schedule, SignalSet, TIMER_ABSTIME, Time, Timespec, c_int, c_uint};
use crate::layout::{Gap, Row, Timer, TimerKind};
use crate::{clocks, wait};

const ITIMER_REAL: c_int = 0;
const SIGALRM: c_int = 14;
const SIGEV_SIGNAL: c_int = 0;
const SIGEV_NONE: c_int = 1;
const SIGEV_THREAD: c_int = 2;
const SIGEV_THREAD_ID: c_int = 4;

/// Before glibc 2.36, a look-up with no version finds an older `timer_t`.
const TIMER_VERSION: Option<&str> =
    if cfg!(target_arch = "x86_64") { Some("GLIBC_2.3.3\0") } else { None };

pub(crate) type TimerRow = &'static Row<Timer>;

/// The start of `sigevent`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Notification {
    value: u64,
    signal: c_int,
    method: c_int,
    /// A function, or in its low half a thread.
    receiver: u64,
}

unsafe extern "C" {
    fn pthread_create(
        id: &mut usize,
        attributes: Opaque,
        run: extern "C" fn(TimerRow) -> Opaque,
        row: TimerRow,
    ) -> c_int;
    fn pthread_detach(id: usize) -> c_int;
}

pub(crate) fn create(kind: TimerKind, clock: c_int) -> Option<TimerRow> {
    let Some(row) = shared().timers.claim(c::getpid()) else {
        report(Gap::TableFull);
        return None;
    };
    row.data.kind.store(kind as u32, SeqCst);
    row.data.clock.store(clock, SeqCst);
    row.data.interval.store(0, SeqCst);
    row.data.expiries.store(0, SeqCst);
    Some(row)
}

/// Reports the time left, unless `schedule` is null.
pub(crate) unsafe fn get<const UNIT: u64>(
    row: Option<TimerRow>,
    schedule: *mut Schedule<UNIT>,
) -> c_int {
    if let Some(schedule) = schedule.as_mut() {
        let deadline = row.and_then(Row::deadline);
        let left = deadline.map_or(0, |deadline| deadline.saturating_sub(wait::now()).max(UNIT));
        let interval = row.map_or(0, |row| row.data.interval.load(SeqCst));
        *schedule =
            Schedule { interval: Time::from_nanos(interval), value: Time::from_nanos(left) };
    }
    0
}

pub(crate) unsafe fn set<const UNIT: u64>(
    row: Option<TimerRow>,
    flags: c_int,
    new: *const Schedule<UNIT>,
    old: *mut Schedule<UNIT>,
) -> c_int {
    let Some(row) = row else { return c::fail(EAGAIN) };
    let Some(new) = new.as_ref().copied() else { return c::fail(EFAULT) };
    let (Some(value), Some(interval)) = (new.value.nanos(), new.interval.nanos()) else {
        return c::fail(EINVAL);
    };
    get(Some(row), old);
    let deadline = match flags & TIMER_ABSTIME {
        0 => Some(wait::after(value)),
        _ => clocks::deadline(row.data.clock.load(SeqCst), &Timespec::from_nanos(value)),
    };
    row.data.interval.store(interval, SeqCst);
    row.deadline.store(deadline.filter(|_| value != 0).map_or(0, |it| it.max(1)), SeqCst);
    // A loop that arms timers in the past would otherwise hold time still.
    wait::spin(wait::CHEAP);
    0
}

fn own_alarm() -> Option<TimerRow> {
    let pid = c::getpid();
    shared().timers.taken().find(|row| row.owner() == pid && row.data.kind() == TimerKind::Alarm)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn setitimer(
    which: c_int,
    new: *const Schedule<1000>,
    old: *mut Schedule<1000>,
) -> c_int {
    if which != ITIMER_REAL {
        return next!(setitimer(which, new, old));
    }
    set(own_alarm().or_else(|| create(TimerKind::Alarm, CLOCK_MONOTONIC)), 0, new, old)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn getitimer(which: c_int, schedule: *mut Schedule<1000>) -> c_int {
    if which == ITIMER_REAL {
        get(own_alarm(), schedule)
    } else {
        next!(getitimer(which, schedule))
    }
}

/// Returns the nanoseconds that the previous alarm had left.
fn replace_alarm(value: u64, interval: u64) -> u64 {
    let new = Schedule { interval: Time::from_nanos(interval), value: Time::from_nanos(value) };
    let mut old = Schedule::default();
    // SAFETY: both schedules are valid.
    unsafe { setitimer(ITIMER_REAL, &new, &mut old) };
    old.value.nanos().unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn alarm(seconds: c_uint) -> c_uint {
    replace_alarm(u64::from(seconds) * SECOND, 0).div_ceil(SECOND) as c_uint
}

#[unsafe(no_mangle)]
extern "C" fn ualarm(micros: c_uint, interval: c_uint) -> c_uint {
    (replace_alarm(u64::from(micros) * 1000, u64::from(interval) * 1000) / 1000) as c_uint
}

/// Our `timer_t` is the address of a row. Any other is glibc's, for a CPU clock.
fn row_of(timer: Opaque) -> Option<TimerRow> {
    shared().timers.taken().find(|&row| ptr::eq(row, timer.cast()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_create(
    clock: c_int,
    event: *const Notification,
    timer: *mut Opaque,
) -> c_int {
    if clocks::origin(clock).is_none() {
        return next!(timer_create @ TIMER_VERSION(clock, event, timer));
    }
    let default = Notification { value: 0, signal: SIGALRM, method: SIGEV_SIGNAL, receiver: 0 };
    let event = event.as_ref().copied().unwrap_or(default);
    let (kind, thread) = match event.method {
        SIGEV_SIGNAL => (TimerKind::Signal, 0),
        SIGEV_THREAD_ID => (TimerKind::Signal, event.receiver as c_int),
        SIGEV_THREAD => (TimerKind::Callback, 0),
        SIGEV_NONE => (TimerKind::Silent, 0),
        _ => return c::fail(EINVAL),
    };
    let Some(row) = create(kind, clock) else { return c::fail(EAGAIN) };
    row.data.signal.store(event.signal, SeqCst);
    row.data.target.store(thread, SeqCst);
    row.data.value.store(event.value, SeqCst);
    row.data.callback.store(event.receiver, SeqCst);
    if kind == TimerKind::Callback {
        let mut id = 0;
        if pthread_create(&mut id, ptr::null_mut(), run_callbacks, row) != 0 {
            row.release();
            return c::fail(EAGAIN);
        }
        pthread_detach(id);
    }
    *timer = ptr::from_ref(row).cast_mut().cast();
    0
}

/// The thread of one `SIGEV_THREAD` timer. It frees the row once the timer is deleted.
extern "C" fn run_callbacks(row: TimerRow) -> Opaque {
    // SAFETY: the set is valid, and the program passed this function to `timer_create`.
    let callback = unsafe {
        c::pthread_sigmask(SIG_BLOCK, &SignalSet::ALL, ptr::null_mut());
        mem::transmute::<u64, extern "C" fn(u64)>(row.data.callback.load(SeqCst))
    };
    loop {
        let expired = row.data.expiries.swap(0, SeqCst) != 0;
        if row.data.kind() != TimerKind::Callback {
            row.release();
            return ptr::null_mut();
        } else if expired {
            callback(row.data.value.load(SeqCst));
        } else {
            c::futex(&row.data.expiries, FUTEX_WAIT, 0);
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_delete(timer: Opaque) -> c_int {
    let Some(row) = row_of(timer) else { return next!(timer_delete @ TIMER_VERSION(timer)) };
    if row.data.kind.swap(TimerKind::Silent as u32, SeqCst) == TimerKind::Callback as u32 {
        row.data.expiries.store(1, SeqCst);
        c::futex(&row.data.expiries, FUTEX_WAKE, 1);
    } else {
        row.release();
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_settime(
    timer: Opaque,
    flags: c_int,
    new: *const Schedule<1>,
    old: *mut Schedule<1>,
) -> c_int {
    match row_of(timer) {
        None => next!(timer_settime @ TIMER_VERSION(timer, flags, new, old)),
        row => set(row, flags, new, old),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_gettime(timer: Opaque, schedule: *mut Schedule<1>) -> c_int {
    match row_of(timer) {
        None => next!(timer_gettime @ TIMER_VERSION(timer, schedule)),
        row => get(row, schedule),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_getoverrun(timer: Opaque) -> c_int {
    if row_of(timer).is_some() { 0 } else { next!(timer_getoverrun @ TIMER_VERSION(timer)) }
}
