//! Ending the waits and firing the timers that the shim has posted. Times are nanoseconds of uptime.

use std::ffi::c_int;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;

use rustix::thread::futex;

use crate::census::Census;
use crate::layout::{Row, Shared, TIMER_SLACK, Timer, TimerKind, WAKE_SIGNAL, Wait};
use crate::tasks;

/// `siginfo_t`, as a timer fills it.
#[repr(C)]
#[derive(Default)]
struct TimerSignal {
    signal: c_int,
    errno: c_int,
    code: c_int,
    _id_and_overrun: [c_int; 3],
    value: u64,
    _rest: [u64; 12],
}

/// The waits that have not been ended. A thread can stay in one that has, to take back its mutex.
pub(crate) fn waits(shared: &Shared) -> impl Iterator<Item = (&Row<Wait>, u64)> {
    let pending = shared.waits.taken().filter(|row| row.data.timeout[0].load(SeqCst) != 0);
    pending.filter_map(|row| Some((row, row.deadline()?)))
}

/// Whether the thread is still in a wait that has no time left.
pub(crate) fn has_expired(shared: &Shared, thread: i32) -> bool {
    let row = shared.waits.taken().find(|row| row.owner() == thread && row.deadline().is_some());
    row.is_some_and(|row| row.data.timeout[0].load(SeqCst) == 0)
}

pub(crate) fn next(shared: &Shared) -> Option<u64> {
    let timers = shared.timers.taken().filter_map(Row::deadline);
    waits(shared).map(|(_, deadline)| deadline).chain(timers).min()
}

/// Frees the rows of threads and processes that have ended.
pub(crate) fn sweep(shared: &Shared, census: &Census) {
    let has_ended = |id| census.thread(id).is_none() && !Path::new(&format!("/proc/{id}")).exists();
    shared.waits.taken().filter(|row| has_ended(row.owner())).for_each(Row::release);
    // A timerfd may have been inherited.
    let own = shared.timers.taken().filter(|row| row.data.kind() != TimerKind::Pipe);
    own.filter(|row| has_ended(row.owner())).for_each(Row::release);
}

/// Fires one timer or ends one wait, if any is due. Taking them singly, oldest thread first, keeps
/// threads that are due in the same instant from racing.
pub(crate) fn fire_one(shared: &Shared, census: &Census) -> bool {
    let now = shared.now.load(SeqCst);
    let timers = shared.timers.taken().filter_map(|row| Some((row, row.deadline()?)));
    let timers = timers.filter(|&(row, deadline)| deadline <= now && is_reachable(row, census));
    if let Some((row, deadline)) = timers.min_by_key(|&(_, deadline)| deadline) {
        notify(row, rearm(row, deadline, now), census);
        return true;
    }
    let due = waits(shared).filter(|&(_, deadline)| deadline <= now);
    let due = due.filter_map(|(row, deadline)| Some((row, deadline, census.thread(row.owner())?)));
    let Some((row, _, thread)) = due.min_by_key(|&(row, deadline, _)| (deadline, row.owner()))
    else {
        return false;
    };
    row.data.timeout[0].store(0, SeqCst);
    let (process, id) = (thread.process.as_raw_pid(), thread.id.as_raw_pid());
    // SAFETY: it takes no pointers.
    unsafe { libc::syscall(libc::SYS_tgkill, process, id, WAKE_SIGNAL) };
    true
}

fn is_reachable(row: &Row<Timer>, census: &Census) -> bool {
    row.data.kind() == TimerKind::Pipe || census.thread(row.owner()).is_some()
}

/// Returns how many times the timer has expired.
fn rearm(row: &Row<Timer>, deadline: u64, now: u64) -> u64 {
    let interval = row.data.interval.load(SeqCst);
    if interval == 0 {
        row.deadline.store(0, SeqCst);
        return 1;
    }
    let interval = interval.max(TIMER_SLACK);
    let expiries = (now - deadline) / interval + 1;
    row.deadline.store(deadline.saturating_add(expiries.saturating_mul(interval)), SeqCst);
    expiries
}

fn notify(row: &Row<Timer>, expiries: u64, census: &Census) {
    let timer = &row.data;
    match timer.kind() {
        TimerKind::Silent => {}
        TimerKind::Alarm => signal(row.owner(), 0, libc::SIGALRM, 0),
        TimerKind::Signal => {
            let (thread, value) = (timer.target.load(SeqCst), timer.value.load(SeqCst));
            signal(row.owner(), thread, timer.signal.load(SeqCst), value);
        }
        TimerKind::Callback => {
            timer.expiries.store(1, SeqCst);
            let _ = futex::wake(&timer.expiries, futex::Flags::empty(), 1);
        }
        TimerKind::Pipe => match open_pipe(row, census) {
            Some(mut pipe) => {
                // The pipe holds one count at most, so neither call can block, and only the read fail.
                let mut unread = [0; size_of::<u64>()];
                let _ = pipe.read(&mut unread);
                let _ =
                    pipe.write(&u64::from_ne_bytes(unread).saturating_add(expiries).to_ne_bytes());
            }
            None => row.release(),
        },
    }
}

fn signal(process: c_int, thread: c_int, signal: c_int, value: u64) {
    let info = &TimerSignal { signal, code: libc::SI_TIMER, value, ..Default::default() };
    // SAFETY: `info` has the size and layout that both calls read.
    unsafe {
        match thread {
            0 => libc::syscall(libc::SYS_rt_sigqueueinfo, process, signal, info),
            _ => libc::syscall(libc::SYS_rt_tgsigqueueinfo, process, thread, signal, info),
        }
    };
}

/// Looks where the timer was set, and then wherever `dup` or `fork` may have taken it.
fn open_pipe(row: &Row<Timer>, census: &Census) -> Option<File> {
    let first = PathBuf::from(format!("/proc/{}/fd/{}", row.owner(), row.data.target.load(SeqCst)));
    let inode = row.data.value.load(SeqCst);
    let path = [first].into_iter().chain(census.processes().flat_map(tasks::descriptors)).find(
        |path| fs::metadata(path).is_ok_and(|it| it.file_type().is_fifo() && it.ino() == inode),
    )?;
    File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path).ok()
}
