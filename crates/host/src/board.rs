use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use grabli_link::{Action, Boot, ConnectionId, Device, DeviceTime, Error, Event, Timekeeping};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;

use crate::Ports;
use crate::console::Console;
use crate::keeper::Keeper;
use crate::real::RealClock;
use crate::sockets::Sockets;

/// How much of a failed command's output its error repeats.
const LINES_IN_ERROR: usize = 10;

/// How to reach a real board, or an emulator that the user runs. Both commands go to `sh -c`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Board {
    /// Resets the board and exits. What it leaves running lives as long as the device.
    pub reset: Option<String>,
    /// Streams the board's console. It starts after `reset` has ended, as both may need one port.
    pub console: Option<String>,
    pub dir: Option<PathBuf>,
}

/// A device that the testbed does not run, but only listens to. Always on the real clock.
pub struct BoardDevice {
    /// What the reset command left running, and the terminal that it prints to.
    reset: Option<Helper>,
    console: Helper,
    sockets: Sockets,
    clock: RealClock,
}

/// One of the user's commands.
struct Helper {
    name: &'static str,
    keeper: Option<Keeper>,
    output: Console,
    tail: Vec<String>,
}

impl BoardDevice {
    pub fn boot(board: &Board, ports: Ports, boot: &Boot) -> Result<Self, Error> {
        // Before the reset: a quick board connects while the command is still ending.
        let sockets = Sockets::new(ports);
        let mut reset = None;
        if board.reset.is_some() {
            let helper = reset.insert(Helper::start("reset", board.reset.as_deref(), board)?);
            helper.await_success(boot.wall_guard)?;
        }
        let console = Helper::start("console", board.console.as_deref(), board)?;
        Ok(Self { reset, console, sockets, clock: RealClock::start(boot.at, Instant::now(), None) })
    }
}

impl Device for BoardDevice {
    fn run(&mut self, until: DeviceTime, events: &mut Vec<Event>) -> Result<DeviceTime, Error> {
        let before = events.len();
        loop {
            self.clock.turn(until, &mut self.sockets, &mut self.console.output, None, events)?;
            self.console.remember(&events[before..]);
            self.console.status()?;
            if let Some(reset) = &mut self.reset {
                // An emulator that it started would block on a full terminal.
                reset.output.read(&mut Vec::new())?;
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
        Timekeeping::Real { unwarpable: None, worst_lag: self.clock.worst_lag() }
    }
}

impl Helper {
    fn start(name: &'static str, script: Option<&str>, board: &Board) -> Result<Self, Error> {
        let output = Console::open()?;
        let keeper = script.map(|script| {
            let mut command = Command::new("/bin/sh");
            command
                .args(["-c", script])
                .current_dir(board.dir.clone().unwrap_or_default().join("."));
            Keeper::spawn(command, &output).map_err(|error| {
                Error::BadInput(format!("cannot start the board's {name} command: {error}"))
            })
        });
        Ok(Self { name, keeper: keeper.transpose()?, output, tail: Vec::new() })
    }

    fn await_success(&mut self, guard: Duration) -> Result<(), Error> {
        let started = Instant::now();
        while self.status()?.is_none()
            && let Some(keeper) = &self.keeper
        {
            let Some(patience) = guard.checked_sub(started.elapsed()) else {
                return Err(self.failure(&format!("did not end within {guard:?}")));
            };
            let mut fds = [keeper.as_fd(), self.output.as_fd()]
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            match rustix::event::poll(&mut fds, Timespec::try_from(patience).ok().as_ref()) {
                Ok(_) | Err(Errno::INTR) => {}
                Err(error) => return Err(Error::Io(error.into())),
            }
            let mut lines = Vec::new();
            self.output.read(&mut lines)?;
            self.remember(&lines);
        }
        Ok(())
    }

    /// An error, if the command has failed.
    fn status(&mut self) -> Result<Option<ExitStatus>, Error> {
        match self.keeper.as_mut().map(Keeper::status).transpose()?.flatten() {
            Some(status) if !status.success() => Err(self.failure(&format!("failed ({status})"))),
            status => Ok(status),
        }
    }

    fn remember(&mut self, events: &[Event]) {
        for event in events {
            if let Event::Console { line } = event {
                self.tail.push(line.clone());
            }
        }
        self.tail.drain(..self.tail.len().saturating_sub(LINES_IN_ERROR));
    }

    fn failure(&mut self, what: &str) -> Error {
        let mut lines = Vec::new();
        // The command's failure matters more than one to read its output.
        let _ = self.output.finish(&mut lines);
        self.remember(&lines);
        let output: String = self
            .tail
            .iter()
            .map(|line| format!("\n  {}", line.replace(char::is_control, " ")))
            .collect();
        Error::BadInput(format!("the board's {} command {what}{output}", self.name))
    }
}
