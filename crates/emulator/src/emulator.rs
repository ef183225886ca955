//! Joins QEMU to the network, and keeps both on one clock.

use std::time::{Duration, Instant, UNIX_EPOCH};

use grabli_lan::Lan;
use grabli_link::{
    Action, Boot, Clock, ConnectionId, Device, DeviceTime, Direction, Error, Event, Halt, Network,
    Sandbox, Timekeeping,
};

use crate::board::{Board, Span};
use crate::console::Console;
use crate::firmware::{Firmware, Piece};
use crate::guard::Guard;
use crate::image::Image;
use crate::inbound::Inbound;
use crate::pace::Pace;
use crate::qemu::Qemu;
use crate::wire::{Report, Request};
use crate::{crash, stack};

/// QEMU counts nanoseconds in 63 bits. This is 146 years, and leaves room for its timers.
const LONGEST_UPTIME: u64 = 1 << 62;
const MICROSECOND: Duration = Duration::from_micros(1);

/// A powered board.
///
/// [`Device::run`] returns at every frame, in either direction, so each [`Event::Frame`] has its
/// exact time. It returns for a console line up to 10 ms of device time after the line has ended.
pub struct Emulator {
    qemu: Qemu,
    lan: Lan,
    inbound: Inbound,
    console: Console,
    pace: Option<Pace>,
    guard: Guard,
    powered_on: DeviceTime,
    now: DeviceTime,
    /// Before then the board does nothing unless a frame comes, so QEMU need not be woken.
    quiet_until: DeviceTime,
    is_halted: bool,
    image: Image,
    board: Board,
    /// What the loader put in RAM. It does so again after each reset.
    ram_contents: Vec<Piece<'static>>,
    stack_room: Option<Span>,
    retained: Option<Span>,
}

impl Emulator {
    /// Returns with the firmware loaded, and the CPU before its first instruction.
    pub fn boot(sandbox: &dyn Sandbox, firmware: &Firmware, boot: &Boot) -> Result<Self, Error> {
        let Firmware { image, board, .. } = firmware;
        let memory = firmware.memory()?;
        let stack_room = stack::room(image, &memory);

        let mut qemu = Qemu::launch(sandbox, firmware, boot)?;
        for piece in stack_room.map(stack::paint).iter().chain(&memory.pieces) {
            qemu.write(piece);
        }
        let calendar = boot.epoch.duration_since(UNIX_EPOCH).unwrap_or_default();
        qemu.request(Request::PowerOn {
            unix_seconds: (calendar + boot.at.since_start()).as_secs(),
            ram: memory.ram.start,
            ram_length: memory.ram.length,
        });
        // The answer shows that the board is built, so a bad argument fails here and not later.
        qemu.read(Span::byte(0))?;

        // Each board, and each of its boots, loses frames of its own.
        let seed = boot.seed ^ boot.at.as_micros() ^ u64::from(boot.instance).reverse_bits();
        Ok(Self {
            qemu,
            lan: Lan::new(grabli_lan::Config { epoch: boot.epoch, seed }),
            inbound: Inbound::default(),
            console: Console::default(),
            pace: (boot.clock == Clock::Real).then(|| Pace::new(boot.at)),
            guard: Guard::new(boot.wall_guard),
            powered_on: boot.at,
            now: boot.at,
            quiet_until: boot.at,
            is_halted: false,
            image: image.clone(),
            board: *board,
            ram_contents: memory.reloaded(image, *board),
            retained: memory.retained,
            stack_room,
        })
    }

    fn drain_lan(&mut self, events: &mut Vec<Event>) {
        events.extend(std::iter::from_fn(|| self.lan.poll_event()));
        while let Some(bytes) = self.lan.poll_frame() {
            self.inbound.push(bytes.clone());
            events.push(Event::Frame { direction: Direction::ToDevice, bytes });
        }
    }

    /// Goes to the next moment at which the board or the network has something to do.
    fn step(&mut self, until: DeviceTime, events: &mut Vec<Event>) -> Result<(), Error> {
        let lan_deadline = self.lan.next_deadline().map(|due| due.max(self.now + MICROSECOND));
        let deadlines = [lan_deadline, self.inbound.next_offer(self.now)];
        let mut target = deadlines.into_iter().flatten().fold(until, DeviceTime::min);
        if self.inbound.due(self.now).len() > 0 {
            self.quiet_until = self.now;
        }
        if let Some(pace) = &mut self.pace {
            target = pace.wait(self.now, self.quiet_until, target);
        }
        if target < self.quiet_until || self.quiet_until == DeviceTime::NEVER {
            self.now = target;
        } else {
            self.emulate(target, events)?;
        }
        self.lan.advance(self.now);
        Ok(())
    }

    fn emulate(&mut self, target: DeviceTime, events: &mut Vec<Event>) -> Result<(), Error> {
        let (start, wall_start) = (self.now, Instant::now());
        self.qemu.request(Request::Skip { to: self.uptime(start) });
        for bytes in self.inbound.due(start) {
            self.qemu.request(Request::Frame { bytes });
        }
        self.qemu.request(Request::Run { until: self.uptime(target) });

        let (mut frames, mut halt) = (Vec::new(), None);
        let (now, quiet_until, accepted, idled) = loop {
            match self.qemu.next_report()? {
                Report::Stopped { now, quiet_until, accepted, idled } => {
                    break (now, quiet_until, accepted, idled);
                }
                Report::Memory { .. } => {}
                Report::Frame { bytes } => frames.push(bytes.to_vec()),
                Report::Console { bytes } => self.console.print(bytes, events),
                Report::Rebooted {} => self.ram_contents.iter().for_each(|p| self.qemu.write(p)),
                Report::Exited { status } => halt = Some(Halt::Exited(status)),
                Report::Crashed { crash } => {
                    halt = Some(Halt::Crashed(crash::describe(crash, &self.image, self.board)));
                }
            }
        };
        self.now = self.time_at(now).min(target);
        self.quiet_until = self.time_at(quiet_until);
        self.inbound.settle(start, accepted as usize);

        let idled = Duration::from_nanos(idled);
        let stuck =
            self.guard.watch(wall_start.elapsed(), self.now - start, idled, !frames.is_empty());
        for bytes in frames {
            self.lan.handle_frame(self.now, &bytes);
            events.push(Event::Frame { direction: Direction::FromDevice, bytes });
        }
        if let Some(halt) = halt.or(stuck) {
            self.drain_lan(events);
            self.console.finish_line(events);
            events.push(Event::Halted(halt));
            self.is_halted = true;
        }
        Ok(())
    }

    /// The shim's time, in nanoseconds.
    fn uptime(&self, time: DeviceTime) -> u64 {
        (time - self.powered_on).as_nanos().min(LONGEST_UPTIME.into()) as u64
    }

    fn time_at(&self, uptime: u64) -> DeviceTime {
        match uptime {
            ..LONGEST_UPTIME => self.powered_on + Duration::from_nanos(uptime),
            _ => DeviceTime::NEVER,
        }
    }
}

impl Device for Emulator {
    fn run(&mut self, until: DeviceTime, events: &mut Vec<Event>) -> Result<DeviceTime, Error> {
        let (until, known) = (until.max(self.now), events.len());
        if self.is_halted {
            if let Some(pace) = &mut self.pace {
                pace.wait(self.now, until, until);
            }
            self.now = until;
        }
        while !self.is_halted {
            self.drain_lan(events);
            if events.len() > known || self.now == until {
                break;
            }
            self.step(until, events)?;
        }
        Ok(self.now)
    }

    fn act(&mut self, connection: ConnectionId, action: Action) {
        if !self.is_halted {
            self.lan.act(self.now, connection, action);
        }
    }

    fn timekeeping(&self) -> Timekeeping {
        match &self.pace {
            Some(pace) => Timekeeping::Real { unwarpable: None, worst_lag: pace.worst_lag() },
            None => Timekeeping::Warped,
        }
    }

    fn peak_stack(&mut self) -> Option<u32> {
        stack::peak(&self.qemu.read(self.stack_room?).ok()?)
    }

    fn set_network(&mut self, network: &Network) -> bool {
        self.lan.set_network(network);
        true
    }

    fn held_ports(&self) -> Vec<u16> {
        self.lan.held_ports()
    }

    fn retained_memory(&mut self) -> Result<Option<Vec<u8>>, Error> {
        self.retained.map(|span| self.qemu.read(span)).transpose()
    }
}
