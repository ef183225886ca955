//! The MQTT 3.1.1 client. It stays connected, and has one reading on its way at a time.

mod decoder;
mod packet;

use core::time::Duration;

use heapless::Deque;

use self::decoder::{Decoder, Incoming};
use self::packet::Packet;
use crate::device::End;
use crate::outbox::Outbox;
use crate::time::Deadline;
use crate::wire::Progress;
use crate::{Commands, Config, Defect, Failure, Instant, Note, Qos};

/// More than brokers keep in flight for one client: Mosquitto's default is 20.
const MOST_UNACKNOWLEDGED: usize = 32;

#[derive(Default)]
pub(crate) struct Client {
    session: Option<Session>,
}

/// All that belongs to one connection, so that none of it can leak into the next.
struct Session {
    decoder: Decoder,
    /// The packet that the shell is taking, and the time by which it must have all of it.
    sending: Option<(Packet, Progress, Instant)>,
    /// The CONNECT, SUBSCRIBE or PUBLISH that the broker has yet to acknowledge.
    awaited: Option<(Packet, Deadline)>,
    ping: Option<Deadline>,
    to_acknowledge: Deque<u16, MOST_UNACKNOWLEDGED>,
    must_subscribe: bool,
    last_id: u16,
    last_sent: Instant,
    last_heard: Instant,
}

impl Client {
    /// When to connect, time out, or send the next packet.
    pub(crate) fn due<const N: usize>(&self, outbox: &Outbox<'_, N>) -> Instant {
        match &self.session {
            None => outbox.backoff.until(),
            Some(session) => {
                let next = session.next(outbox).map_or(Instant::NEVER, |(at, _)| at);
                session.deadline().min(next)
            }
        }
    }

    pub(crate) fn reading_taken<const N: usize>(&self, outbox: &mut Outbox<'_, N>) {
        let is_offline = self.session.is_none() && !outbox.backoff.is_reset();
        if is_offline && outbox.config.has(Defect::MqttFireAndForget) {
            outbox.clear();
        }
    }

    pub(crate) fn connected<const N: usize>(&mut self, now: Instant, outbox: &Outbox<'_, N>) {
        let session = self.session.insert(Session {
            decoder: Decoder::default(),
            sending: None,
            awaited: None,
            ping: None,
            to_acknowledge: Deque::new(),
            must_subscribe: outbox.config.options.commands == Commands::Subscribe,
            last_id: 0,
            last_sent: now,
            last_heard: now,
        });
        session.send(now, Packet::Connect, &outbox.config);
    }

    /// Does what was [`due`](Self::due).
    pub(crate) fn advance<const N: usize>(
        &mut self,
        now: Instant,
        outbox: &Outbox<'_, N>,
    ) -> Result<(), End> {
        let session = self.session.as_mut().ok_or(End::Done)?;
        let next = session.next(outbox).filter(|_| now < session.deadline());
        let (_, packet) = next.ok_or(Failure::TimedOut)?;
        session.send(now, packet, &outbox.config);
        Ok(())
    }

    pub(crate) fn transmit<const N: usize>(
        &mut self,
        buffer: &mut [u8],
        outbox: &mut Outbox<'_, N>,
    ) -> usize {
        let Some(session) = &mut self.session else { return 0 };
        let Some((packet, progress, _)) = &mut session.sending else { return 0 };
        let length = progress.fill(buffer, |out| packet.write(out, &outbox.config));
        if progress.is_done() {
            if let Packet::Publish { reading, id: None } = *packet {
                outbox.remove(reading);
            }
            session.sending = None;
        }
        length
    }

    pub(crate) fn received<const N: usize>(
        &mut self,
        now: Instant,
        bytes: &[u8],
        outbox: &mut Outbox<'_, N>,
    ) -> Result<(), End> {
        let session = self.session.as_mut().ok_or(End::Done)?;
        session.last_heard = now;
        // The answer may be stuck behind a large packet.
        let awaited = session.awaited.as_mut().map(|(_, deadline)| deadline);
        for deadline in awaited.into_iter().chain(&mut session.ping) {
            deadline.extend(now, outbox.config.options.timeout);
        }
        for &byte in bytes {
            if let Some(incoming) = session.decoder.feed(byte)? {
                session.handle(incoming, outbox)?;
            }
        }
        Ok(())
    }

    pub(crate) fn lost<const N: usize>(
        &mut self,
        now: Instant,
        failure: Failure,
        outbox: &mut Outbox<'_, N>,
    ) {
        self.session = None;
        outbox.retry(now, failure);
        if outbox.config.has(Defect::MqttFireAndForget) {
            outbox.clear();
        }
    }
}

impl Session {
    fn deadline(&self) -> Instant {
        let sending = self.sending.map(|(_, _, deadline)| deadline);
        let awaited = self.awaited.map(|(_, deadline)| deadline.at());
        let deadlines = [sending, awaited, self.ping.map(Deadline::at)];
        deadlines.into_iter().flatten().min().unwrap_or(Instant::NEVER)
    }

    /// The next packet to send, and when.
    fn next<const N: usize>(&self, outbox: &Outbox<'_, N>) -> Option<(Instant, Packet)> {
        let config = &outbox.config;
        if self.sending.is_some() || matches!(self.awaited, Some((Packet::Connect, _))) {
            return None;
        }
        if let Some(&id) = self.to_acknowledge.front() {
            return Some((Instant::ZERO, Packet::Puback { id }));
        }
        // 2.3.1: zero is not an id.
        let id = self.last_id.checked_add(1).unwrap_or(1);
        let mut quiet_since = self.last_sent;
        if self.awaited.is_none() {
            if self.must_subscribe {
                return Some((Instant::ZERO, Packet::Subscribe { id }));
            }
            if let Some(reading) = outbox.oldest() {
                let is_acknowledged = config.options.qos == Qos::AtLeastOnce
                    && !config.has(Defect::MqttFireAndForget);
                let id = is_acknowledged.then_some(id);
                return Some((Instant::ZERO, Packet::Publish { reading, id }));
            }
            // Sending at QoS 0 satisfies the broker, but only an answer shows that it is there.
            quiet_since = quiet_since.min(self.last_heard);
        }
        let keep_alive = Duration::from_secs(config.options.mqtt_keep_alive.into());
        (self.ping.is_none() && !keep_alive.is_zero())
            .then_some((quiet_since + keep_alive, Packet::Pingreq))
    }

    fn send(&mut self, now: Instant, packet: Packet, config: &Config<'_>) {
        let deadline = Deadline::new(now, config.options.timeout);
        match packet {
            Packet::Connect => self.awaited = Some((packet, deadline)),
            Packet::Subscribe { id } | Packet::Publish { id: Some(id), .. } => {
                self.last_id = id;
                self.awaited = Some((packet, deadline));
            }
            Packet::Publish { id: None, .. } => {}
            Packet::Puback { .. } => _ = self.to_acknowledge.pop_front(),
            Packet::Pingreq => self.ping = Some(deadline),
        }
        self.sending = Some((packet, Progress::default(), deadline.at()));
        self.last_sent = now;
    }

    /// CONNACK does not reset the backoff: a broker that accepts and then drops is still failing.
    fn handle<const N: usize>(
        &mut self,
        incoming: Incoming,
        outbox: &mut Outbox<'_, N>,
    ) -> Result<(), Failure> {
        match (self.awaited.map(|(packet, _)| packet), incoming) {
            (Some(Packet::Connect), Incoming::Connack { code: 0 }) => self.awaited = None,
            (Some(Packet::Connect), Incoming::Connack { code }) => {
                return Err(Failure::Refused(code));
            }
            // 3.2: CONNACK comes first, and once.
            (Some(Packet::Connect), _) | (_, Incoming::Connack { .. }) => {
                return Err(Failure::Malformed);
            }
            (Some(Packet::Subscribe { id: sent }), Incoming::Suback { id, granted })
                if id == sent =>
            {
                (self.awaited, self.must_subscribe) = (None, false);
                if !granted {
                    outbox.note(Note::SubscriptionRefused);
                }
            }
            (Some(Packet::Publish { reading, id: sent }), Incoming::Puback { id })
                if Some(id) == sent =>
            {
                self.awaited = None;
                outbox.remove(reading);
                outbox.backoff.reset();
            }
            (_, Incoming::Puback { .. } | Incoming::Suback { .. }) => {}
            (_, Incoming::Pingresp) => {
                self.ping = None;
                outbox.backoff.reset();
            }
            (_, Incoming::Publish { id, skipped }) => {
                if !skipped {
                    outbox.note(Note::Command);
                }
                if let Some(id) = id {
                    self.to_acknowledge.push_back(id).or(Err(Failure::Malformed))?;
                }
            }
        }
        Ok(())
    }
}
