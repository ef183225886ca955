//! The parts of glibc's interface that the shim uses, for x86_64 and aarch64.

pub(crate) use core::ffi::{c_char, c_int, c_long, c_uint, c_void};
use core::ptr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU32};

/// A pointer that the shim only hands on.
pub(crate) type Opaque = *mut c_void;

/// Calls the function of this name that the shim hides. It returns `c_int` unless a type is given.
macro_rules! next {
    (@infer $argument:expr) => { _ };
    ($name:ident $(@ $version:ident)? ($($argument:expr),*)) => {
        next!($name $(@ $version)? ($($argument),*) -> core::ffi::c_int)
    };
    ($name:ident $(@ $version:ident)? ($($argument:expr),*) -> $result:ty) => {{
        static NEXT: $crate::c::Symbol = $crate::c::Symbol::new();
        let address = NEXT.address(concat!(stringify!($name), "\0"), None$(.or($version))?);
        #[allow(clippy::missing_transmute_annotations, reason = "the arguments give the types")]
        let function: unsafe extern "C" fn($(next!(@infer $argument)),*) -> $result =
            core::mem::transmute(address);
        function($($argument),*)
    }};
}

pub(crate) struct Symbol(AtomicPtr<c_void>);

impl Symbol {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// `name` and `version` end with a NUL.
    pub(crate) unsafe fn address(&self, name: &str, version: Option<&str>) -> Opaque {
        const RTLD_NEXT: Opaque = -1isize as Opaque;
        if self.0.load(Relaxed).is_null() {
            let name = name.as_ptr().cast();
            let address = match version {
                Some(version) => dlvsym(RTLD_NEXT, name, version.as_ptr().cast()),
                None => dlsym(RTLD_NEXT, name),
            };
            self.0.store(address, Relaxed);
        }
        self.0.load(Relaxed)
    }
}

pub(crate) const EINTR: c_int = 4;
pub(crate) const EAGAIN: c_int = 11;
pub(crate) const EFAULT: c_int = 14;
pub(crate) const EINVAL: c_int = 22;
pub(crate) const EINPROGRESS: c_int = 115;

pub(crate) const O_RDWR: c_int = 2;
pub(crate) const O_NONBLOCK: c_int = 0o4000;
pub(crate) const O_CLOEXEC: c_int = 0o2000000;

pub(crate) const CLOCK_REALTIME: c_int = 0;
pub(crate) const CLOCK_MONOTONIC: c_int = 1;
pub(crate) const TIMER_ABSTIME: c_int = 1;

pub(crate) const SIG_BLOCK: c_int = 0;
pub(crate) const SIG_UNBLOCK: c_int = 1;

pub(crate) const FUTEX_WAIT: c_long = 0;
pub(crate) const FUTEX_WAKE: c_long = 1;

/// System call numbers.
pub(crate) mod sys {
    use super::c_long;

    const fn number(x86_64: c_long, aarch64: c_long) -> c_long {
        if cfg!(target_arch = "x86_64") { x86_64 } else { aarch64 }
    }

    pub(crate) const CLOCK_GETTIME: c_long = number(228, 113);
    pub(crate) const CLOCK_NANOSLEEP: c_long = number(230, 115);
    pub(crate) const EPOLL_PWAIT: c_long = number(281, 22);
    pub(crate) const FUTEX: c_long = number(202, 98);
    pub(crate) const GETTID: c_long = number(186, 178);
    pub(crate) const GETTIMEOFDAY: c_long = number(96, 169);
    pub(crate) const NANOSLEEP: c_long = number(35, 101);
    pub(crate) const TIMERFD_CREATE: c_long = number(283, 85);
    pub(crate) const TIMERFD_GETTIME: c_long = number(287, 87);
    pub(crate) const TIMERFD_SETTIME: c_long = number(286, 86);
}

pub(crate) const SECOND: u64 = 1_000_000_000;

/// `timespec` or `timeval`: seconds, and a fraction in units of `UNIT` nanoseconds.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Time<const UNIT: u64> {
    pub(crate) seconds: i64,
    pub(crate) fraction: i64,
}

pub(crate) type Timespec = Time<1>;
pub(crate) type Timeval = Time<1000>;

impl<const UNIT: u64> Time<UNIT> {
    pub(crate) fn from_nanos(nanos: u64) -> Self {
        Self { seconds: (nanos / SECOND) as i64, fraction: (nanos % SECOND / UNIT) as i64 }
    }

    /// `None` if it is negative or malformed.
    pub(crate) fn nanos(&self) -> Option<u64> {
        let fraction = u64::try_from(self.fraction).ok().filter(|&it| it < SECOND / UNIT)?;
        Some(
            u64::try_from(self.seconds)
                .ok()?
                .saturating_mul(SECOND)
                .saturating_add(fraction * UNIT),
        )
    }
}

/// `itimerspec` or `itimerval`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Schedule<const UNIT: u64> {
    pub(crate) interval: Time<UNIT>,
    pub(crate) value: Time<UNIT>,
}

#[repr(C)]
pub(crate) struct SignalSet([u64; 16]);

impl SignalSet {
    pub(crate) const ALL: Self = Self([u64::MAX; 16]);

    pub(crate) const fn only(signal: c_int) -> Self {
        Self::first_word(1 << (signal - 1))
    }

    pub(crate) const fn without(&self, signal: c_int) -> Self {
        Self::first_word(self.0[0] & !(1 << (signal - 1)))
    }

    /// Linux has 64 signals, and the rest of the set is padding.
    const fn first_word(word: u64) -> Self {
        let mut words = [0; 16];
        words[0] = word;
        Self(words)
    }
}

#[link(name = "c")]
#[link(name = "dl")]
#[link(name = "pthread")]
unsafe extern "C" {
    safe fn __errno_location() -> *mut c_int;
    pub(crate) safe fn abort() -> !;
    pub(crate) safe fn getpid() -> c_int;
    pub(crate) fn close(fd: c_int) -> c_int;
    fn dlsym(handle: Opaque, name: *const c_char) -> Opaque;
    fn dlvsym(handle: Opaque, name: *const c_char, version: *const c_char) -> Opaque;
    pub(crate) fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    pub(crate) fn pthread_sigmask(how: c_int, set: &SignalSet, old: *mut SignalSet) -> c_int;
}

pub(crate) fn errno() -> c_int {
    // SAFETY: glibc gives each thread a valid location.
    unsafe { *__errno_location() }
}

pub(crate) fn set_errno(error: c_int) {
    // SAFETY: as above.
    unsafe { *__errno_location() = error }
}

pub(crate) fn fail(error: c_int) -> c_int {
    set_errno(error);
    -1
}

pub(crate) unsafe fn real_syscall(number: c_long, [a, b, c, d, e, f]: [c_long; 6]) -> c_long {
    next!(syscall(number, a, b, c, d, e, f) -> c_long)
}

pub(crate) fn gettid() -> c_int {
    // SAFETY: it takes no arguments.
    unsafe { real_syscall(sys::GETTID, [0; 6]) as c_int }
}

/// [`FUTEX_WAIT`] with no timeout, or [`FUTEX_WAKE`], across processes.
pub(crate) fn futex(word: &AtomicU32, operation: c_long, value: u32) {
    // SAFETY: the word is alive, and neither operation takes another pointer.
    unsafe {
        real_syscall(sys::FUTEX, [word.as_ptr() as c_long, operation, value.into(), 0, 0, 0])
    };
}
