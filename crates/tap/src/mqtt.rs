//! One device connection that speaks MQTT, and its own connection to Mosquitto.

use std::os::unix::net::UnixStream;
use std::time::Duration;

use grabli_history::{Answer, Ask, ConnectionNo, Ending, ExchangeNo, Message, Purpose};
use grabli_scenario::{Effect, Point, Server};
use grabli_wire::Framed;
use grabli_wire::mqtt::{Broken, Packet, Reader, encode};

use crate::Error;
use crate::http::{REQUEST_TIMEOUT, delivery_under};
use crate::outbox::{Delivery, Item, LATENCY, Outbox, Stop};
use crate::rules::Subject;
use crate::servers::{receive, send};
use crate::world::World;

#[derive(Default)]
pub(crate) struct Mqtt {
    reader: Reader,
    upstream: Option<(UnixStream, Reader)>,
    /// As CONNECT has set it.
    patience: Option<Option<Duration>>,
    is_broken: bool,
}

impl Mqtt {
    pub(crate) fn unfinished(&self) -> &[u8] {
        self.reader.unfinished()
    }

    /// Mosquitto's own timer is on the wall clock.
    pub(crate) fn timeout(&self) -> Option<(Duration, Ending)> {
        match self.patience {
            None => Some((REQUEST_TIMEOUT, Ending::Server)),
            Some(patience) => Some((patience?, Ending::KeepAlive)),
        }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        if !self.is_broken {
            self.reader.push(bytes);
        }
    }

    /// The next whole packet, and its bytes.
    pub(crate) fn next(
        &mut self,
        number: ConnectionNo,
        outbox: &mut Outbox,
        world: &mut World<'_>,
    ) -> Option<(Ask, Vec<u8>)> {
        match self.reader.next_packet() {
            Ok(packet) => packet.map(|Framed { message, raw }| (Ask::Mqtt(message), raw)),
            // A broker closes on a malformed packet, and says nothing that a device could use.
            Err(broken) => {
                self.is_broken = true;
                world.note_garbage(number, &broken, std::mem::take(&mut self.reader).unfinished());
                if broken == Broken::Endless {
                    world.flood(broken);
                }
                outbox.close(world.now + LATENCY, Ending::Server);
                None
            }
        }
    }

    pub(crate) fn forward(
        &mut self,
        exchange: ExchangeNo,
        raw: &[u8],
        effects: &[Effect],
        outbox: &mut Outbox,
        world: &mut World<'_>,
    ) -> Result<(), Error> {
        let Some(packet) = world.history[exchange].packet().cloned() else { return Ok(()) };
        let mut delivery = Delivery::under(effects);
        let withholds = effects.contains(&Effect::Withhold {});
        if let Packet::Connect(connect) = &packet {
            self.patience = Some(connect.patience());
            if withholds {
                delivery.stop = Some((Point::Reply, Stop::Silence));
            }
        }
        let is_down = effects.contains(&Effect::Down {}) || world.servers.is_killed(Server::Broker);
        if let Some(stop) = delivery.stop_before_server().or(is_down.then_some(Stop::Reset)) {
            outbox.stop(world.now, stop);
            return Ok(());
        }

        let (said, is_open) = match &packet {
            Packet::Connect(connect) if effects.contains(&Effect::Refuse {}) => {
                let mut refusal = Reader::default();
                refusal.push(&encode::unavailable(connect.version));
                (Vec::from_iter(refusal.next_packet().ok().flatten()), false)
            }
            _ => self.ask_broker(&packet, raw, exchange, world)?,
        };
        world.history[exchange].withheld = withholds || delivery.endangers_answer();
        let mut unharmed = delivery;
        unharmed.stop = None;
        for framed in said {
            if !framed.message.answers(&packet) {
                relay(framed, world.history[exchange].connection, unharmed, outbox, world);
                continue;
            }
            world.history[exchange].answer = Some(Answer::Mqtt(framed.message));
            if !withholds && outbox.deliver(world.now, &framed.raw, 0, delivery) {
                outbox.push(world.now, Item::Answered(exchange));
            }
            delivery.stop.inspect(|(_, stop)| outbox.stop(world.now, *stop));
        }
        delivery.stop.inspect(|(_, stop)| outbox.stop(world.now, *stop));
        if !is_open {
            let by_device = matches!(packet, Packet::Disconnect { .. });
            let refused = effects.contains(&Effect::Refuse {});
            let ending = if by_device {
                Ending::Device
            } else if refused {
                Ending::Fault
            } else {
                Ending::Server
            };
            outbox.close(world.now + LATENCY, ending);
        }
        Ok(())
    }

    /// Hands on whatever the broker has for this connection: a command, or its end after a takeover.
    pub(crate) fn catch_up(
        &mut self,
        number: ConnectionNo,
        outbox: &mut Outbox,
        world: &mut World<'_>,
    ) -> Result<(), Error> {
        if self.upstream.is_none() || outbox.is_shut {
            return Ok(());
        }
        let (said, is_open) = self.until_pong(&encode::PINGREQ, false)?;
        let effects: Vec<_> =
            world.rules.effects().filter(|effect| effect.is_benign()).cloned().collect();
        said.into_iter()
            .for_each(|framed| relay(framed, number, Delivery::under(&effects), outbox, world));
        if !is_open {
            outbox.close(world.now + LATENCY, Ending::Server);
        }
        Ok(())
    }

    /// Closes the broker's side, and waits until the broker has noticed, so that the will is out
    /// and the session is offline before anything else happens.
    pub(crate) fn hang_up(&mut self) -> Result<(), Error> {
        if let Some((socket, _)) = self.upstream.take() {
            let _ = socket.shutdown(std::net::Shutdown::Write);
            while receive(&socket, |_| ())? {}
        }
        Ok(())
    }

    fn ask_broker(
        &mut self,
        packet: &Packet,
        raw: &[u8],
        exchange: ExchangeNo,
        world: &mut World<'_>,
    ) -> Result<(Vec<Framed<Packet>>, bool), Error> {
        if self.upstream.is_none() {
            let mut reader = Reader::default();
            reader.version = self.reader.version;
            self.upstream = Some((world.servers.dial_broker()?, reader));
        }
        if let Packet::Publish(publish) = packet {
            world.servers.subscriber()?.cover(&publish.topic)?;
        }
        let said = match packet {
            Packet::PingReq => self.until_pong(raw, true)?,
            _ => self.until_pong(&[raw, &encode::PINGREQ].concat(), false)?,
        };
        world.history[exchange].forwarded = true;
        if matches!(packet, Packet::Publish(_) | Packet::PubRel(_)) {
            store_published(exchange, world)?;
        }
        if let Packet::Subscribe { filters, .. } = packet {
            filters.iter().try_for_each(|(filter, _)| world.bridge_filter(filter))?;
        }
        let record = &world.history[exchange];
        world.confirm(world.ok_in(record.connection, &record.ask))?;
        world.broker_stirred |=
            matches!(packet, Packet::Connect(_) | Packet::Publish(_) | Packet::PubRel(_));
        Ok(said)
    }

    /// Mosquitto answers in order, so PINGRESP marks the end of what the bytes before it caused.
    fn until_pong(
        &mut self,
        bytes: &[u8],
        keeps_pong: bool,
    ) -> Result<(Vec<Framed<Packet>>, bool), Error> {
        let mut said = Vec::new();
        let Some((socket, reader)) = &mut self.upstream else { return Ok((said, false)) };
        send(socket, bytes)?;
        loop {
            match reader.next_packet().map_err(std::io::Error::other)? {
                Some(pong) if pong.message == Packet::PingResp => {
                    said.extend(keeps_pong.then_some(pong));
                    return Ok((said, true));
                }
                Some(framed) => said.push(framed),
                None if receive(socket, |bytes| reader.push(bytes))? => {}
                None => {
                    self.upstream = None;
                    return Ok((said, false));
                }
            }
        }
    }
}

fn relay(
    framed: Framed<Packet>,
    number: ConnectionNo,
    mut delivery: Delivery,
    outbox: &mut Outbox,
    world: &mut World<'_>,
) {
    let Packet::Publish(publish) = framed.message else {
        outbox.deliver(world.now, &framed.raw, 0, delivery);
        return;
    };
    let command = world.pushed(&publish.payload).filter(|_| !outbox.is_shut);
    if let Some((_, effect)) = command.as_ref().and_then(|_| world.bite(Subject::Command)) {
        delivery = delivery_under(&[effect]);
    }
    let is_whole = outbox.deliver(world.now, &framed.raw, 0, delivery);
    command.inspect(|it| world.note_handover(it, is_whole, publish.id.map(|id| (number, id))));
    if is_whole {
        outbox.push(world.now, Item::Pushed(publish));
    }
    delivery.stop.inspect(|(_, stop)| outbox.stop(world.now, *stop));
}

/// Stores what has reached the cloud's subscriber. Wills reach it too, and are no readings.
fn store_published(latest: ExchangeNo, world: &mut World<'_>) -> Result<(), Error> {
    /// At QoS 2 the broker lets a message go only on PUBREL, this many packets later at most.
    const LOOK_BACK: usize = 65_536;
    for published in world.servers.subscriber()?.drain()? {
        let recent = world
            .history
            .exchanges()
            .rev()
            .skip_while(|(number, _)| *number > latest)
            .take(LOOK_BACK);
        let mut sent = recent.filter(|(_, it)| it.forwarded && it.purpose == Purpose::Telemetry);
        let origin = sent.find(|(_, it)| {
            it.publish()
                .is_some_and(|it| it.topic == published.topic && it.payload == published.payload)
        });
        if let Some((exchange, _)) = origin {
            let message = Message::mqtt(&published.topic, &published.payload);
            world.servers.make_room(published.payload.len())?;
            world.servers.cloud.take_published(world.turn(exchange, None), message)?;
        }
    }
    world.read_store()
}
