//! Thousands of instances of the reference device's core in this process, each with its own state
//! and seed. Their bytes go through the tap and the real servers like any device's.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::net::SocketAddr;

use grabli_device::{Config, Device, Event as Wish, Instant, Options};
use grabli_history::{Boot, BootNo, DeviceTime, Instance};
use grabli_link::{Action, ConnectionId, Event};
use grabli_scenario::{FleetStep, Jitter, Step};
use grabli_tap::Tap;

use crate::Error;

const HOST: &str = "api.grabli.test";
const DIALLED: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(grabli_lan::SERVER_ADDRESS), 80);

pub(super) struct Fleet<'a> {
    members: Vec<Member<'a>>,
    first_boot: u32,
    /// An entry may be stale, and waking a core early does no harm.
    wakes: BinaryHeap<Reverse<(DeviceTime, u32)>>,
}

struct Member<'a> {
    core: Device<'a, 8>,
    connection: ConnectionId,
    wake: DeviceTime,
}

/// An id for each device of the largest fleet in these steps. A core seeds its jitter from it.
pub(crate) fn ids(steps: &[Step], seed: u64) -> Vec<String> {
    let sizes = steps.iter().filter_map(|step| {
        if let Step::Fleet(fleet) = step { Some(fleet.devices.0) } else { None }
    });
    (1..=sizes.max().unwrap_or(0)).map(|number| format!("fleet-{seed}-{number}")).collect()
}

impl<'a> Fleet<'a> {
    /// They all take a reading now, as after a power cut in a town, and the next in an hour.
    pub(super) fn boot(
        step: &FleetStep,
        ids: &'a [String],
        tap: &mut Tap<'_>,
    ) -> Result<Self, Error> {
        let broken = |error: &dyn std::fmt::Display| {
            Error::Testbed(format!("cannot set up the fleet: {error}"))
        };
        let defect = match step.jitter {
            Jitter::Full => None,
            Jitter::None => Some("defect=no-jitter"),
            Jitter::SharedSeed => Some("defect=shared-seed"),
        };
        let options = Options::parse(["interval=1h", "keep-alive=yes"].into_iter().chain(defect))
            .map_err(|error| broken(&error))?;
        tap.expect_crowd(true);
        let (at, first_boot) = (tap.now(), tap.history().boots.len() as u32);
        let mut fleet = Self { members: Vec::new(), first_boot, wakes: BinaryHeap::new() };
        for (number, id) in (0..step.devices.0).zip(ids) {
            let config = Config::new(options, id, id, HOST).map_err(|error| broken(&error))?;
            tap.history_mut().add_boot(Boot {
                at,
                instance: Instance(number),
                id: id.clone(),
                ..Boot::default()
            });
            fleet.members.push(Member {
                core: Device::new(config, instant(at)),
                connection: ConnectionId(0),
                wake: at,
            });
            fleet.wakes.push(Reverse((at, number)));
        }
        Ok(fleet)
    }

    /// Runs until a device or the tap does something, or until `limit`.
    pub(super) fn step(&mut self, limit: DeviceTime, tap: &mut Tap<'_>) -> Result<(), Error> {
        let next_wake = self.wakes.peek().map_or(DeviceTime::NEVER, |Reverse((at, _))| *at);
        let until = limit.min(next_wake).min(tap.next_deadline());
        tap.set_time(until);
        let now = tap.now();
        tap.advance(|boot, connection, action| {
            let number = boot.0.wrapping_sub(self.first_boot);
            let Some(member) =
                self.members.get_mut(number as usize).filter(|it| it.connection == connection)
            else {
                return;
            };
            match action {
                Action::Send(bytes) => member.core.handle_received(instant(now), &bytes),
                Action::Close => member.core.handle_closed(instant(now)),
                Action::Reset => member.core.handle_failed(instant(now)),
                Action::StopReading | Action::ResumeReading => {}
            }
            member.wake = now;
            self.wakes.push(Reverse((now, number)));
        })?;
        while let Some(&Reverse((at, number))) =
            self.wakes.peek().filter(|Reverse((at, _))| *at <= now)
        {
            self.wakes.pop();
            let member = &mut self.members[number as usize];
            if member.wake == at {
                member.run(BootNo(self.first_boot + number), tap)?;
                self.wakes.push(Reverse((member.wake, number)));
            }
        }
        Ok(())
    }
}

impl Member<'_> {
    fn run(&mut self, boot: BootNo, tap: &mut Tap<'_>) -> Result<(), Error> {
        let (now, mut buffer) = (instant(tap.now()), [0; 1024]);
        while let Some(wish) = self.core.poll(now) {
            let connection = self.connection;
            match wish {
                Wish::Connect { .. } => {
                    tap.handle(boot, Event::Connected { connection, dialled: DIALLED })?;
                    self.core.handle_connected(now);
                }
                Wish::Close | Wish::Abort => {
                    self.connection.0 += 1;
                    tap.handle(boot, Event::Reset { connection })?;
                }
                _ => {}
            }
        }
        while let length @ 1.. = self.core.poll_transmit(&mut buffer) {
            tap.handle(
                boot,
                Event::Received { connection: self.connection, bytes: buffer[..length].into() },
            )?;
        }
        self.wake =
            DeviceTime::from_micros(self.core.poll_timeout().as_millis().saturating_mul(1000));
        Ok(())
    }
}

fn instant(at: DeviceTime) -> Instant {
    Instant::from_millis(at.as_micros() / 1000)
}
