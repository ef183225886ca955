//! The memory that the testbed shares with every process of a device. Both sides compile this file.
//!
//! It is the tail of the file that holds the library, so `LD_PRELOAD` alone leads to both. All zeroes
//! is its initial state. Times are nanoseconds of uptime, and a deadline of zero is none.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicI64, AtomicU16, AtomicU32, AtomicU64};

/// A multiple of every page size.
pub(crate) const ALIGNMENT: usize = 64 * 1024;
pub(crate) const SIZE: usize = size_of::<Shared>().next_multiple_of(ALIGNMENT);

/// Interrupts a wait whose deadline has come. Valgrind and the JVM take the three above it.
pub(crate) const WAKE_SIGNAL: i32 = 61;

/// No wait is shorter, as on Linux, so that a loop of tiny sleeps gets somewhere.
pub(crate) const TIMER_SLACK: u64 = 50_000;

#[repr(C)]
pub(crate) struct Shared {
    pub(crate) now: AtomicU64,
    /// Nanoseconds from 1970 to the boot.
    pub(crate) calendar: AtomicI64,
    /// Signs of busy-waiting since time last moved. At `spin_limit`, a thread sleeps for `nap`.
    pub(crate) spins: AtomicU32,
    pub(crate) spin_limit: AtomicU32,
    pub(crate) nap: AtomicU64,
    /// The testbed's ports, and how many handshakes with them the device has completed.
    pub(crate) ports: [AtomicU16; 32],
    pub(crate) handshakes: AtomicU32,
    /// Whether any socket has been given a timeout, so that reads and writes must look for one.
    pub(crate) socket_timeouts: AtomicBool,
    /// Whether any socket has been given to stdio, whose reads and writes the shim does not see.
    pub(crate) socket_streams: AtomicBool,
    /// The last `TCP_USER_TIMEOUT` that was set, in milliseconds, or zero.
    pub(crate) user_timeout: AtomicU32,
    /// A set of [`Gap`]s.
    pub(crate) gaps: AtomicU32,
    pub(crate) waits: Table<Wait>,
    pub(crate) timers: Table<Timer>,
}

/// Something that the device used, and that does not follow device time.
#[derive(Clone, Copy)]
pub(crate) enum Gap {
    OutsideHost = 1,
    TableFull = 2,
}

#[repr(C)]
pub(crate) struct Table<T> {
    /// No row from here on has ever been used.
    used: AtomicU32,
    rows: [Row<T>; 2048],
}

#[repr(C)]
pub(crate) struct Row<T> {
    /// A thread for a wait, a process for a timer, or zero if the row is free.
    pub(crate) owner: AtomicI32,
    pub(crate) deadline: AtomicU64,
    pub(crate) data: T,
}

/// A thread keeps its row until it ends.
#[repr(C)]
pub(crate) struct Wait {
    /// The `timespec` of the real call: far ahead, until the testbed zeroes it.
    pub(crate) timeout: [AtomicI64; 2],
    pub(crate) is_nap: AtomicBool,
}

#[repr(C)]
pub(crate) struct Timer {
    pub(crate) kind: AtomicU32,
    pub(crate) clock: AtomicI32,
    pub(crate) interval: AtomicU64,
    pub(crate) signal: AtomicI32,
    /// The thread to signal (zero for the process), or a pipe's descriptor.
    pub(crate) target: AtomicI32,
    /// The signal's or callback's value, or a pipe's inode.
    pub(crate) value: AtomicU64,
    pub(crate) callback: AtomicU64,
    /// A futex that a callback's thread waits on.
    pub(crate) expiries: AtomicU32,
}

/// What happens when a timer expires.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TimerKind {
    Silent,
    /// `alarm` and `setitimer`.
    Alarm,
    Signal,
    Callback,
    /// A pipe that stands in for a timerfd.
    Pipe,
}

impl Timer {
    pub(crate) fn kind(&self) -> TimerKind {
        use TimerKind::{Alarm, Callback, Pipe, Signal, Silent};
        let stored = self.kind.load(SeqCst);
        [Alarm, Signal, Callback, Pipe]
            .into_iter()
            .find(|&it| it as u32 == stored)
            .unwrap_or(Silent)
    }
}

impl<T> Table<T> {
    pub(crate) fn taken(&self) -> impl Iterator<Item = &Row<T>> {
        self.rows.iter().take(self.used.load(SeqCst) as usize).filter(|row| row.owner() != 0)
    }

    pub(crate) fn claim(&self, owner: i32) -> Option<&Row<T>> {
        let won = |row: &Row<T>| row.owner.compare_exchange(0, owner, SeqCst, SeqCst).is_ok();
        let (index, row) = self.rows.iter().enumerate().find(|(_, row)| won(row))?;
        self.used.fetch_max(index as u32 + 1, SeqCst);
        Some(row)
    }
}

impl<T> Row<T> {
    pub(crate) fn owner(&self) -> i32 {
        self.owner.load(SeqCst)
    }

    pub(crate) fn deadline(&self) -> Option<u64> {
        Some(self.deadline.load(SeqCst)).filter(|&deadline| deadline != 0)
    }

    pub(crate) fn release(&self) {
        self.deadline.store(0, SeqCst);
        self.owner.store(0, SeqCst);
    }
}
