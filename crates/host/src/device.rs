use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use grabli_link::{
    Action, Boot, Clock, ConnectionId, Device, DeviceTime, Error, Event, Halt, Timekeeping,
};

use crate::console::Console;
use crate::keeper::Keeper;
use crate::real::RealClock;
use crate::sockets::Sockets;
use crate::warp::{Equipment, Outcome, Warp};
use crate::{Ports, Program};

/// How often the shim's clock is set, once it has to follow the wall clock.
const TICK: Duration = Duration::from_millis(1);

/// An unmodified Linux program, with all the processes that it starts.
pub struct HostDevice {
    /// First, so that the processes end before the shim's file is closed.
    body: Body,
    /// Present if the shim is loaded.
    warp: Option<Warp>,
    /// Present from when the device is on the wall clock. One of the two always is.
    real: Option<RealClock>,
    unwarpable: Option<String>,
}

struct Body {
    keeper: Keeper,
    sockets: Sockets,
    console: Console,
    halted: bool,
}

impl HostDevice {
    pub fn boot(program: &Program, ports: Ports, boot: &Boot) -> Result<Self, Error> {
        let mut command = program.command()?;
        let equipment = (boot.clock == Clock::Warp).then(|| match crate::unwarpable(program) {
            Some(reason) => Err(reason),
            None => Equipment::gather(&ports, boot),
        });
        let (equipment, unwarpable) = match equipment.transpose() {
            Ok(equipment) => (equipment, None),
            Err(reason) => (None, Some(reason)),
        };
        if let Some(equipment) = &equipment {
            equipment.load_into(&mut command, program);
        }
        let sockets = Sockets::new(ports);
        let console = Console::open()?;
        let booted = Instant::now();
        let keeper =
            Keeper::spawn(command, &console).map_err(|error| cannot_start(program, error))?;
        let warp = equipment.map(|equipment| Warp::start(equipment, keeper.pid(), boot));
        let real = warp.is_none().then(|| RealClock::start(boot.at, booted, Some(keeper.pid())));
        Ok(Self { body: Body { keeper, sockets, console, halted: false }, warp, real, unwarpable })
    }
}

fn cannot_start(program: &Program, error: io::Error) -> Error {
    let cause = match error.kind() {
        // The file itself was found a moment ago.
        ErrorKind::NotFound => "the interpreter or loader that it names is missing".into(),
        ErrorKind::WouldBlock | ErrorKind::OutOfMemory => return error.into(),
        _ => error.to_string(),
    };
    Error::BadInput(format!("cannot run {}: {cause}", program.argv[0].display()))
}

impl Device for HostDevice {
    fn run(&mut self, until: DeviceTime, events: &mut Vec<Event>) -> Result<DeviceTime, Error> {
        let before = events.len();
        let mut now = DeviceTime::START;
        if let (Some(warp), None) = (&mut self.warp, &self.real) {
            self.unwarpable = self.body.run_warped(warp, until, events)?;
            now = warp.now();
            let root = Some(self.body.keeper.pid());
            self.real =
                self.unwarpable.is_some().then(|| RealClock::start(now, Instant::now(), root));
        }
        if let Some(real) = self.real.as_mut().filter(|_| events.len() == before) {
            now = self.body.run_real(real, self.warp.as_mut(), until, events)?;
        }
        Ok(now)
    }

    fn act(&mut self, connection: ConnectionId, action: Action) {
        self.body.sockets.act(connection, action);
        if let Some(warp) = &self.warp {
            warp.shorten_naps();
        }
    }

    fn timekeeping(&self) -> Timekeeping {
        match (&self.real, self.warp.as_ref().and_then(Warp::exception)) {
            (Some(real), _) => Timekeeping::Real {
                unwarpable: self.unwarpable.clone(),
                worst_lag: real.worst_lag(),
            },
            (None, Some(exception)) => Timekeeping::WarpedExcept(exception.into()),
            (None, None) => Timekeeping::Warped,
        }
    }
}

impl Body {
    /// Stops early, with the reason, if the device turns out to need the wall clock.
    fn run_warped(
        &mut self,
        warp: &mut Warp,
        until: DeviceTime,
        events: &mut Vec<Event>,
    ) -> io::Result<Option<String>> {
        let before = events.len();
        while !self.halted {
            let outcome = warp.settle(&mut self.sockets, &mut self.console, events)?;
            match (self.keeper.halt()?, outcome) {
                (Some(halt), _) => self.halt(halt, events)?,
                (None, Outcome::Stuck(how)) => self.halt(Halt::Stuck(how), events)?,
                (None, Outcome::Unwarpable(reason)) => return Ok(Some(reason)),
                (None, Outcome::AtRest | Outcome::Flooding) => {}
            }
            if events.len() > before {
                return Ok(None);
            }
            let alarm = warp.next_alarm();
            if alarm.min(until) == DeviceTime::NEVER {
                self.halt(Halt::Stuck("it waits with no timeout".into()), events)?;
                return Ok(None);
            }
            warp.advance(alarm.min(until));
            if alarm > warp.now() {
                return Ok(None);
            }
            warp.wake_one();
        }
        warp.advance(until);
        Ok(None)
    }

    fn run_real(
        &mut self,
        clock: &mut RealClock,
        mut shim: Option<&mut Warp>,
        until: DeviceTime,
        events: &mut Vec<Event>,
    ) -> io::Result<DeviceTime> {
        let before = events.len();
        loop {
            let keeper = (!self.halted).then(|| self.keeper.as_fd());
            let pause = if shim.is_some() { until.min(clock.now() + TICK) } else { until };
            clock.turn(pause, &mut self.sockets, &mut self.console, keeper, events)?;
            if !self.halted
                && let Some(halt) = self.keeper.halt()?
            {
                self.halt(halt, events)?;
            }
            let now = clock.now();
            if let Some(shim) = shim.as_mut().filter(|_| !self.halted) {
                shim.follow(now)?;
            }
            if events.len() > before || now >= until {
                return Ok(now);
            }
        }
    }

    fn halt(&mut self, halt: Halt, events: &mut Vec<Event>) -> io::Result<()> {
        self.keeper.kill_all();
        self.console.finish(events)?;
        // The first turn accepts, and the second reads.
        for _ in 0..2 {
            self.sockets.turn(Duration::ZERO, &[], events)?;
        }
        events.push(Event::Halted(halt));
        self.halted = true;
        Ok(())
    }
}
