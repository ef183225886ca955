//! One run: devices and the tap, stepped on one clock.

mod commands;
mod fleet;
mod pipeline;
mod report;
mod steps;
mod waits;
mod watch;

use std::time::{Duration, Instant};

use grabli_history::{Boot as BootRecord, BootNo, DeviceTime, Habits, History, Instance};
use grabli_link::{Boot, Clock, Device, Event, Network, Timekeeping};
use grabli_scenario::profile::Kind;
use grabli_scenario::{Defaults, Scenario, Store};
use grabli_tap::{Servers, Tap};

pub(crate) use fleet::ids as fleet_ids;
pub use pipeline::Client;

use crate::device::Unit;
use crate::{Error, Session};

/// Wall time in which a device must let some device time pass.
const WALL_GUARD: Duration = Duration::from_secs(15);
/// How far one of several devices may run ahead of the others.
const WARPED_QUANTUM: Duration = Duration::from_secs(1);
const REAL_QUANTUM: Duration = Duration::from_millis(2);

pub(crate) struct Run<'a> {
    session: &'a Session,
    habits: &'a Habits,
    defaults: Defaults,
    seed: u64,
    tap: Tap<'a>,
    devices: Vec<Running>,
    /// It runs in place of the devices, and borrows its ids.
    fleet: Option<fleet::Fleet<'a>>,
    fleet_ids: &'a [String],
    /// So does this.
    stage: Option<pipeline::Stage>,
    /// What steps have done to the network for good, and what the devices were last told.
    network: Network,
    network_set: Network,
    /// How the clocks of devices that are gone were kept.
    timekeeping: Timekeeping,
    worst_lag: Duration,
    peak_stack: Option<u32>,
}

struct Running {
    device: Box<dyn Device>,
    unit: Unit,
    boot: BootNo,
    now: DeviceTime,
    /// What it did at `now`. This waits until every other device has got that far.
    events: Vec<Event>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(
        session: &'a Session,
        servers: &'a mut Servers,
        habits: &'a Habits,
        scenario: Option<&'a Scenario>,
        fleet_ids: &'a [String],
    ) -> Result<Self, Error> {
        let [a, b, c, d, e, f, g, h, ..] = session.derive(scenario.map_or("watch", |it| &it.id.0));
        let seed = u64::from_le_bytes([a, b, c, d, e, f, g, h]);
        if session.is_on_real_clock() {
            servers.start_all()?;
        }
        let (setup, is_firmware) = (session.setup(), session.device.kind() == Kind::Firmware);
        let settings = session.cloud_settings(habits, setup.epoch, seed);
        let mut tap = Tap::new(servers, &session.authority, settings, setup, is_firmware)?;
        if scenario.is_some_and(|it| it.store == Store::Pipeline) {
            tap.servers().store_in_pipeline()?;
        }
        let (devices, network, network_set, worst_lag, peak_stack) = Default::default();
        let defaults = scenario.map(|scenario| scenario.defaults).unwrap_or_default();
        Ok(Self {
            session,
            habits,
            defaults,
            seed,
            tap,
            devices,
            fleet: None,
            fleet_ids,
            stage: None,
            network,
            network_set,
            timekeeping: Timekeeping::Warped,
            worst_lag,
            peak_stack,
        })
    }

    /// Also gives the most stack that a device used.
    pub(crate) fn finish(mut self) -> Result<(History, Option<u32>), Error> {
        while let Some(running) = self.devices.pop() {
            self.retire(running);
        }
        if let Timekeeping::Real { worst_lag, .. } = &mut self.timekeeping {
            *worst_lag = self.worst_lag;
        }
        let mut history = self.tap.into_history();
        history.setup.timekeeping = self.timekeeping;
        Ok((history, self.peak_stack))
    }

    fn history(&self) -> &History {
        self.tap.history()
    }

    fn now(&self) -> DeviceTime {
        self.tap.now()
    }

    /// Whether nothing more can be learnt from this run.
    fn is_over(&self) -> bool {
        let history = self.history();
        history.flood.is_some()
            || history.stall.is_some()
            || self.devices.iter().any(|it| history[it.boot].halt.is_some())
    }

    /// A program can turn out to be unwarpable only once it has started a child.
    fn device_keeps_real_time(&self) -> bool {
        self.devices
            .first()
            .is_some_and(|it| matches!(it.device.timekeeping(), Timekeeping::Real { .. }))
    }

    fn power_on(&mut self, unit: Unit) -> Result<(), Error> {
        let (at, instance) = (self.now(), self.devices.len() as u32);
        let (id, name) = (unit.id.clone(), unit.name.clone());
        let history = self.tap.history_mut();
        let number = history.add_boot(BootRecord {
            at,
            instance: Instance(instance),
            id,
            name,
            sensor: unit.sensor,
            halt: None,
        });
        history.setup.elsewhere = unit.elsewhere(self.habits.tls);
        let boot = Boot {
            clock: self.session.clock,
            at,
            epoch: history.setup.epoch,
            instance,
            seed: self.seed,
            wall_guard: WALL_GUARD,
        };
        let mut device = self.session.power_on(&unit, number.0, &boot, self.tap.servers())?;
        device.set_network(&self.network_set);
        self.devices.push(Running { device, unit, boot: number, now: at, events: Vec::new() });
        Ok(())
    }

    fn power_off(&mut self) -> Result<Vec<Unit>, Error> {
        self.fleet = None;
        self.tap.expect_crowd(false);
        let mut units = Vec::new();
        for mut running in std::mem::take(&mut self.devices) {
            running.unit.retained = running.device.retained_memory()?;
            self.tap.power_cut(running.boot)?;
            units.push(self.retire(running));
        }
        Ok(units)
    }

    fn retire(&mut self, mut running: Running) -> Unit {
        self.peak_stack = self.peak_stack.max(running.device.peak_stack());
        match (running.device.timekeeping(), &self.timekeeping) {
            (real @ Timekeeping::Real { worst_lag, .. }, _) => {
                (self.timekeeping, self.worst_lag) = (real, self.worst_lag.max(worst_lag))
            }
            (kept, Timekeeping::Warped) => self.timekeeping = kept,
            _ => {}
        }
        running.unit
    }

    /// Runs until a device or the tap does something, or until `limit`.
    fn step(&mut self, limit: DeviceTime) -> Result<(), Error> {
        if let Some(fleet) = &mut self.fleet {
            return fleet.step(limit, &mut self.tap);
        } else if let Some(stage) = &mut self.stage {
            return stage.step(limit, &mut self.tap);
        }
        self.act()?;
        let now = self.now();
        let mut until = limit.min(self.tap.next_deadline());
        if self.devices.len() > 1 {
            let is_real = self.session.clock == Clock::Real || self.device_keeps_real_time();
            until = until.min(now + if is_real { REAL_QUANTUM } else { WARPED_QUANTUM });
        }
        for running in self.devices.iter_mut().filter(|it| it.events.is_empty() && it.now <= until)
        {
            running.now = running.device.run(until, &mut running.events)?;
        }
        let reached = self.devices.iter().map(|it| it.now).min().unwrap_or(until);
        self.tap.set_time(reached);
        let busy = Instant::now();
        for running in self.devices.iter_mut().filter(|it| it.now <= reached) {
            for event in running.events.drain(..) {
                tracing::trace!(at = %reached, ?event);
                self.tap.handle(running.boot, event)?;
            }
        }
        self.worst_lag = self.worst_lag.max(busy.elapsed());
        self.act()
    }

    /// Does to the devices what is due.
    fn act(&mut self) -> Result<(), Error> {
        let devices = &mut self.devices;
        self.tap.advance(|boot, connection, action| {
            tracing::trace!(?connection, ?action);
            if let Some(running) = devices.iter_mut().find(|it| it.boot == boot) {
                running.device.act(connection, action);
            }
        })?;
        let mut network = self.network.clone();
        self.tap.impair(&mut network);
        if network != self.network_set {
            self.devices.iter_mut().for_each(|running| _ = running.device.set_network(&network));
            self.network_set = network;
        }
        Ok(())
    }
}
