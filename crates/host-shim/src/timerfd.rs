//! A timerfd is imitated by a pipe, since the testbed can open that through /proc and write the
//! count of expiries to it. Its inode names the timer, and its permission bits hold the clock.

use core::ffi::CStr;
use core::fmt::{self, Write};
use core::sync::atomic::Ordering::SeqCst;

use crate::attach::shared;
use crate::c::{self, EINVAL, O_CLOEXEC, O_NONBLOCK, O_RDWR, Schedule, c_char, c_int, c_uint};
use crate::layout::TimerKind;
use crate::{clocks, timers};

/// A FIFO that its owner may read, write and execute. A real pipe lacks the last.
const MARK: u16 = 0o010700;
const CLOCK_BITS: u16 = 0o77;

/// The fields of `statx` that are needed.
#[repr(C)]
#[derive(Default)]
struct Status {
    _start: [u16; 14],
    mode: u16,
    inode: u64,
    _rest: [u64; 27],
}

unsafe extern "C" {
    fn fchmod(fd: c_int, mode: c_uint) -> c_int;
    fn ioctl(fd: c_int, request: usize, ...) -> c_int;
    fn pipe2(ends: &mut [c_int; 2], flags: c_int) -> c_int;
    fn statx(
        fd: c_int,
        path: *const c_char,
        flags: c_int,
        mask: c_uint,
        status: &mut Status,
    ) -> c_int;
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn timerfd_create(clock: c_int, flags: c_int) -> c_int {
    let mut ends = [0; 2];
    if clocks::origin(clock).is_none() || flags & !(O_CLOEXEC | O_NONBLOCK) != 0 {
        return c::fail(EINVAL);
    } else if pipe2(&mut ends, O_CLOEXEC) != 0 {
        return -1;
    }
    fchmod(ends[0], c_uint::from(MARK) | clock as c_uint);
    // One descriptor that is both ends, so that it never reports a hang-up.
    let mut path = Path::default();
    let _ = write!(path, "/proc/self/fd/{}", ends[0]);
    let fd =
        c::open(CStr::from_bytes_until_nul(&path.bytes).unwrap_or(c"").as_ptr(), O_RDWR | flags);
    c::close(ends[0]);
    c::close(ends[1]);
    fd
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn timerfd_settime(
    fd: c_int,
    flags: c_int,
    new: *const Schedule<1>,
    old: *mut Schedule<1>,
) -> c_int {
    const FIONREAD: usize = 0x541b;
    let Some(pipe) = imitation(fd) else { return next!(timerfd_settime(fd, flags, new, old)) };
    let clock = c_int::from(pipe.mode & CLOCK_BITS);
    let row = row_of(&pipe).or_else(|| timers::create(TimerKind::Pipe, clock));
    if let Some(row) = row {
        row.owner.store(c::getpid(), SeqCst);
        row.data.target.store(fd, SeqCst);
        row.data.value.store(pipe.inode, SeqCst);
    }
    // Setting a timer discards its unread expiries.
    let (mut unread, mut count): (c_int, u64) = (0, 0);
    if ioctl(fd, FIONREAD, &raw mut unread) == 0 && unread > 0 {
        next!(read(fd, &raw mut count, size_of::<u64>()) -> isize);
    }
    timers::set(row, flags, new, old)
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn timerfd_gettime(fd: c_int, schedule: *mut Schedule<1>) -> c_int {
    match imitation(fd) {
        Some(pipe) => timers::get(row_of(&pipe), schedule),
        None => next!(timerfd_gettime(fd, schedule)),
    }
}

fn imitation(fd: c_int) -> Option<Status> {
    const AT_EMPTY_PATH: c_int = 0x1000;
    const STATX_BASIC_STATS: c_uint = 0x7ff;
    let mut status = Status::default();
    // SAFETY: `Status` has the size of `statx`, and the path is a C string.
    let found = unsafe { statx(fd, c"".as_ptr(), AT_EMPTY_PATH, STATX_BASIC_STATS, &mut status) };
    (found == 0 && status.mode & !CLOCK_BITS == MARK).then_some(status)
}

fn row_of(pipe: &Status) -> Option<timers::TimerRow> {
    let mut pipes = shared().timers.taken().filter(|row| row.data.kind() == TimerKind::Pipe);
    pipes.find(|row| row.data.value.load(SeqCst) == pipe.inode)
}

#[derive(Default)]
struct Path {
    bytes: [u8; 32],
    length: usize,
}

impl Write for Path {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for (slot, byte) in self.bytes.iter_mut().skip(self.length).zip(text.bytes()) {
            *slot = byte;
        }
        self.length += text.len();
        Ok(())
    }
}
