//! Waiting for other threads until a moment on some clock.

use core::ptr;

use crate::c::{CLOCK_MONOTONIC, CLOCK_REALTIME, Opaque, Timespec, c_int, c_uint};
use crate::{clocks, wait};

/// Before glibc 2.36, a look-up with no version finds the condition variables of 2002.
const CONDITION_VERSION: Option<&str> =
    if cfg!(target_arch = "x86_64") { Some("GLIBC_2.3.2\0") } else { None };

/// As much of a `pthread_cond_t` as both architectures have.
type Condition = [u64; 6];

unsafe extern "C" {
    fn pthread_cond_init(condition: &mut Condition, attributes: &u64) -> c_int;
    fn pthread_condattr_init(attributes: &mut u64) -> c_int;
    fn pthread_condattr_setclock(attributes: &mut u64, clock: c_int) -> c_int;
}

/// Makes `call` with `moment` replaced, unless it is malformed, which the call then reports.
unsafe fn timed<R: From<i8> + PartialEq>(
    clock: c_int,
    moment: *const Timespec,
    call: impl Fn(*const Timespec) -> R,
) -> R {
    match moment.as_ref().and_then(|moment| clocks::deadline(clock, moment)) {
        Some(deadline) => wait::interruptible(deadline, |timeout| call(timeout.0)),
        None => call(moment),
    }
}

/// Defines functions whose last argument is a moment, on the clock that is named after `on`.
macro_rules! timed_calls {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty, on $clock:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type,)* moment: *const Timespec) -> $result {
            timed($clock, moment, |timeout| next!($name($($argument,)* timeout) -> $result))
        }
    )*};
}

timed_calls! {
    pthread_cond_clockwait(condition: Opaque, mutex: Opaque, clock: c_int) -> c_int, on clock;
    pthread_mutex_timedlock(mutex: Opaque) -> c_int, on CLOCK_REALTIME;
    pthread_mutex_clocklock(mutex: Opaque, clock: c_int) -> c_int, on clock;
    pthread_rwlock_timedrdlock(lock: Opaque) -> c_int, on CLOCK_REALTIME;
    pthread_rwlock_timedwrlock(lock: Opaque) -> c_int, on CLOCK_REALTIME;
    pthread_rwlock_clockrdlock(lock: Opaque, clock: c_int) -> c_int, on clock;
    pthread_rwlock_clockwrlock(lock: Opaque, clock: c_int) -> c_int, on clock;
    pthread_timedjoin_np(thread: usize, result: Opaque) -> c_int, on CLOCK_REALTIME;
    pthread_clockjoin_np(thread: usize, result: Opaque, clock: c_int) -> c_int, on clock;
    sem_timedwait(semaphore: Opaque) -> c_int, on CLOCK_REALTIME;
    sem_clockwait(semaphore: Opaque, clock: c_int) -> c_int, on clock;
    cnd_timedwait(condition: Opaque, mutex: Opaque) -> c_int, on CLOCK_REALTIME;
    mtx_timedlock(mutex: Opaque) -> c_int, on CLOCK_REALTIME;
    mq_timedsend(queue: c_int, message: Opaque, size: usize, rank: c_uint) -> c_int, on CLOCK_REALTIME;
    mq_timedreceive(queue: c_int, message: Opaque, size: usize, rank: Opaque) -> isize, on CLOCK_REALTIME;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_cond_timedwait(
    condition: *mut Condition,
    mutex: Opaque,
    moment: *const Timespec,
) -> c_int {
    timed(
        clock_of(condition),
        moment,
        |timeout| next!(pthread_cond_timedwait @ CONDITION_VERSION(condition, mutex, timeout)),
    )
}

/// glibc keeps the clock in one bit, whose place differs between releases. A fresh monotonic
/// condition has no other bit set, so it serves as the mask.
unsafe fn clock_of(condition: *const Condition) -> c_int {
    let (mut attributes, mut mask) = (0, Condition::default());
    pthread_condattr_init(&mut attributes);
    pthread_condattr_setclock(&mut attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&mut mask, &attributes);
    let monotonic =
        ptr::read_volatile(condition).iter().zip(mask).any(|(word, bit)| word & bit != 0);
    if monotonic { CLOCK_MONOTONIC } else { CLOCK_REALTIME }
}
