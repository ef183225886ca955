//! One connection of a device. Its first bytes say which protocol it speaks, whatever the port.

use std::collections::VecDeque;
use std::time::Duration;

use grabli_history::{
    Ask, BootNo, Certificate, ConnectionNo, DeviceTime, Ending, ExchangeNo, Handshake, Push, Tls,
};
use grabli_hub::Ticket;
use grabli_link::{Action, ConnectionId};
use grabli_scenario::Effect;

use crate::Error;
use crate::http::{Http, REQUEST_TIMEOUT};
use crate::mqtt::Mqtt;
use crate::outbox::{Delivery, Item, LATENCY, Outbox};
use crate::rules::Subject;
use crate::tls::{Greeting, Session};
use crate::world::World;

/// The first byte of a TLS handshake record, and of an MQTT CONNECT.
const TLS: u8 = 0x16;
const MQTT: u8 = 0x10;
/// A device that ends a half-sent message sooner than this gave up on it, and did not finish it.
const ABANDONED: Duration = Duration::from_secs(1);
/// When the silent side of a connection that the device has closed is finally let go.
const LINGER: Duration = Duration::from_hours(1);

pub(crate) struct Line {
    pub boot: BootNo,
    pub id: ConnectionId,
    pub number: ConnectionNo,
    pub outbox: Outbox,
    pub is_over: bool,
    talk: Talk,
    last_active: DeviceTime,
    stall: Stall,
    held: VecDeque<Held>,
    device_closed: bool,
}

/// A message that a paused or busy server has yet to take.
struct Held {
    due: DeviceTime,
    exchange: ExchangeNo,
    raw: Vec<u8>,
    effects: Vec<Effect>,
}

enum Talk {
    Unknown,
    Greeting(Box<Greeting>),
    Http(Box<Http>),
    Mqtt(Box<Mqtt>),
}

/// Each message is stalled at most once.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stall {
    Possible,
    Due(DeviceTime),
    Until(DeviceTime),
    Done,
}

impl Line {
    pub(crate) fn open(
        boot: BootNo,
        id: ConnectionId,
        number: ConnectionNo,
        world: &mut World<'_>,
    ) -> Self {
        let mut outbox = Outbox::default();
        if let Some((fault, effect)) = world.bite(Subject::Connection) {
            world.history[number].bitten_by = Some(fault);
            Delivery::under(&[effect]).stop.inspect(|(_, stop)| outbox.stop(world.now, *stop));
        }
        let (talk, stall, held) = (Talk::Unknown, Stall::Possible, VecDeque::new());
        Self {
            boot,
            id,
            number,
            outbox,
            is_over: false,
            talk,
            last_active: world.now,
            stall,
            held,
            device_closed: false,
        }
    }

    pub(crate) fn speaks_mqtt(&self) -> bool {
        matches!(self.talk, Talk::Mqtt(_))
    }

    pub(crate) fn receive(&mut self, bytes: &[u8], world: &mut World<'_>) -> Result<(), Error> {
        self.last_active = world.now;
        let opened;
        let text = match (&mut self.talk, &self.outbox.tls) {
            (Talk::Unknown, None) if bytes.first() == Some(&TLS) => {
                self.talk = Talk::Greeting(Box::default());
                return self.receive(bytes, world);
            }
            (Talk::Greeting(_), _) => return self.greet(bytes, world),
            (_, None) => bytes,
            (_, Some(_)) => {
                opened = self.open_records(bytes, world);
                &opened
            }
        };
        if let (Talk::Unknown, Some(&first)) = (&self.talk, text.first()) {
            self.talk =
                if first == MQTT { Talk::Mqtt(Box::default()) } else { Talk::Http(Box::default()) };
        }
        match &mut self.talk {
            Talk::Http(http) => http.push(text),
            Talk::Mqtt(mqtt) => mqtt.push(text),
            Talk::Unknown | Talk::Greeting(_) => return Ok(()),
        }
        while world.history.flood.is_none()
            && let Some((ask, raw)) = self.next_message(world)?
        {
            let purpose = world.purpose(self.number, &ask);
            let (exchange, mut effects) =
                world.admit(self.number, ask, purpose, !self.outbox.is_shut);
            if self.stall == Stall::Done {
                self.stall = Stall::Possible;
            }
            if !self.outbox.is_shut {
                self.held.push_back(Held {
                    due: world.schedule(&mut effects),
                    exchange,
                    raw,
                    effects,
                });
                self.release(world)?;
            }
        }
        if self.stall == Stall::Possible
            && !self.unfinished().is_empty()
            && let Some((fault, Effect::Stall { by })) = world.bite(Subject::Flow)
        {
            world.history[self.number].bitten_by = Some(fault);
            self.stall = Stall::Due(world.now + by.0);
        }
        Ok(())
    }

    /// The server takes all that waits, now. With `fails`, it has fallen and answers none of it.
    pub(crate) fn hurry(&mut self, fails: bool, world: &mut World<'_>) -> Result<(), Error> {
        for held in &mut self.held {
            held.due = world.now;
            held.effects.extend(fails.then_some(Effect::Down {}));
        }
        self.release(world)
    }

    /// Forwards the messages whose turn has come.
    fn release(&mut self, world: &mut World<'_>) -> Result<(), Error> {
        while !self.awaits_hub()
            && let Some(Held { exchange, raw, effects, .. }) =
                self.held.pop_front_if(|it| it.due <= world.now)
        {
            match &mut self.talk {
                Talk::Http(http) => {
                    self.last_active = world.now;
                    http.forward(exchange, &raw, &effects, &mut self.outbox, world)?
                }
                Talk::Mqtt(mqtt) => {
                    mqtt.forward(exchange, &raw, &effects, &mut self.outbox, world)?
                }
                Talk::Unknown | Talk::Greeting(_) => {}
            }
            world.history[exchange].withheld |= self.device_closed;
        }
        if self.device_closed && self.held.is_empty() && !self.is_over {
            let linger = if self.outbox.is_shut && self.outbox.next_due().is_none() {
                LINGER
            } else {
                Duration::ZERO
            };
            self.outbox.force(world.now + linger, Item::Close(Ending::Device));
            self.hang_up()?;
        }
        Ok(())
    }

    /// The request that the hub holds.
    pub(crate) fn parked(&self) -> Option<Ticket> {
        if let Talk::Http(http) = &self.talk { http.parked() } else { None }
    }

    /// The hub has answered that request.
    pub(crate) fn resume(
        &mut self,
        command: Option<&grabli_hub::Delivery>,
        world: &mut World<'_>,
    ) -> Result<(), Error> {
        if let Talk::Http(http) = &mut self.talk {
            http.resume(command, &mut self.outbox, world)?;
        }
        self.last_active = world.now;
        self.release(world)
    }

    /// Ends that request with nginx's own page.
    pub(crate) fn fail_parked(&mut self, status: u16, world: &mut World<'_>) -> Result<(), Error> {
        self.parked().inspect(|ticket| world.servers.cloud.hub().fail(*ticket, status));
        self.resume(None, world)
    }

    /// nginx takes a FIN for the end of a request that it is still waiting on.
    fn awaits_hub(&self) -> bool {
        self.parked().is_some() && !self.device_closed
    }

    fn proxy_deadline(&self) -> Option<DeviceTime> {
        if let Talk::Http(http) = &self.talk { http.proxy_deadline() } else { None }
    }

    pub(crate) fn catch_up(&mut self, world: &mut World<'_>) -> Result<(), Error> {
        match &mut self.talk {
            Talk::Mqtt(mqtt) => mqtt.catch_up(self.number, &mut self.outbox, world),
            _ => Ok(()),
        }
    }

    /// The device sent FIN. It may still read what is on its way.
    pub(crate) fn device_closed(&mut self, world: &mut World<'_>) -> Result<(), Error> {
        self.note_ending(Ending::Device, world);
        self.device_closed = true;
        self.release(world)
    }

    pub(crate) fn end(&mut self, ending: Ending, world: &mut World<'_>) -> Result<(), Error> {
        self.note_ending(ending, world);
        self.is_over = true;
        self.hang_up()
    }

    pub(crate) fn next_deadline(&self) -> Option<DeviceTime> {
        let own = match self.stall {
            Stall::Due(_) => Some(self.last_active),
            Stall::Until(at) => Some(at),
            Stall::Possible | Stall::Done => {
                self.timeout().map(|(at, _)| at).filter(|_| self.outbox.next_due().is_none())
            }
        };
        let held = self.held.front().map(|it| it.due).filter(|_| !self.awaits_hub());
        [own, self.outbox.next_due(), held, self.proxy_deadline()].into_iter().flatten().min()
    }

    /// Does what is due.
    pub(crate) fn advance(
        &mut self,
        actions: &mut Vec<Action>,
        world: &mut World<'_>,
    ) -> Result<(), Error> {
        if self.proxy_deadline().is_some_and(|at| at <= world.now) {
            self.fail_parked(504, world)?;
        }
        if !self.held.is_empty() {
            self.release(world)?;
        }
        match self.stall {
            Stall::Due(until) => {
                self.stall = Stall::Until(until);
                actions.push(Action::StopReading);
            }
            Stall::Until(at) if at <= world.now => {
                (self.stall, self.last_active) = (Stall::Done, world.now);
                actions.push(Action::ResumeReading);
            }
            Stall::Until(_) => {}
            _ => {
                let timeout = self
                    .timeout()
                    .filter(|(at, _)| *at <= world.now && self.outbox.next_due().is_none());
                timeout.inspect(|(_, ending)| self.outbox.close(world.now, *ending));
            }
        }
        while !self.is_over
            && let Some(item) = self.outbox.pop_due(world.now)
        {
            match (item, actions.last_mut()) {
                (Item::Bytes(more), Some(Action::Send(bytes))) => bytes.extend(more),
                (Item::Bytes(bytes), _) => actions.push(Action::Send(bytes)),
                (Item::Answered(exchange), _) => {
                    let exchange = &mut world.history[exchange];
                    exchange.answered_at = Some(world.now);
                    exchange.withheld &= self.device_closed;
                    if !self.speaks_mqtt() {
                        self.last_active = world.now;
                    }
                }
                (Item::Pushed(publish), _) => world.history.pushes.push(Push {
                    at: world.now,
                    connection: self.number,
                    publish,
                }),
                (Item::Close(ending), _) => {
                    actions.push(Action::Close);
                    self.end(ending, world)?;
                }
                (Item::Reset, _) => {
                    actions.push(Action::Reset);
                    self.end(Ending::Fault, world)?;
                }
            }
        }
        Ok(())
    }

    /// The servers' own timers run on the wall clock, so the tap keeps those that a device feels.
    fn timeout(&self) -> Option<(DeviceTime, Ending)> {
        let (after, ending) = match &self.talk {
            _ if self.outbox.is_shut || !self.held.is_empty() || self.awaits_hub() => return None,
            Talk::Unknown | Talk::Greeting(_) => (REQUEST_TIMEOUT, Ending::Server),
            Talk::Http(http) => (http.timeout(), Ending::Server),
            Talk::Mqtt(mqtt) => mqtt.timeout()?,
        };
        Some((self.last_active + after, ending))
    }

    fn next_message(&mut self, world: &mut World<'_>) -> Result<Option<(Ask, Vec<u8>)>, Error> {
        match &mut self.talk {
            Talk::Http(http) => http.next(self.number, &mut self.outbox, world),
            Talk::Mqtt(mqtt) => Ok(mqtt.next(self.number, &mut self.outbox, world)),
            Talk::Unknown | Talk::Greeting(_) => Ok(None),
        }
    }

    fn unfinished(&self) -> &[u8] {
        match &self.talk {
            Talk::Http(http) => http.unfinished(),
            Talk::Mqtt(mqtt) => mqtt.unfinished(),
            Talk::Unknown | Talk::Greeting(_) => &[],
        }
    }

    fn hang_up(&mut self) -> Result<(), Error> {
        match &mut self.talk {
            Talk::Http(http) => http.hang_up(),
            Talk::Mqtt(mqtt) => mqtt.hang_up()?,
            Talk::Unknown | Talk::Greeting(_) => {}
        }
        Ok(())
    }

    fn note_ending(&mut self, ending: Ending, world: &mut World<'_>) {
        let connection = &mut world.history[self.number];
        if connection.ended.is_some() {
            return;
        }
        connection.ended = Some((world.now, ending));
        if let Some(tls) = connection
            .tls
            .as_mut()
            .filter(|tls| tls.handshake == Handshake::Unfinished && ending == Ending::Device)
        {
            tls.handshake = Handshake::Failed("the device hung up on seeing the certificate, with no alert. It may not trust the CA".into());
        }
        let is_stalled = matches!(self.stall, Stall::Due(_) | Stall::Until(_));
        let was_left =
            world.now - self.last_active >= ABANDONED && !is_stalled && ending != Ending::PowerCut;
        if was_left && !self.unfinished().is_empty() {
            world.note_unfinished(self.number, self.unfinished());
        }
    }

    fn greet(&mut self, bytes: &[u8], world: &mut World<'_>) -> Result<(), Error> {
        let Talk::Greeting(greeting) = &mut self.talk else { return Ok(()) };
        let Some(hello) = greeting.read(bytes).filter(|_| !self.outbox.is_shut) else {
            return Ok(());
        };
        self.talk = Talk::Unknown;
        let mut certificate = Certificate::Good;
        if let Some((fault, Effect::Present { certificate: chosen })) =
            world.bite(Subject::Handshake)
        {
            (certificate, world.history[self.number].bitten_by) = (chosen, Some(fault));
        }
        let server_name = hello.server_name();
        let history = &world.history;
        let names = server_name.iter().chain(history.names_looked_up.iter().take(16));
        let config = world.authority.config(
            certificate,
            names,
            history[self.number].dialled.ip(),
            history.setup.epoch,
        )?;
        world.history[self.number].tls =
            Some(Box::new(Tls { certificate, server_name, handshake: Handshake::Unfinished }));
        self.outbox.tls = Some(Box::new(Session::accept(hello, config)));
        self.receive(&[], world)
    }

    /// Gives the text in them, and sends what TLS has to say.
    fn open_records(&mut self, bytes: &[u8], world: &mut World<'_>) -> Vec<u8> {
        let Some(session) = &mut self.outbox.tls else { return Vec::new() };
        let (text, said) = session.open(bytes);
        let (handshake, has_failed) = (session.handshake(), session.has_failed());
        if !said.is_empty() {
            self.outbox.push(world.now + LATENCY, Item::Bytes(said));
        }
        if let Some(tls) = world.history[self.number]
            .tls
            .as_mut()
            .filter(|tls| tls.handshake == Handshake::Unfinished)
        {
            tls.handshake = handshake;
        }
        if has_failed {
            self.outbox.close(world.now + LATENCY, Ending::Server);
        }
        text
    }
}
