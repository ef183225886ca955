use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::time::Duration;

use grabli_link::{
    Action, Boot, Clock, ConnectionId, Device, DeviceTime, Error, Event, Timekeeping,
};

use crate::console::Console;
use crate::keeper::Keeper;
use crate::real::RealClock;
use crate::sockets::Sockets;
use crate::{Ports, Program};

/// An unmodified Linux program, with all the processes that it starts.
pub struct HostDevice {
    keeper: Keeper,
    sockets: Sockets,
    console: Console,
    clock: RealClock,
    unwarpable: Option<String>,
    halted: bool,
}

impl HostDevice {
    pub fn boot(program: &Program, ports: Ports, boot: &Boot) -> Result<Self, Error> {
        let command = program.command()?;
        let unwarpable = (boot.clock == Clock::Warp)
            .then(|| crate::unwarpable(program).unwrap_or("warp is not built yet".into()));
        let sockets = Sockets::new(ports);
        let console = Console::open()?;
        let keeper =
            Keeper::spawn(command, &console).map_err(|error| cannot_start(program, error))?;
        let clock = RealClock::start(boot.at, Some(keeper.pid()));
        Ok(Self { keeper, sockets, console, clock, unwarpable, halted: false })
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
        loop {
            let keeper = (!self.halted).then(|| self.keeper.as_fd());
            self.clock.turn(until, &mut self.sockets, &mut self.console, keeper, events)?;
            if !self.halted
                && let Some(halt) = self.keeper.halt()?
            {
                self.keeper.kill_all();
                self.console.finish(events)?;
                for _ in 0..2 {
                    self.sockets.turn(Duration::ZERO, &[], events)?;
                }
                events.push(Event::Halted(halt));
                self.halted = true;
            }
            let now = self.clock.now();
            if events.len() > before || now >= until {
                return Ok(now);
            }
        }
    }

    fn act(&mut self, connection: ConnectionId, action: Action) {
        self.sockets.act(connection, action);
    }

    fn timekeeping(&self) -> Timekeeping {
        Timekeeping::Real { unwarpable: self.unwarpable.clone(), worst_lag: self.clock.worst_lag() }
    }
}
