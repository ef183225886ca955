//! Device time for a host program: it stands still until the whole device is at rest, and then jumps
//! to the next deadline.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant, UNIX_EPOCH};

use grabli_link::{Boot, DeviceTime, Event};
use rustix::process::Pid;

use crate::audit::Audit;
use crate::census::{self, Census};
use crate::console::Console;
use crate::flight::Flight;
use crate::layout::Gap;
use crate::memory::Memory;
use crate::naps::Naps;
use crate::sockets::Sockets;
use crate::{Ports, Program, alarms};

/// A busy device is looked at after a quarter of the time that it has been busy, within these.
const SHORTEST_PAUSE: Duration = Duration::from_micros(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);
/// A device that floods is handed to the caller after this many events, though not at rest.
const EVENTS_PER_CALL: usize = 256;
const ALARMS_PER_TICK: usize = 256;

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
    naps: Naps,
    outlasted_timer: Option<&'static str>,
    audit: Audit,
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
        Naps::default().adjust(&memory, 0);
        for (slot, address) in memory.ports.iter().zip(ports.addresses()) {
            slot.store(address.port(), SeqCst);
        }
        Ok(Self { memory, flight })
    }

    pub(crate) fn load_into(&self, command: &mut Command, program: &Program) {
        let joined = |first: Option<OsString>, second: &str| {
            let mut list = first.unwrap_or_default();
            list.push(if list.is_empty() { "" } else { ":" });
            list.push(second);
            list
        };
        // Last, so that the user's own wrappers of the same calls end up in the shim.
        command.env("LD_PRELOAD", joined(program.variable("LD_PRELOAD"), &self.memory.path()));
        // AddressSanitizer refuses to start behind a preloaded library, though it works there.
        let options = joined(program.variable("ASAN_OPTIONS"), "verify_asan_link_order=0");
        command.env("ASAN_OPTIONS", options);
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
            naps: Naps::default(),
            outlasted_timer: None,
            audit: Audit::default(),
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
        console.refill(self.now);
        let mut traffic = Vec::new();
        let (mut pause, mut asleep) = (Duration::ZERO, false);
        let outcome = loop {
            sockets.turn(pause, &[console.as_fd()], &mut traffic)?;
            self.flight.note_endings(sockets);
            let printed = console.read(events)?;
            if asleep && let Some(reason) = self.audit.find(&mut self.census, &self.memory) {
                break Outcome::Unwarpable(reason);
            } else if asleep && !printed && self.is_at_rest(sockets)? {
                break Outcome::AtRest;
            } else if self.stalled + started.elapsed() > self.wall_guard {
                break Outcome::Stuck(self.describe_stall());
            } else if events.len() - before + traffic.len() >= EVENTS_PER_CALL || is_bulky(&traffic)
            {
                break Outcome::Flooding;
            }
            let was_asleep = std::mem::replace(&mut asleep, self.census.take(&self.memory)?);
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

    /// The next deadline, which is never in the past.
    pub(crate) fn next_alarm(&self) -> DeviceTime {
        alarms::sweep(&self.memory, &self.census);
        let uptime = alarms::next(&self.memory).map(|it| Duration::from_micros(it.div_ceil(1000)));
        uptime.map_or(DeviceTime::NEVER, |uptime| self.now.max(self.boot + uptime))
    }

    /// Moves the clock, unless that would be backwards.
    pub(crate) fn advance(&mut self, to: DeviceTime) {
        if to <= self.now {
            return;
        }
        (self.now, self.stalled) = (to, Duration::ZERO);
        self.naps.adjust(&self.memory, nanos(to - self.boot));
        self.memory.now.store(nanos(to - self.boot), SeqCst);
        let millis = self.memory.user_timeout.load(SeqCst);
        let user_timeout = (millis > 0).then(|| Duration::from_millis(millis.into()));
        self.outlasted_timer =
            self.outlasted_timer.or_else(|| self.flight.outlasted_timer(to, user_timeout));
    }

    pub(crate) fn wake_one(&self) -> bool {
        alarms::fire_one(&self.memory, &self.census)
    }

    /// Keeps the shim's clock with the wall clock, for a device that is no longer brought to rest.
    pub(crate) fn follow(&mut self, now: DeviceTime) -> io::Result<()> {
        self.advance(now);
        if self.next_alarm() == now {
            self.census.enrol()?;
            // Bounded, as a running device can arm timers in the past as fast as they are fired.
            let _ = (0..ALARMS_PER_TICK).all(|_| self.wake_one());
        }
        Ok(())
    }

    /// A thread that busy-waits would see the testbed's action at once.
    pub(crate) fn shorten_naps(&self) {
        Naps::shorten(&self.memory);
    }

    /// What the device has relied on that did not follow the clock.
    pub(crate) fn exception(&self) -> Option<&'static str> {
        let has = |gap: Gap| self.memory.gaps.load(SeqCst) & gap as u32 != 0;
        let streams = [&self.memory.socket_streams, &self.memory.socket_timeouts];
        let exceptions = [
            (has(Gap::OutsideHost), "a connection to a host outside the testbed"),
            (has(Gap::TableFull), "more timers or threads than the testbed can follow"),
            (streams.iter().all(|it| it.load(SeqCst)), "a socket timeout under stdio"),
        ];
        let first = exceptions.into_iter().find_map(|(seen, name)| seen.then_some(name));
        first.or(self.outlasted_timer)
    }
}

fn nanos(span: Duration) -> u64 {
    span.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// The caller gets a big message in parts, so that it can stop reading in the middle of one.
fn is_bulky(traffic: &[Event]) -> bool {
    let size =
        |event: &Event| if let Event::Received { bytes, .. } = event { bytes.len() } else { 0 };
    traffic.iter().map(size).sum::<usize>() >= crate::sockets::BYTES_PER_TURN
}
