//! What one connection to the broker is sending and waiting for, and until when.

use core::time::Duration;

use heapless::Deque;

use super::decoder::Decoder;
use super::packet::Packet;
use crate::time::Deadline;
use crate::wire::Progress;
use crate::{Command, Config, Defect, Instant};

/// More than brokers keep in flight for one client: Mosquitto's default is 20.
const MOST_UNACKNOWLEDGED: usize = 32;

/// All that belongs to one connection, so that none of it can leak into the next.
pub(super) struct Connection {
    pub(super) decoder: Decoder,
    pub(super) to_acknowledge: Deque<u16, MOST_UNACKNOWLEDGED>,
    /// The hub sends one command at a time, and repeats it if this is lost.
    pub(super) to_confirm: Option<Command>,
    pub(super) must_subscribe: bool,
    /// In seconds. Zero turns pings off.
    pub(super) keep_alive: u16,
    /// The packet that the shell is taking, and the time by which it must take more.
    sending: Option<(Packet, Progress, Instant)>,
    /// The CONNECT, SUBSCRIBE, PUBLISH or PUBREL that the broker has yet to answer.
    awaited: Option<(Packet, Deadline)>,
    ping: Option<Deadline>,
    last_sent: Instant,
    last_heard: Instant,
}

impl Connection {
    pub(super) fn open(now: Instant, must_subscribe: bool, config: &Config<'_>) -> Self {
        let mut connection = Self {
            decoder: Decoder::default(),
            to_acknowledge: Deque::new(),
            to_confirm: None,
            must_subscribe,
            keep_alive: config.options.mqtt_keep_alive,
            sending: None,
            awaited: None,
            ping: None,
            last_sent: now,
            last_heard: now,
        };
        connection.send(now, Packet::Connect, config);
        connection
    }

    pub(super) fn awaited(&self) -> Option<Packet> {
        self.awaited.map(|(packet, _)| packet)
    }

    pub(super) fn answered(&mut self) {
        self.awaited = None;
    }

    pub(super) fn ping_answered(&mut self) {
        self.ping = None;
    }

    /// When to give the connection up.
    pub(super) fn deadline(&self, config: &Config<'_>) -> Instant {
        let waits_for_ever = match self.awaited() {
            Some(Packet::Connect) => config.has(Defect::MqttWaitsForConnack),
            Some(Packet::Subscribe { .. }) => false,
            _ => config.has(Defect::MqttNoTimeout),
        };
        let sending = self.sending.map(|(_, _, deadline)| deadline);
        let awaited = self.awaited.map(|(_, deadline)| deadline.at());
        let deadlines = [sending, awaited, self.ping.map(Deadline::at)];
        deadlines.into_iter().flatten().min().filter(|_| !waits_for_ever).unwrap_or(Instant::NEVER)
    }

    /// The next packet to send, and when. `work` is the SUBSCRIBE, PUBLISH or PUBREL in hand.
    pub(super) fn next(
        &self,
        work: Option<Packet>,
        config: &Config<'_>,
    ) -> Option<(Instant, Packet)> {
        if self.sending.is_some() || self.awaited() == Some(Packet::Connect) {
            return None;
        }
        if let Some(&id) = self.to_acknowledge.front() {
            return Some((Instant::ZERO, Packet::Puback { id }));
        }
        if let Some(command) = self.to_confirm {
            return Some((Instant::ZERO, Packet::Ok(command)));
        }
        let quiet_since = match (self.awaited(), work) {
            (None, Some(packet)) => return Some((Instant::ZERO, packet)),
            // MQTT 5, 4.4, forbids this: TCP has not lost the packet.
            (Some(Packet::Publish { .. }), Some(packet)) if config.has(Defect::MqttResendsLive) => {
                return Some((self.last_sent + Duration::from_secs(2), packet));
            }
            (Some(_), _) => self.last_sent,
            // Sending at QoS 0 satisfies the broker, but only an answer shows that it is there.
            (None, None) => self.last_sent.min(self.last_heard),
        };
        (self.ping.is_none() && self.keep_alive > 0 && !config.has(Defect::MqttNoPing))
            .then_some((quiet_since + Duration::from_secs(self.keep_alive.into()), Packet::Pingreq))
    }

    pub(super) fn send(&mut self, now: Instant, packet: Packet, config: &Config<'_>) {
        let deadline = Deadline::new(now, config.timeout());
        match packet {
            Packet::Publish { id: None, .. } => {}
            Packet::Puback { .. } => _ = self.to_acknowledge.pop_front(),
            Packet::Ok(_) => self.to_confirm = None,
            Packet::Pingreq => self.ping = Some(deadline),
            _ => _ = self.awaited.get_or_insert((packet, deadline)),
        }
        self.sending = Some((packet, Progress::default(), deadline.at()));
        self.last_sent = now;
    }

    /// Returns how much of the buffer it filled, and the packet, if that was the last of it.
    pub(super) fn transmit(
        &mut self,
        now: Instant,
        buffer: &mut [u8],
        config: &Config<'_>,
    ) -> (usize, Option<Packet>) {
        let Some((packet, progress, limit)) = &mut self.sending else { return (0, None) };
        // A long packet on a slow link is not a silent broker.
        if progress.is_midway() {
            let deadline = Deadline::new(now, config.timeout());
            (*limit, self.last_sent) = (deadline.at(), now);
            if let Some((_, awaited)) = self.awaited.as_mut().filter(|(sent, _)| sent == packet) {
                *awaited = deadline;
            }
        }
        let length = progress.fill(buffer, |out| packet.write(out, config));
        let finished = self.sending.take_if(|(_, progress, _)| progress.is_done());
        (length, finished.map(|(packet, ..)| packet))
    }

    pub(super) fn heard(&mut self, now: Instant, config: &Config<'_>) {
        self.last_heard = now;
        // The answer may be stuck behind a large packet.
        let awaited = self.awaited.as_mut().map(|(_, deadline)| deadline);
        for deadline in awaited.into_iter().chain(&mut self.ping) {
            deadline.extend(now, config.timeout());
        }
    }
}
