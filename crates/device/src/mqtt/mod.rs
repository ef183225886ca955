//! The client for MQTT 3.1.1 and 5. It stays connected, and has one reading on its way at a time.

mod connection;
mod decoder;
mod incoming;
mod packet;
mod publisher;

use self::connection::Connection;
use self::incoming::Incoming;
use self::packet::Packet;
use self::publisher::Publisher;
use crate::device::End;
use crate::outbox::Outbox;
use crate::{Commands, Defect, Failure, Instant, Note};

pub(crate) struct Client {
    connection: Option<Connection>,
    publisher: Publisher,
    has_ever_subscribed: bool,
}

impl Client {
    pub(crate) fn new(boots: u32) -> Self {
        Self { connection: None, publisher: Publisher::new(boots), has_ever_subscribed: false }
    }

    /// When to connect, time out, or send the next packet.
    pub(crate) fn due<const N: usize>(&self, outbox: &Outbox<'_, N>) -> Instant {
        let Some(connection) = &self.connection else { return outbox.backoff.until() };
        let next = self.next(outbox).map_or(Instant::NEVER, |(at, _)| at);
        connection.deadline(&outbox.config).min(next)
    }

    pub(crate) fn reading_taken<const N: usize>(&self, outbox: &mut Outbox<'_, N>) {
        let is_offline = self.connection.is_none() && !outbox.backoff.is_reset();
        if is_offline && outbox.config.has(Defect::MqttFireAndForget) {
            outbox.clear();
        }
    }

    pub(crate) fn never_connected<const N: usize>(
        &mut self,
        now: Instant,
        failure: Failure,
        outbox: &mut Outbox<'_, N>,
    ) {
        outbox.retry(now, failure);
    }

    pub(crate) fn connected<const N: usize>(&mut self, now: Instant, outbox: &Outbox<'_, N>) {
        let config = &outbox.config;
        // Even into a session that the broker has kept, which may be from before the subscription.
        let must_subscribe = matches!(config.options.commands, Commands::Subscribe | Commands::Hub)
            && !(self.has_ever_subscribed && config.has(Defect::MqttNoResubscribe));
        self.connection = Some(Connection::open(now, must_subscribe, config));
    }

    /// Does what was [`due`](Self::due).
    pub(crate) fn advance<const N: usize>(
        &mut self,
        now: Instant,
        outbox: &Outbox<'_, N>,
    ) -> Result<(), End> {
        let next = self.next(outbox);
        let connection = self.connection.as_mut().ok_or(End::Done)?;
        let in_time = now < connection.deadline(&outbox.config);
        let (_, packet) = next.filter(|_| in_time).ok_or(Failure::TimedOut)?;
        if let Packet::Publish { id: Some(id), .. } = packet {
            self.publisher.publishing(id, outbox);
        }
        connection.send(now, packet, &outbox.config);
        Ok(())
    }

    pub(crate) fn transmit<const N: usize>(
        &mut self,
        now: Instant,
        buffer: &mut [u8],
        outbox: &mut Outbox<'_, N>,
    ) -> usize {
        let Some(connection) = &mut self.connection else { return 0 };
        let (length, finished) = connection.transmit(now, buffer, &outbox.config);
        if let Some(Packet::Publish { reading, id: None, .. }) = finished {
            outbox.remove(reading);
        }
        length
    }

    pub(crate) fn received<const N: usize>(
        &mut self,
        now: Instant,
        bytes: &[u8],
        outbox: &mut Outbox<'_, N>,
    ) -> Result<(), End> {
        let one_packet_a_read = outbox.config.has(Defect::OneReadReply);
        self.connection()?.heard(now, &outbox.config);
        for &byte in bytes {
            if let Some(incoming) = self.connection()?.decoder.feed(byte, &outbox.config)? {
                self.handle(incoming, outbox)?;
                if one_packet_a_read {
                    return Ok(());
                }
            }
        }
        if one_packet_a_read { Err(Failure::Malformed.into()) } else { Ok(()) }
    }

    pub(crate) fn lost<const N: usize>(
        &mut self,
        now: Instant,
        failure: Failure,
        outbox: &mut Outbox<'_, N>,
    ) {
        self.connection = None;
        outbox.retry(now, failure);
        if outbox.config.has(Defect::MqttFireAndForget) {
            outbox.clear();
        }
    }

    fn connection(&mut self) -> Result<&mut Connection, Failure> {
        self.connection.as_mut().ok_or(Failure::Closed)
    }

    /// The next packet to send, and when.
    fn next<const N: usize>(&self, outbox: &Outbox<'_, N>) -> Option<(Instant, Packet)> {
        let connection = self.connection.as_ref()?;
        let work = if connection.must_subscribe {
            Some(Packet::Subscribe { id: self.publisher.unused_id(&outbox.config) })
        } else {
            self.publisher.next(outbox)
        };
        connection.next(work, &outbox.config)
    }

    fn handle<const N: usize>(
        &mut self,
        incoming: Incoming,
        outbox: &mut Outbox<'_, N>,
    ) -> Result<(), Failure> {
        let connection = self.connection.as_mut().ok_or(Failure::Closed)?;
        let config = outbox.config;
        match (connection.awaited(), incoming) {
            (Some(Packet::Connect), Incoming::Connack { code: 0, has_session, keep_alive }) => {
                connection.answered();
                connection.keep_alive = keep_alive.unwrap_or(connection.keep_alive);
                if !has_session {
                    self.publisher.start_over(outbox);
                }
                // A broker that accepts and then drops is still failing.
                if config.has(Defect::MqttBackoffResetsOnConnack) {
                    outbox.backoff.reset();
                }
            }
            (Some(Packet::Connect), Incoming::Connack { code, .. })
            | (_, Incoming::Disconnect { code }) => return Err(Failure::Refused(code)),
            // 3.2: CONNACK comes first, and once.
            (Some(Packet::Connect), _) | (_, Incoming::Connack { .. }) => {
                return Err(Failure::Malformed);
            }
            (Some(Packet::Subscribe { id: sent }), Incoming::Suback { id, granted })
                if id == sent =>
            {
                connection.answered();
                (connection.must_subscribe, self.has_ever_subscribed) = (false, true);
                if !granted {
                    outbox.note(Note::SubscriptionRefused);
                }
            }
            (Some(Packet::Publish { .. } | Packet::Pubrel { .. }), Incoming::Ack(ack)) => {
                if self.publisher.handle(ack, outbox)? {
                    connection.answered();
                }
            }
            (_, Incoming::Ack(_) | Incoming::Suback { .. }) => {}
            (_, Incoming::Pingresp) => {
                connection.ping_answered();
                outbox.backoff.reset();
            }
            // 3.8.4: a message may come before SUBACK, and one from a kept session does.
            (_, Incoming::Publish { .. })
                if connection.must_subscribe && config.has(Defect::MqttDropsEarlyPublish) => {}
            (_, Incoming::Publish { id, command }) => {
                match command {
                    None => outbox.note(Note::CommandIgnored),
                    Some(command) => {
                        outbox.obey(&command).ok_or(Failure::Overrun)?;
                        connection.to_confirm =
                            (config.options.commands == Commands::Hub).then_some(command);
                    }
                }
                if let Some(id) = id {
                    connection.to_acknowledge.push_back(id).or(Err(Failure::Overrun))?;
                }
            }
        }
        Ok(())
    }
}
