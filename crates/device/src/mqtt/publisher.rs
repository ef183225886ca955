//! The delivery of one reading at a time, which may take several connections.

use super::incoming::{Ack, AckKind, FIRST_ERROR};
use super::packet::Packet;
use crate::outbox::Outbox;
use crate::sensor::Reading;
use crate::{Config, Defect, Failure, Note, Qos};

/// MQTT 5, 3.4.2.1. Every other refusal may be lifted.
const PAYLOAD_FORMAT_INVALID: u8 = 0x99;

pub(super) struct Publisher {
    flight: Option<Flight>,
    last_id: u16,
    /// How far [`Defect::MqttRestamps`] has moved `seq` from the reading's number.
    restamps: u32,
}

#[derive(Clone, Copy)]
struct Flight {
    reading: Reading,
    id: u16,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// It was sent in a session that has ended.
    Forgotten,
    Sent,
    /// At QoS 2: PUBREC has come.
    Received,
}

impl Publisher {
    /// Ids start elsewhere at each boot. The broker may hold one from before a power cut, and at
    /// QoS 2 would take a new reading with that id for the old one.
    pub(super) fn new(boots: u32) -> Self {
        Self { flight: None, last_id: boots.wrapping_mul(40_503) as u16, restamps: 0 }
    }

    pub(super) fn unused_id(&self, config: &Config<'_>) -> u16 {
        // 2.3.1: zero is not an id.
        let first = if config.has(Defect::PacketIdZero) { 0 } else { 1 };
        self.last_id.checked_add(1).unwrap_or(first)
    }

    /// The packet that takes the delivery further.
    pub(super) fn next<const N: usize>(&self, outbox: &Outbox<'_, N>) -> Option<Packet> {
        let config = &outbox.config;
        let (mut reading, id, is_repeat) = match self.flight {
            Some(Flight { id, stage: Stage::Received, .. }) => return Some(Packet::Pubrel { id }),
            Some(Flight { reading, id, stage }) => (reading, Some(id), stage == Stage::Sent),
            None => {
                let id = (config.qos() != Qos::AtMostOnce).then(|| self.unused_id(config));
                (outbox.oldest()?, id, false)
            }
        };
        if config.has(Defect::MqttRestamps) {
            reading.number =
                reading.number.wrapping_add(self.restamps + u32::from(self.flight.is_some()));
        }
        Some(Packet::Publish { reading, id, is_repeat })
    }

    /// The PUBLISH that [`next`](Self::next) gave is going out with this id.
    pub(super) fn publishing<const N: usize>(&mut self, id: u16, outbox: &Outbox<'_, N>) {
        self.restamps = self.restamps.wrapping_add(self.flight.is_some().into());
        let reading = self.flight.map(|flight| flight.reading).or(outbox.oldest());
        self.flight = reading.map(|reading| Flight { reading, id, stage: Stage::Sent });
        self.last_id = id;
    }

    /// The broker has no session, so even a reading that it had received may be gone.
    pub(super) fn start_over<const N: usize>(&mut self, outbox: &Outbox<'_, N>) {
        let wanted = self.flight.filter(|flight| outbox.oldest() == Some(flight.reading));
        self.flight = wanted.map(|flight| Flight { stage: Stage::Forgotten, ..flight });
    }

    /// Whether this was the answer that the delivery waited for.
    pub(super) fn handle<const N: usize>(
        &mut self,
        ack: Ack,
        outbox: &mut Outbox<'_, N>,
    ) -> Result<bool, Failure> {
        let Some(flight) = self.flight.as_mut().filter(|flight| flight.id == ack.id) else {
            return Ok(false);
        };
        let (reading, expected) = match (flight.stage, outbox.config.qos()) {
            (Stage::Forgotten, _) => return Ok(false),
            (Stage::Received, _) => (flight.reading, AckKind::Pubcomp),
            (Stage::Sent, Qos::ExactlyOnce) => (flight.reading, AckKind::Pubrec),
            (Stage::Sent, _) => (flight.reading, AckKind::Puback),
        };
        match (ack.kind, ack.code) {
            (kind, _) if kind != expected => return Ok(false),
            (AckKind::Pubrec, ..FIRST_ERROR) => {
                flight.stage = Stage::Received;
                return Ok(true);
            }
            // PUBCOMP's one error says that an earlier PUBREL did the work.
            (AckKind::Pubcomp, _) | (_, ..FIRST_ERROR) => {}
            (_, PAYLOAD_FORMAT_INVALID) => {
                outbox.note(Note::Unpublishable { number: reading.number })
            }
            (_, code) => {
                flight.stage = Stage::Forgotten;
                return Err(Failure::Refused(code));
            }
        }
        self.flight = None;
        outbox.remove(reading);
        outbox.backoff.reset();
        Ok(true)
    }
}
