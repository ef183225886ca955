//! The tap's side of the hub. The cloud says which requests it holds, and later which of them it
//! has answered, so no reply is ever waited for that is not on its way.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;

use grabli_cloud::Turn;
use grabli_history::{Ask, Confirmation, ConnectionNo, DeviceTime, Handover, Listener};
use grabli_hub::{Centre, Delivery, Hub, PREFIX, Ticket, Time};
use grabli_scenario::profile::Sighting;
use grabli_scenario::{HubSetup, Server};
use grabli_wire::http::Reply;
use grabli_wire::mqtt::{Packet, PacketId};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::Error;
use crate::balancer::{Heard, await_reply, read_reply};
use crate::rules::Subject;
use crate::servers::send;
use crate::world::World;

/// What the hub and the broker have to do with each other.
#[derive(Default)]
pub(crate) struct Bridge {
    setup: HubSetup,
    filters: BTreeSet<String>,
    /// By payload.
    pushed: HashMap<Vec<u8>, Delivery>,
}

/// A request that the hub holds. To drop it is to hang up.
pub(crate) struct Parked {
    pub ticket: Ticket,
    pub upstream: UnixStream,
    centre: Centre,
}

/// A request of the testbed's own to the hub, as a user or another device would make it.
pub struct Call(Result<Reply, Parked>);

impl Parked {
    pub(crate) fn new(ticket: Ticket, upstream: UnixStream, world: &World<'_>) -> Self {
        Self { ticket, upstream, centre: world.servers.cloud.hub().centre.clone() }
    }
}

impl Drop for Parked {
    fn drop(&mut self) {
        self.centre.release(self.ticket);
    }
}

impl Call {
    pub fn is_held(&self) -> bool {
        self.0.as_ref().is_err_and(|parked| parked.centre.holds(parked.ticket))
    }

    /// None if it is still held, which ends it.
    pub fn reply(self) -> Result<Option<Reply>, Error> {
        let is_held = self.is_held();
        match self.0 {
            Ok(reply) => Ok(Some(reply)),
            Err(_) if is_held => Ok(None),
            Err(parked) => Ok(Some(read_reply(&parked.upstream, false)?.ok_or_else(hung_up)?)),
        }
    }
}

/// A held request takes two descriptors, and the usual soft limit is 1,024.
pub fn allow_many_connections() -> io::Result<()> {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, hard.min(1 << 16), hard)?)
}

impl World<'_> {
    pub(crate) fn call_hub(&mut self, method: &str, path: &str, body: &str) -> Result<Call, Error> {
        self.servers.cloud.expect(Turn { now: self.now, ..Turn::default() });
        let (upstream, length) = (self.servers.dial_balancer()?, body.len());
        let head = format!("{method} {PREFIX}/{path} HTTP/1.0\r\nContent-Length: {length}\r\n\r\n");
        send(&upstream, (head + body).as_bytes())?;
        Ok(Call(match await_reply(&upstream, false, self.servers.cloud.hub())? {
            Heard::Held(ticket) => Err(Parked::new(ticket, upstream, self)),
            Heard::Reply(reply) => Ok(reply.ok_or_else(hung_up)?),
        }))
    }

    pub(crate) fn hub_deadline(&self) -> DeviceTime {
        let deadline = self.servers.cloud.hub().centre.with(|hub, _| hub.next_deadline());
        deadline.map_or(DeviceTime::NEVER, |time| {
            let span = std::time::SystemTime::from(time).duration_since(self.history.setup.epoch);
            DeviceTime::from_micros(span.unwrap_or_default().as_nanos().div_ceil(1_000) as u64)
        })
    }

    /// Calls the hub at this moment.
    pub(crate) fn with_hub(
        &self,
        work: impl FnOnce(&mut Hub, Time) -> Result<(), grabli_hub::Error>,
    ) -> Result<(), Error> {
        let (centre, now) =
            (&self.servers.cloud.hub().centre, self.history.setup.calendar(self.now));
        match centre.advance(now.into()).and_then(|()| centre.with(work)) {
            // An OK that is late, or for nothing, is the device's affair.
            Ok(()) | Err(grabli_hub::Error::Refused(_)) => Ok(()),
            Err(error) => Err(grabli_cloud::Error::from(error).into()),
        }
    }

    pub(crate) fn restart_hub(&mut self, setup: Option<HubSetup>) -> Result<(), Error> {
        self.bridge.setup = setup.unwrap_or(self.bridge.setup);
        self.servers.cloud.hub().restart(self.bridge.setup)?;
        std::mem::take(&mut self.bridge.filters).iter().try_for_each(|it| self.bridge_filter(it))
    }

    pub(crate) fn bridge_filter(&mut self, filter: &str) -> Result<(), Error> {
        const FILTERS_LIMIT: usize = 1_000;
        if self.bridge.filters.len() < FILTERS_LIMIT && self.bridge.filters.insert(filter.into()) {
            self.with_hub(|hub, now| hub.bridge(now, filter))?;
        }
        Ok(())
    }

    /// With the broker down it is lost, and the hub will try again.
    pub(crate) fn push(&mut self, delivery: Delivery) -> Result<(), Error> {
        if self.servers.is_killed(Server::Broker) {
            return Ok(());
        }
        let device = self.history.boots.first().map_or("", |boot| &boot.id);
        let payload = self.settings.render(&delivery, device).into_bytes();
        self.publish(delivery.event.as_str(), &payload, false)?;
        self.bridge.pushed.insert(payload, delivery);
        Ok(())
    }

    pub(crate) fn pushed(&self, payload: &[u8]) -> Option<Delivery> {
        self.bridge.pushed.get(payload).cloned()
    }

    pub(crate) fn note_handover(
        &mut self,
        delivery: &Delivery,
        is_whole: bool,
        packet: Option<(ConnectionNo, PacketId)>,
    ) {
        self.history.hub.handovers.push(Handover {
            at: self.now,
            id: delivery.id.to_string(),
            publication: delivery.publication.0,
            listener: Listener::Device,
            is_whole,
            packet,
        });
    }

    /// The delivery that this message confirms, if it is an OK in a form of the device's own.
    pub(crate) fn ok_in(&self, connection: ConnectionNo, ask: &Ask) -> Option<String> {
        match (&self.settings.commands.ok, ask) {
            (Some(sign), _) => self.sighted(sign.in_message(ask.message()?)?),
            (None, Ask::Mqtt(Packet::PubAck(ack))) => {
                let mut handovers = self.history.hub.handovers.iter();
                handovers
                    .rfind(|it| it.packet == Some((connection, ack.id)))
                    .map(|it| it.id.clone())
            }
            (None, _) => None,
        }
    }

    pub(crate) fn hear_console(&mut self, line: &str) -> Result<(), Error> {
        let sighting = self.settings.commands.ok.as_ref().and_then(|sign| sign.in_line(line));
        self.confirm(sighting.and_then(|it| self.sighted(it)))
    }

    /// Passes an OK on to the hub, as the user's backend would.
    pub(crate) fn confirm(&mut self, id: Option<String>) -> Result<(), Error> {
        match id {
            Some(id) if self.note_ok(&id) => {
                self.with_hub(|hub, now| hub.confirm(now, id.parse()?))
            }
            _ => Ok(()),
        }
    }

    /// False if a fault loses it.
    pub(crate) fn note_ok(&mut self, id: &str) -> bool {
        let is_lost = self.bite(Subject::Ok).is_some();
        self.history.hub.confirmations.push(Confirmation { at: self.now, id: id.into(), is_lost });
        !is_lost
    }

    fn sighted(&self, sighting: Sighting) -> Option<String> {
        let mut handovers = self.history.hub.handovers.iter();
        let latest = || handovers.rfind(|it| it.listener == Listener::Device && it.is_whole);
        sighting.id.or_else(|| Some({ latest }()?.id.clone()))
    }
}

fn hung_up() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "nginx hung up on a request to the hub")
}
