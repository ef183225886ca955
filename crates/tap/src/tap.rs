use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use grabli_cloud::{Cloud, Settings, Turn};
use grabli_history::{
    BootNo, Command, Connection, ConnectionNo, DeviceTime, Ending, Fault, FaultNo, History,
    Line as ConsoleLine, Segment, Setup, Telemetry,
};
use grabli_link::{Action, ConnectionId, Direction, Event, Network};
use grabli_scenario::{Effect, HubSetup, Point, Server, Traffic, Window};
use grabli_wire::http::Reply;

use crate::crowd::Crowd;
use crate::line::Line;
use crate::outbox::{Item, Outbox};
use crate::rules::Rules;
use crate::servers::send;
use crate::world::World;
use crate::{Authority, Call, Error, Limits, Servers};

/// The capture ends here, and the oldest console lines go.
const CAPTURE_LIMIT: usize = 8 << 20;
const CONSOLE_LIMIT: usize = 64 << 20;
/// Connections that one device may hold open.
const OPEN_LIMIT: usize = 200;
const CONNECTIONS_LIMIT: usize = 3_000_000;
const NAMES_LIMIT: usize = 100;

type LineKey = (BootNo, ConnectionId);

/// Events go in with the time, and actions come out of [`Tap::advance`].
pub struct Tap<'a> {
    world: World<'a>,
    lines: BTreeMap<LineKey, Line>,
    /// An entry may be stale. Waking a line early does no harm to it.
    timers: BinaryHeap<Reverse<(DeviceTime, LineKey)>>,
    captures_frames: bool,
    captured: usize,
    console_bytes: usize,
}

impl<'a> Tap<'a> {
    /// With `captures_frames`, the capture has the device's Ethernet frames instead of its streams.
    pub fn new(
        servers: &'a mut Servers,
        authority: &'a Authority,
        settings: Settings,
        setup: Setup,
        captures_frames: bool,
    ) -> Result<Self, Error> {
        let settings = Arc::new(settings);
        servers.cloud.begin(settings.clone())?;
        let (history, rules) = (History { setup, ..History::default() }, Rules::new(settings.seed));
        let world = World {
            now: DeviceTime::START,
            history,
            rules,
            capacity: Default::default(),
            upstreams: Default::default(),
            crowd: None,
            bridge: Default::default(),
            settings,
            servers,
            authority,
            broker_stirred: false,
        };
        Ok(Self {
            world,
            lines: BTreeMap::new(),
            timers: BinaryHeap::new(),
            captures_frames,
            captured: 0,
            console_bytes: 0,
        })
    }

    pub fn history(&self) -> &History {
        &self.world.history
    }

    pub fn history_mut(&mut self) -> &mut History {
        &mut self.world.history
    }

    pub fn servers(&mut self) -> &mut Servers {
        self.world.servers
    }

    pub fn cloud(&self) -> &Cloud {
        &self.world.servers.cloud
    }

    pub fn now(&self) -> DeviceTime {
        self.world.now
    }

    /// Moves the clock. Call it before handing in what happened at that time.
    pub fn set_time(&mut self, now: DeviceTime) {
        self.world.now = self.world.now.max(now);
        self.world.history.end = self.world.now;
    }

    pub fn into_history(self) -> History {
        self.world.history
    }

    pub fn handle(&mut self, boot: BootNo, event: Event) -> Result<(), Error> {
        let (now, history) = (self.world.now, &mut self.world.history);
        match event {
            Event::Connected { connection, dialled } => {
                let number = history.add_connection(Connection {
                    boot,
                    opened: now,
                    dialled,
                    tls: None,
                    bitten_by: None,
                    ended: None,
                });
                self.lines.insert(
                    (boot, connection),
                    Line::open(boot, connection, number, &mut self.world),
                );
                self.check_connections(boot);
                self.on_line((boot, connection), |_, _| Ok(()))?;
            }
            Event::Received { connection, bytes } => {
                let Some(number) = self.lines.get(&(boot, connection)).map(|line| line.number)
                else {
                    return Ok(());
                };
                self.count(number, Direction::FromDevice, &bytes);
                self.on_line((boot, connection), |line, world| line.receive(&bytes, world))?;
                self.hear_broker(Some((boot, connection)))?;
                self.hear_hub()?;
                if std::mem::take(&mut self.world.capacity.has_just_fallen) {
                    self.on_lines(|_| true, |line, world| line.hurry(true, world))?;
                }
            }
            Event::Closed { connection } => {
                self.on_line((boot, connection), Line::device_closed)?
            }
            Event::Reset { connection } => {
                self.on_line((boot, connection), |line, world| line.end(Ending::Device, world))?
            }
            Event::LookedUp { name } => {
                if history.names_looked_up.len() < NAMES_LIMIT
                    && !history.names_looked_up.contains(&name)
                {
                    history.names_looked_up.push(name);
                }
            }
            Event::Console { line } => {
                self.world.hear_console(&line)?;
                let history = &mut self.world.history;
                self.console_bytes += line.len() + size_of::<ConsoleLine>();
                history.console.push(ConsoleLine { at: now, boot, text: line });
                if self.console_bytes > CONSOLE_LIMIT {
                    let dropped = history.console.drain(..history.console.len() / 2);
                    self.console_bytes -=
                        dropped.map(|it| it.text.len() + size_of::<ConsoleLine>()).sum::<usize>();
                }
            }
            Event::Frame { direction, bytes } => self.capture(None, direction, &bytes),
            Event::Halted(halt) => history[boot].halt = Some((now, halt)),
        }
        Ok(())
    }

    /// When [`Tap::advance`] next has work.
    pub fn next_deadline(&mut self) -> DeviceTime {
        // Each wake-up of an emulator costs wall time, so stale timers go first.
        while let Some(&Reverse((at, key))) = self.timers.peek()
            && self.lines.get(&key).and_then(Line::next_deadline) != Some(at)
        {
            self.timers.pop();
        }
        let next = self.timers.peek().map_or(DeviceTime::NEVER, |Reverse((at, _))| *at);
        next.min(self.world.hub_deadline())
            .min(self.crowd_deadline())
            .min(self.world.rules.next_end(&self.world.history.faults))
    }

    /// Ends the faults and sends the answers that are due.
    pub fn advance(
        &mut self,
        mut act: impl FnMut(BootNo, ConnectionId, Action),
    ) -> Result<(), Error> {
        if self.crowd_deadline() <= self.world.now {
            self.hear_crowd()?;
        }
        self.heal(false)?;
        self.hear_hub()?;
        let mut actions = Vec::new();
        while let Some(&Reverse((at, key))) = self.timers.peek()
            && at <= self.world.now
        {
            self.timers.pop();
            let Some(number) = self
                .lines
                .get(&key)
                .filter(|it| it.next_deadline() == Some(at))
                .map(|it| it.number)
            else {
                continue;
            };
            self.on_line(key, |line, world| line.advance(&mut actions, world))?;
            for action in actions.drain(..) {
                if let Action::Send(bytes) = &action {
                    self.count(number, Direction::ToDevice, bytes);
                }
                act(key.0, key.1, action);
            }
        }
        Ok(())
    }

    /// While this is on, requests overlap. A device must await each reply or reset the connection,
    /// and the history lags by up to a round trip, until [`Tap::hear_crowd`].
    pub fn expect_crowd(&mut self, is_expected: bool) {
        self.world.crowd = is_expected.then(Crowd::default);
    }

    /// Awaits the replies to all overlapping requests.
    pub fn hear_crowd(&mut self) -> Result<(), Error> {
        let Some(crowd) = &mut self.world.crowd else { return Ok(()) };
        let (replies, known) = (crowd.await_all()?, self.world.history.rows.len());
        self.world.read_store()?;
        let turns = BTreeMap::from_iter(replies.iter().map(|it| it.0.exchange).zip(0..));
        self.world.history.rows[known..].sort_by_key(|row| turns.get(&row.exchange));
        for (asked, reply) in replies {
            let number = self.world.history[asked.exchange].connection;
            let boot = self.world.history[number].boot;
            let key = self.lines_of(boot).find(|key| self.lines[key].number == number);
            match key {
                Some(key) => self.on_line(key, |line, world| {
                    asked.answer(reply, &mut line.outbox, world);
                    Ok(())
                })?,
                None => _ = asked.answer(reply, &mut Outbox::default(), &mut self.world),
            }
        }
        Ok(())
    }

    /// From now on, faults on readings spare what this does not take for one, such as a heartbeat.
    pub fn aim_at(&mut self, telemetry: Telemetry) {
        Arc::make_mut(&mut self.world.settings).telemetry = telemetry;
    }

    pub fn arm(
        &mut self,
        effect: Effect,
        window: Window,
        limits: Limits,
    ) -> Result<FaultNo, Error> {
        let traffic = window.on.unwrap_or(effect.default_traffic());
        let only = match window.on {
            Some(Traffic::Connect) => ", for CONNECT",
            Some(Traffic::Subscribe) => ", for SUBSCRIBE",
            Some(Traffic::Ping) => ", for PINGREQ",
            Some(Traffic::Login) => ", for the login",
            Some(Traffic::Poll) => ", for a poll",
            Some(Traffic::Command) => ", for a command",
            Some(Traffic::Ok) => ", for an OK",
            Some(Traffic::OneReading) => ", for one reading",
            _ => "",
        };
        let number = self.world.history.add_fault(Fault {
            description: format!("{effect}{only}"),
            armed: self.world.now,
            benign: effect.is_benign(),
            silent: matches!(
                effect,
                Effect::Silence { .. } | Effect::Withhold {} | Effect::Pause {}
            ),
            ..Fault::default()
        });
        // A connection that is already open would never meet these.
        let is_outage = matches!(effect, Effect::Down {} | Effect::Kill { server: Server::Broker });
        let ends_all = matches!(
            effect,
            Effect::Present { .. }
                | Effect::Cut { at: Point::Connect, .. }
                | Effect::Silence { at: Point::Connect }
        );
        let ends_mqtt = is_outage || matches!(traffic, Traffic::Connect | Traffic::Subscribe);
        let ended = self.reset_lines(|line| ends_all || ends_mqtt && line.speaks_mqtt())?;
        if matches!(effect, Effect::Down {} | Effect::Kill { server: Server::Backend }) {
            self.hear_hub()?;
            self.on_lines(|it| it.parked().is_some(), |line, world| line.fail_parked(502, world))?;
        }
        if let Effect::Kill { server } = effect {
            self.world.servers.kill(server);
        }
        self.world.rules.arm(number, effect, window, limits);
        if ended > 0 && is_outage {
            self.world.rules.bite(number, self.world.now, &mut self.world.history.faults);
        }
        Ok(number)
    }

    /// Records a fault that takes no time.
    pub fn note_fault(&mut self, description: &str) {
        let now = self.world.now;
        let (first_bite, healed) = (Some(now), Some(now));
        self.world.history.add_fault(Fault {
            description: description.into(),
            armed: now,
            first_bite,
            bites: 1,
            healed,
            ..Fault::default()
        });
    }

    pub fn heal_all(&mut self) -> Result<(), Error> {
        self.heal(true)
    }

    /// What the faults in force do to an emulated board's frames.
    pub fn impair(&self, network: &mut Network) {
        for effect in self.world.rules.effects() {
            if let Effect::Network { loss, delay, jitter, bytes_per_second } = *effect {
                (network.loss, network.delay, network.jitter) = (loss.0, delay.0, jitter.0);
                network.bytes_per_second = bytes_per_second.map(|rate| rate.0);
            }
        }
    }

    pub fn disconnect(&mut self) -> Result<(), Error> {
        self.reset_lines(|_| true).map(drop)
    }

    pub fn power_cut(&mut self, boot: BootNo) -> Result<(), Error> {
        let keys: Vec<_> = self.lines_of(boot).collect();
        keys.into_iter()
            .try_for_each(|key| self.on_line(key, |line, world| line.end(Ending::PowerCut, world)))
    }

    pub fn publish(&mut self, command: Command, retain: bool) -> Result<(), Error> {
        self.world.publish(&command.topic, &command.payload, retain)?;
        self.world.history.commands.push(command);
        self.hear_broker(None)
    }

    /// Sends a request of the testbed's own through `lb`.
    pub fn probe(&mut self, request: &str) -> Result<Reply, Error> {
        self.cloud().expect(Turn { now: self.world.now, ..Turn::default() });
        let upstream = self.world.servers.dial_balancer()?;
        send(&upstream, request.as_bytes())?;
        let reply = crate::balancer::read_reply(&upstream, false)?;
        Ok(reply.ok_or(std::io::Error::from(std::io::ErrorKind::UnexpectedEof))?)
    }

    /// The same, to a path below the hub's. The hub may hold it.
    pub fn call_hub(&mut self, method: &str, path: &str, body: &str) -> Result<Call, Error> {
        let call = self.world.call_hub(method, path, body)?;
        self.hear_hub().map(|()| call)
    }

    /// With no set-up, it keeps the one that it has.
    pub fn restart_hub(&mut self, setup: Option<HubSetup>) -> Result<(), Error> {
        self.world.restart_hub(setup)?;
        self.hear_hub()
    }

    pub fn holds_a_poll(&self) -> bool {
        self.lines.values().any(|line| line.parked().is_some())
    }

    fn crowd_deadline(&self) -> DeviceTime {
        self.world.crowd.as_ref().map_or(DeviceTime::NEVER, Crowd::due)
    }

    /// Moves the hub's clock, and hands on what it has for devices.
    fn hear_hub(&mut self) -> Result<(), Error> {
        loop {
            self.world.with_hub(|_, _| Ok(()))?;
            let news = self.cloud().hub().centre.take_news();
            if news.answered.is_empty() && news.pushes.is_empty() {
                return Ok(());
            }
            for (ticket, command) in news.answered {
                self.on_lines(
                    |line| line.parked() == Some(ticket),
                    |line, world| line.resume(command.as_ref(), world),
                )?;
            }
            news.pushes.into_iter().try_for_each(|delivery| self.world.push(delivery))?;
            self.hear_broker(None)?;
        }
    }

    fn heal(&mut self, all: bool) -> Result<(), Error> {
        for effect in self.world.rules.heal(self.world.now, all, &mut self.world.history.faults) {
            match effect {
                Effect::Kill { server } => self.world.servers.revive(server)?,
                Effect::Pause {} => {
                    self.on_lines(|_| true, |line, world| line.hurry(false, world)).map(drop)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn hear_broker(&mut self, but: Option<LineKey>) -> Result<(), Error> {
        if std::mem::take(&mut self.world.broker_stirred) {
            self.on_lines(
                |line| line.speaks_mqtt() && Some((line.boot, line.id)) != but,
                Line::catch_up,
            )?;
        }
        Ok(())
    }

    fn reset_lines(&mut self, which: impl Fn(&Line) -> bool) -> Result<usize, Error> {
        self.on_lines(
            |line| !line.outbox.is_shut && which(line),
            |line, world| {
                line.outbox.force(world.now, Item::Reset);
                Ok(())
            },
        )
    }

    fn on_lines(
        &mut self,
        which: impl Fn(&Line) -> bool,
        work: impl Fn(&mut Line, &mut World<'a>) -> Result<(), Error>,
    ) -> Result<usize, Error> {
        let keys: Vec<_> =
            self.lines.iter().filter(|(_, line)| which(line)).map(|(key, _)| *key).collect();
        keys.iter().try_for_each(|key| self.on_line(*key, &work)).map(|()| keys.len())
    }

    fn on_line(
        &mut self,
        key: LineKey,
        work: impl FnOnce(&mut Line, &mut World<'a>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some(line) = self.lines.get_mut(&key) else { return Ok(()) };
        work(line, &mut self.world)?;
        if line.is_over {
            self.lines.remove(&key);
        } else {
            self.timers.extend(line.next_deadline().map(|at| Reverse((at, key))));
        }
        Ok(())
    }

    fn lines_of(&self, boot: BootNo) -> impl Iterator<Item = LineKey> {
        self.lines
            .range((boot, ConnectionId(0))..=(boot, ConnectionId(u32::MAX)))
            .map(|(key, _)| *key)
    }

    fn check_connections(&mut self, boot: BootNo) {
        let is_open = |key: &LineKey| self.world.history[self.lines[key].number].ended.is_none();
        if self.lines_of(boot).filter(is_open).count() > OPEN_LIMIT {
            self.world.flood(format!("it holds more than {OPEN_LIMIT} connections open"));
        } else if self.world.history.connections.len() > CONNECTIONS_LIMIT {
            self.world.flood(format!("it opened {CONNECTIONS_LIMIT} connections in one run"));
        }
    }

    fn count(&mut self, connection: ConnectionNo, direction: Direction, bytes: &[u8]) {
        self.world.history.bytes += bytes.len() as u64;
        if !self.captures_frames {
            self.capture(Some(connection), direction, bytes);
        }
    }

    fn capture(&mut self, connection: Option<ConnectionNo>, direction: Direction, bytes: &[u8]) {
        self.captured += bytes.len() + size_of::<Segment>();
        if self.captured <= CAPTURE_LIMIT {
            self.world.history.capture.push(Segment {
                at: self.world.now,
                direction,
                connection,
                bytes: bytes.into(),
            });
        }
    }
}
