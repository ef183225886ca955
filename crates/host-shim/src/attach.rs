//! Finding the shared memory, and starting a new program on it.

use core::ffi::CStr;
use core::ptr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Acquire, Release, SeqCst};

use crate::c::{self, O_CLOEXEC, O_RDWR, Opaque, c_char, c_int};
use crate::layout::{self, Gap, Shared, TimerKind};
use crate::wait::{self, COSTLY};

unsafe extern "C" {
    fn dladdr(address: *const (), info: &mut [*const c_char; 4]) -> c_int;
    fn lseek(fd: c_int, offset: i64, whence: c_int) -> i64;
    fn mmap(at: Opaque, size: usize, access: c_int, flags: c_int, fd: c_int, offset: i64)
    -> Opaque;
}

/// Mapped on first use, since other libraries' constructors may run before ours.
pub(crate) fn shared() -> &'static Shared {
    static SHARED: AtomicPtr<Shared> = AtomicPtr::new(ptr::null_mut());
    if SHARED.load(Acquire).is_null() {
        SHARED.store(map(), Release);
    }
    // SAFETY: the mapping is never removed, and holds only atomics.
    unsafe { &*SHARED.load(Acquire) }
}

pub(crate) fn report(gap: Gap) {
    shared().gaps.fetch_or(gap as u32, SeqCst);
}

/// The path by which this library was loaded.
pub(crate) fn own_path() -> &'static CStr {
    let mut info = [c"".as_ptr(); 4];
    // SAFETY: `Dl_info` is four pointers. The first is the path, which lives as long as the library.
    unsafe {
        dladdr(own_path as *const (), &mut info);
        CStr::from_ptr(info[0])
    }
}

#[cold]
fn map() -> *mut Shared {
    const SEEK_END: c_int = 2;
    const READ_WRITE: c_int = 3;
    const MAP_SHARED: c_int = 1;
    // SAFETY: maps a new region, from a descriptor that only this function uses.
    let mapping = unsafe {
        let fd = c::open(own_path().as_ptr(), O_RDWR | O_CLOEXEC);
        let offset = lseek(fd, -(layout::SIZE as i64), SEEK_END);
        let mapping = mmap(ptr::null_mut(), layout::SIZE, READ_WRITE, MAP_SHARED, fd, offset);
        c::close(fd);
        mapping
    };
    if mapping as isize == -1 {
        // The testbed has gone, and the device is about to be killed.
        c::abort();
    }
    mapping.cast()
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = start;

/// Drops what `exec` destroys: the old program's wait and its POSIX timers.
extern "C" fn start() {
    let (shared, pid) = (shared(), c::getpid());
    shared.waits.taken().filter(|row| row.owner() == pid).for_each(|row| row.release());
    for row in shared.timers.taken().filter(|row| row.owner() == pid) {
        if !matches!(row.data.kind(), TimerKind::Alarm | TimerKind::Pipe) {
            row.release();
        }
    }
    wait::spin(COSTLY);
}
