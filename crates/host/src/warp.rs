//! Device time for a host program: it stands still until the whole device is at rest, and then jumps
//! to the next deadline.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant, UNIX_EPOCH};

use grabli_link::{Boot, DeviceTime, Event};
use rustix::process::Pid;

use crate::census::{self, Census};
use crate::console::Console;
use crate::flight::Flight;
use crate::layout::Gap;
use crate::memory::Memory;
use crate::sockets::Sockets;
use crate::syscall::Wait;
use crate::{Ports, alarms, executable};

/// How many signs of busy-waiting earn a nap: at first, and once the device is known to do it.
const FIRST_SPIN_LIMIT: u32 = 5000;
const LATER_SPIN_LIMIT: u32 = 100;
/// A nap is an eighth of the time that the busy-waiting has lasted, within these bounds.
const SHORTEST_NAP: Duration = Duration::from_millis(1);
const LONGEST_NAP: Duration = Duration::from_millis(100);

/// A busy device is looked at after a quarter of the time that it has been busy, within these.
const SHORTEST_PAUSE: Duration = Duration::from_micros(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);
/// A device that floods is handed to the caller after this many events, though not at rest.
const EVENTS_PER_CALL: usize = 256;

/// What warp needs from the host, got before the program starts.
pub(crate) struct Equipment {
    memory: Memory,
    flight: Flight,
}

pub(crate) struct Warp {
    memory: Memory,
    flight: Flight,
    census: Census,
    boot: DeviceTime,
    now: DeviceTime,
    /// Wall time spent waiting for the device since its clock last moved.
    stalled: Duration,
    wall_guard: Duration,
    spinning_since: Option<DeviceTime>,
    outlasted_timer: Option<&'static str>,
    obstacles: HashMap<PathBuf, Option<&'static str>>,
}

pub(crate) enum Outcome {
    AtRest,
    Flooding,
    Stuck(String),
    /// Part of the device is on the wall clock, for this reason.
    Unwarpable(String),
}

impl Equipment {
    /// The error is why this host cannot warp.
    pub(crate) fn gather(ports: &Ports, boot: &Boot) -> Result<Self, String> {
        if !census::is_possible() {
            return Err("this kernel's /proc lacks `schedstat` or `children`".into());
        }
        let flight = Flight::open(ports)
            .map_err(|error| format!("this kernel does not answer sock_diag: {error}"))?;
        let memory = Memory::create().map_err(|error| format!("memfd_create failed: {error}"))?;
        let calendar = (boot.epoch + boot.at.since_start()).duration_since(UNIX_EPOCH);
        memory.calendar.store(nanos(calendar.unwrap_or_default()).cast_signed(), SeqCst);
        memory.spin_limit.store(FIRST_SPIN_LIMIT, SeqCst);
        memory.nap.store(nanos(SHORTEST_NAP), SeqCst);
        for (slot, address) in memory.ports.iter().zip(ports.addresses()) {
            slot.store(address.port(), SeqCst);
        }
        Ok(Self { memory, flight })
    }

    pub(crate) fn preload_after(&self, others: Option<OsString>) -> OsString {
        self.memory.preload_after(others)
    }
}

impl Warp {
    pub(crate) fn start(Equipment { memory, flight }: Equipment, keeper: Pid, boot: &Boot) -> Self {
        Self {
            memory,
            flight,
            census: Census::new(keeper),
            boot: boot.at,
            now: boot.at,
            stalled: Duration::ZERO,
            wall_guard: boot.wall_guard,
            spinning_since: None,
            outlasted_timer: None,
            obstacles: HashMap::new(),
        }
    }

    pub(crate) fn now(&self) -> DeviceTime {
        self.now
    }

    /// Lets the device do all that takes no device time.
    pub(crate) fn settle(
        &mut self,
        sockets: &mut Sockets,
        console: &mut Console,
        events: &mut Vec<Event>,
    ) -> io::Result<Outcome> {
        let (started, before) = (Instant::now(), events.len());
        let mut traffic = Vec::new();
        let (mut pause, mut asleep) = (Duration::ZERO, false);
        let outcome = loop {
            sockets.turn(pause, &[console.as_fd()], &mut traffic)?;
            self.flight.note_endings(sockets);
            let printed = console.read(events)?;
            if asleep && let Some(reason) = self.find_wall_clock_user() {
                break Outcome::Unwarpable(reason);
            } else if asleep && !printed && self.is_at_rest(sockets)? {
                break Outcome::AtRest;
            } else if self.stalled + started.elapsed() > self.wall_guard {
                break Outcome::Stuck(self.describe_stall());
            } else if events.len() - before + traffic.len() >= EVENTS_PER_CALL {
                break Outcome::Flooding;
            }
            let was_asleep = std::mem::replace(&mut asleep, self.census.take()?);
            pause = match asleep && !was_asleep {
                true => Duration::ZERO,
                false => (started.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE),
            };
        };
        self.stalled += started.elapsed();
        // A device announces a reading before it sends it.
        events.append(&mut traffic);
        Ok(outcome)
    }

    fn is_at_rest(&mut self, sockets: &Sockets) -> io::Result<bool> {
        Ok(sockets.accepted >= self.memory.handshakes.load(SeqCst)
            && self.flight.is_over(sockets, self.now)?
            && self.census.still_holds())
    }

    fn describe_stall(&self) -> String {
        let guard = self.wall_guard;
        match self.census.culprit() {
            Some(name) => format!("`{name}` was busy for {guard:?} without waiting for anything"),
            None => format!("it was busy for {guard:?} without letting any time pass"),
        }
    }

    /// Looks at the threads that have fallen asleep without telling the shim.
    fn find_wall_clock_user(&mut self) -> Option<String> {
        let mut suspects = Vec::new();
        for thread in self.census.threads_mut() {
            let posted = |id| {
                self.memory.waits.taken().any(|it| it.owner() == id && it.deadline().is_some())
            };
            if let Some(wait) = thread.new_wait.take().filter(|_| !posted(thread.id.as_raw_pid())) {
                suspects.push((thread.id, wait));
            }
        }
        suspects.into_iter().find_map(|(id, wait)| {
            let link = PathBuf::from(format!("/proc/{id}/exe"));
            let path = fs::read_link(&link).ok()?;
            let obstacle = self.obstacles.entry(path.clone());
            let obstacle = *obstacle.or_insert_with(|| executable::obstacle(&link));
            let bypasses = wait == Wait::Timed && self.census.still_holds();
            let obstacle = obstacle.or(bypasses.then_some("waits without the C library"))?;
            Some(format!("{} {obstacle}", path.display()))
        })
    }

    /// The next deadline, which is never in the past.
    pub(crate) fn next_alarm(&self) -> DeviceTime {
        alarms::sweep(&self.memory, &self.census);
        let uptime = alarms::next(&self.memory).map(|it| Duration::from_micros(it.div_ceil(1000)));
        uptime.map_or(DeviceTime::NEVER, |uptime| self.now.max(self.boot + uptime))
    }

    /// Moves the clock, and wakes whatever is due.
    pub(crate) fn advance(&mut self, to: DeviceTime) {
        if to > self.now {
            self.adjust_naps(to);
            (self.now, self.stalled) = (to, Duration::ZERO);
            let millis = self.memory.user_timeout.load(SeqCst);
            let user_timeout = (millis > 0).then(|| Duration::from_millis(millis.into()));
            self.outlasted_timer =
                self.outlasted_timer.or_else(|| self.flight.outlasted_timer(to, user_timeout));
        }
        let uptime = nanos(self.now - self.boot);
        self.memory.now.store(uptime, SeqCst);
        alarms::fire(&self.memory, &self.census, uptime);
    }

    /// Keeps the shim's clock with the wall clock, for a device that is no longer brought to rest.
    pub(crate) fn follow(&mut self, now: DeviceTime) -> io::Result<()> {
        if self.next_alarm() <= now {
            self.census.enrol()?;
        }
        self.advance(now);
        Ok(())
    }

    fn adjust_naps(&mut self, to: DeviceTime) {
        let napping = alarms::waits(&self.memory).any(|(row, _)| row.data.is_nap.load(SeqCst));
        self.spinning_since = napping.then(|| self.spinning_since.unwrap_or(self.now));
        let spun = to - self.spinning_since.unwrap_or(to);
        let limit = if napping { LATER_SPIN_LIMIT } else { FIRST_SPIN_LIMIT };
        self.memory.nap.store(nanos((spun / 8).clamp(SHORTEST_NAP, LONGEST_NAP)), SeqCst);
        self.memory.spin_limit.store(limit, SeqCst);
        self.memory.spins.store(0, SeqCst);
    }

    /// A thread that busy-waits would see the testbed's action at once.
    pub(crate) fn shorten_naps(&self) {
        let soon = nanos(self.now - self.boot + SHORTEST_NAP);
        for (row, deadline) in alarms::waits(&self.memory) {
            if row.data.is_nap.load(SeqCst) {
                let _ = row.deadline.compare_exchange(deadline, deadline.min(soon), SeqCst, SeqCst);
            }
        }
    }

    /// What the device has relied on that did not follow the clock.
    pub(crate) fn exception(&self) -> Option<&'static str> {
        let gaps = [
            (Gap::OutsideHost, "a connection to a host outside the testbed"),
            (Gap::TableFull, "more timers or threads than the testbed can follow"),
        ];
        let seen =
            gaps.into_iter().find(|&(gap, _)| self.memory.gaps.load(SeqCst) & gap as u32 != 0);
        seen.map(|(_, name)| name).or(self.outlasted_timer)
    }
}

fn nanos(span: Duration) -> u64 {
    span.as_nanos().try_into().unwrap_or(u64::MAX)
}
