//! The wall clock as device time, and how far host load may have distorted it.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use grabli_link::{DeviceTime, Event};
use rustix::process::Pid;

use crate::console::Console;
use crate::sockets::Sockets;
use crate::tasks;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) struct RealClock {
    boot: DeviceTime,
    booted: Instant,
    /// The process tree whose waits for a CPU count as lag.
    root: Option<Pid>,
    sampled: Instant,
    queued: HashMap<Pid, Duration>,
    worst_lag: Duration,
}

impl RealClock {
    pub(crate) fn start(boot: DeviceTime, booted: Instant, root: Option<Pid>) -> Self {
        Self {
            boot,
            booted,
            root,
            sampled: booted,
            queued: HashMap::new(),
            worst_lag: Duration::ZERO,
        }
    }

    pub(crate) fn now(&self) -> DeviceTime {
        self.boot + self.booted.elapsed()
    }

    pub(crate) fn worst_lag(&self) -> Duration {
        self.worst_lag
    }

    /// Waits a short while at most, and not past `until`, for the device or for `other`.
    pub(crate) fn turn(
        &mut self,
        until: DeviceTime,
        sockets: &mut Sockets,
        console: &mut Console,
        other: Option<BorrowedFd<'_>>,
        events: &mut Vec<Event>,
    ) -> io::Result<()> {
        let patience = (until - self.now()).min(SAMPLE_INTERVAL);
        let watched: Vec<_> = [console.as_fd()].into_iter().chain(other).collect();
        let mut traffic = Vec::new();
        let started = Instant::now();
        sockets.turn(patience, &watched, &mut traffic)?;
        self.worst_lag = self.worst_lag.max(started.elapsed().saturating_sub(patience));
        // A device announces a reading before it sends it.
        console.refill(self.now());
        console.read(events)?;
        events.append(&mut traffic);
        if self.sampled.elapsed() >= SAMPLE_INTERVAL {
            self.sample_run_queue();
        }
        Ok(())
    }

    fn sample_run_queue(&mut self) {
        let threads = self.root.into_iter().flat_map(tasks::tree);
        let queued: HashMap<_, _> = threads
            .filter_map(|(process, thread)| Some((thread, time_queued(process, thread)?)))
            .collect();
        for (thread, total) in &queued {
            let earlier = self.queued.get(thread).copied().unwrap_or_default();
            self.worst_lag = self.worst_lag.max(total.saturating_sub(earlier));
        }
        self.queued = queued;
        self.sampled = Instant::now();
    }
}

/// How long a thread has been ready to run with no CPU to run on, over its life.
fn time_queued(process: Pid, thread: Pid) -> Option<Duration> {
    let figures = fs::read_to_string(format!("/proc/{process}/task/{thread}/schedstat")).ok()?;
    figures.split(' ').nth(1)?.parse().ok().map(Duration::from_nanos)
}
