use std::sync::Arc;

use grabli_cloud::{Order, Settings, Turn};
use grabli_history::{
    Ask, ConnectionNo, DeviceTime, Exchange, ExchangeNo, FaultNo, History, Purpose,
};
use grabli_scenario::Effect;
use grabli_wire::mqtt::Packet;

use crate::balancer::Upstreams;
use crate::capacity::Capacity;
use crate::crowd::Crowd;
use crate::hub::Bridge;
use crate::rules::{Rules, Subject};
use crate::{Authority, Error, Servers};

/// Past these, the run ends with a finding, before it takes the host's memory.
const MESSAGES_LIMIT: usize = 3_000_000;
const MESSAGES_AT_ONCE_LIMIT: usize = 20_000;
const BYTES_LIMIT: u64 = 512 << 20;
/// How much of what is not a message is kept.
const SAMPLE: usize = 256;

/// What all the connections of a run share.
pub(crate) struct World<'a> {
    pub now: DeviceTime,
    pub history: History,
    pub rules: Rules,
    pub capacity: Capacity,
    pub bridge: Bridge,
    pub upstreams: Upstreams,
    pub crowd: Option<Crowd>,
    pub settings: Arc<Settings>,
    pub servers: &'a mut Servers,
    pub authority: &'a Authority,
    /// The broker may have something to say on connections other than the one at hand.
    pub broker_stirred: bool,
}

impl World<'_> {
    pub(crate) fn bite(&mut self, subject: Subject<'_>) -> Option<(FaultNo, Effect)> {
        self.rules.apply(self.now, subject, &mut self.history.faults).into_iter().next()
    }

    pub(crate) fn purpose(&self, connection: ConnectionNo, ask: &Ask) -> Purpose {
        let telemetry = &self.settings.telemetry;
        let (purpose, named) = match ask {
            Ask::Http(it) => (self.settings.purpose(&it.method, it.path()), &telemetry.paths),
            Ask::Mqtt(Packet::Publish(it)) if telemetry.takes_topic(&it.topic) => {
                (Purpose::Telemetry, &telemetry.topics)
            }
            _ => (Purpose::Other, &telemetry.topics),
        };
        // An OK may ride on a poll, or on what the profile names as telemetry.
        let is_free =
            purpose == Purpose::Other || purpose == Purpose::Telemetry && named.is_empty();
        if is_free && self.ok_in(connection, ask).is_some() { Purpose::Ok } else { purpose }
    }

    /// Records a message, and gives what the faults do to it. One that nobody hears meets none.
    pub(crate) fn admit(
        &mut self,
        connection: ConnectionNo,
        ask: Ask,
        purpose: Purpose,
        is_heard: bool,
    ) -> (ExchangeNo, Vec<Effect>) {
        let subject = Subject::Message { ask: &ask, purpose, telemetry: &self.settings.telemetry };
        let biting = if is_heard {
            self.rules.apply(self.now, subject, &mut self.history.faults)
        } else {
            Vec::new()
        };
        let mut exchange = Exchange::new(self.now, connection, ask, purpose);
        exchange.bitten_by = biting.first().map(|(number, _)| *number);
        exchange.bytes_so_far = self.history.bytes;
        let number = self.history.add_exchange(exchange);
        self.check_flood(connection);
        (number, biting.into_iter().map(|(_, effect)| effect).collect())
    }

    /// When the server takes a message under these effects. One that it will not take goes now, to fail.
    pub(crate) fn schedule(&mut self, effects: &mut Vec<Effect>) -> DeviceTime {
        let turn = effects.iter().find_map(|effect| match *effect {
            Effect::Pause {} => Some(Some(DeviceTime::NEVER)),
            Effect::Overload { per_second, queue, restart } => {
                Some(self.capacity.admit(self.now, per_second.0, queue.0, restart.0))
            }
            _ => None,
        });
        if turn == Some(None) {
            effects.push(Effect::Down {});
        }
        turn.flatten().unwrap_or(self.now)
    }

    pub(crate) fn note_garbage(
        &mut self,
        connection: ConnectionNo,
        problem: impl ToString,
        bytes: &[u8],
    ) {
        let ask = Ask::Garbage {
            problem: problem.to_string(),
            start: sample(bytes),
            length: bytes.len(),
        };
        self.admit(connection, ask, Purpose::Other, false);
    }

    pub(crate) fn note_unfinished(&mut self, connection: ConnectionNo, bytes: &[u8]) {
        self.admit(
            connection,
            Ask::Unfinished { start: sample(bytes), length: bytes.len() },
            Purpose::Other,
            false,
        );
    }

    pub(crate) fn flood(&mut self, limit: impl ToString) {
        self.history.flood.get_or_insert_with(|| limit.to_string());
    }

    pub(crate) fn turn(&self, exchange: ExchangeNo, order: Option<Order>) -> Turn {
        let boot = self.history.boot_of(&self.history[exchange]);
        let (device_id, is_ok) = (boot.id.clone(), self.history[exchange].purpose == Purpose::Ok);
        Turn { now: self.now, instance: boot.instance, device_id, exchange, order, is_ok }
    }

    pub(crate) fn publish(
        &mut self,
        topic: &str,
        payload: &[u8],
        retain: bool,
    ) -> Result<(), Error> {
        // The broker may hold it for a device that never connects, so the next run needs another.
        drop(self.servers.dial_broker()?);
        self.servers.subscriber()?.publish(topic, payload, retain)?;
        self.broker_stirred = true;
        Ok(())
    }

    pub(crate) fn read_store(&mut self) -> Result<(), Error> {
        let rows = self.servers.cloud.rows_after(self.history.rows.len())?;
        self.history.rows.extend(rows);
        self.history.pipeline.holds_the_rows = self.servers.cloud.has_read_the_log();
        Ok(())
    }

    fn check_flood(&mut self, connection: ConnectionNo) {
        let exchanges = &self.history.exchanges;
        let long_ago = exchanges.iter().nth_back(MESSAGES_AT_ONCE_LIMIT);
        if long_ago.is_some_and(|it| it.at == self.now && it.connection == connection) {
            self.flood(format!("it sent {MESSAGES_AT_ONCE_LIMIT} messages without a pause"));
        } else if exchanges.len() > MESSAGES_LIMIT {
            self.flood(format!("it sent {MESSAGES_LIMIT} messages in one run"));
        } else if self.history.bytes > BYTES_LIMIT {
            self.flood(format!("it moved {} MiB in one run", BYTES_LIMIT >> 20));
        }
    }
}

fn sample(bytes: &[u8]) -> Vec<u8> {
    bytes[..bytes.len().min(SAMPLE)].into()
}
