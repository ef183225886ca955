//! Reading and setting clocks. Those that count CPU time stay real.

use core::sync::atomic::Ordering::SeqCst;

use crate::attach::shared;
use crate::c::{self, CLOCK_REALTIME, EINVAL, Opaque, SECOND, Timespec, Timeval, c_int, c_long};
use crate::wait::{self, CHEAP};

/// What a clock showed at boot, if it is one that follows device time.
pub(crate) fn origin(clock: c_int) -> Option<i64> {
    match clock {
        // REALTIME, with its COARSE and ALARM forms, and TAI.
        0 | 5 | 8 | 11 => Some(shared().calendar.load(SeqCst)),
        // MONOTONIC, with its RAW and COARSE forms; BOOTTIME, with its ALARM form.
        // Programs take a time of zero for none, so these start from a second.
        1 | 4 | 6 | 7 | 9 => Some(SECOND as i64),
        _ => None,
    }
}

/// The uptime at which `clock` shows `moment`.
pub(crate) fn deadline(clock: c_int, moment: &Timespec) -> Option<u64> {
    Some(moment.nanos()?.saturating_add_signed(origin(clock)?.saturating_neg()))
}

fn read(origin: i64) -> u64 {
    wait::spin(CHEAP);
    wait::now().saturating_add_signed(origin)
}

fn calendar() -> u64 {
    read(shared().calendar.load(SeqCst))
}

/// A device that sets its clock sets only its own, even as root.
fn set_calendar(nanos: Option<u64>) -> c_int {
    let Some(nanos) = nanos.and_then(|it| i64::try_from(it).ok()) else { return c::fail(EINVAL) };
    shared().calendar.store(nanos.saturating_sub_unsigned(wait::now()), SeqCst);
    0
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn clock_gettime(clock: c_int, time: *mut Timespec) -> c_int {
    let Some(origin) = origin(clock).filter(|_| !time.is_null()) else {
        return next!(clock_gettime(clock, time));
    };
    *time = Timespec::from_nanos(read(origin));
    0
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn gettimeofday(time: *mut Timeval, zone: *mut [c_int; 2]) -> c_int {
    if let Some(time) = time.as_mut() {
        *time = Timeval::from_nanos(calendar());
    }
    if let Some(zone) = zone.as_mut() {
        *zone = [0; 2];
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn time(copy: *mut i64) -> i64 {
    let seconds = (calendar() / SECOND) as i64;
    if let Some(copy) = copy.as_mut() {
        *copy = seconds;
    }
    seconds
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timespec_get(time: *mut Timespec, base: c_int) -> c_int {
    const TIME_UTC: c_int = 1;
    if base == TIME_UTC && clock_gettime(CLOCK_REALTIME, time) == 0 { base } else { 0 }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn times(usage: Opaque) -> c_long {
    const TICKS_PER_SECOND: u64 = 100;
    next!(times(usage) -> c_long);
    (read(0) / (SECOND / TICKS_PER_SECOND)) as c_long
}

/// The uptime is the structure's first field.
#[unsafe(no_mangle)]
unsafe extern "C" fn sysinfo(info: *mut c_long) -> c_int {
    let status = next!(sysinfo(info));
    if status == 0 {
        *info = (read(0) / SECOND) as c_long;
    }
    status
}

#[unsafe(no_mangle)]
extern "C" fn clock_settime(clock: c_int, time: Option<&Timespec>) -> c_int {
    set_calendar(time.filter(|_| clock == CLOCK_REALTIME).and_then(Timespec::nanos))
}

#[unsafe(no_mangle)]
extern "C" fn settimeofday(time: Option<&Timeval>, _zone: Opaque) -> c_int {
    time.map_or(0, |time| set_calendar(time.nanos()))
}
