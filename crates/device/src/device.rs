use core::time::Duration;

use crate::outbox::Outbox;
use crate::sensor::Sensor;
use crate::{
    Command, Config, Defect, Failure, Instant, Note, Origin, Saved, Transport, http, mqtt,
};

/// Something for the shell to do. There is one connection at a time, and each `Connect` is
/// followed by exactly one `Close` or `Abort`, even if the connection never opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// Print this line.
    Note(Note),
    /// Put this where it survives a power cut, before the next call. See [`Device::resume`].
    Save(Saved),
    /// Turn the lock, before the next call. The command is acknowledged afterwards.
    Command(Command),
    /// Start to connect, then call [`Device::handle_connected`] or [`Device::handle_failed`].
    /// The device keeps the timeout. [`Device::redirected_to`] may name another server.
    Connect {
        /// The last attempt failed, so an address that was looked up before may be stale.
        after_failure: bool,
    },
    /// End the connection in good order, and report nothing more about it.
    Close,
    /// Throw the connection away, and report nothing more about it.
    Abort,
}

/// One device, which holds up to `QUEUE` readings.
///
/// After each `handle_*` call, and at [`poll_timeout`](Self::poll_timeout), call
/// [`poll`](Self::poll) until it gives `None`, and then [`poll_transmit`](Self::poll_transmit).
pub struct Device<'a, const QUEUE: usize> {
    sensor: Sensor,
    outbox: Outbox<'a, QUEUE>,
    link: Link,
    client: Client,
    last_polled: Instant,
    /// When the shell last took a whole buffer, if it has not come back for more.
    writing_since: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    Down,
    Connecting {
        deadline: Instant,
    },
    Up,
    /// The shell has yet to hear of it.
    Ended(End),
}

/// Why a client has finished with its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Done,
    Failed(Failure),
}

impl From<Failure> for End {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

#[expect(clippy::large_enum_variant, reason = "there is no heap")]
enum Client {
    Http(http::Client),
    Mqtt(mqtt::Client),
}

/// The clients have the same methods. A trait would only spell each signature three times.
macro_rules! dispatch {
    ($client:expr, $method:ident($($argument:expr),*)) => {
        match $client {
            Client::Http(client) => client.$method($($argument),*),
            Client::Mqtt(client) => client.$method($($argument),*),
        }
    };
}

impl<'a, const QUEUE: usize> Device<'a, QUEUE> {
    /// Boots for the first time, at `now`, which is also when the first reading is due.
    pub fn new(config: Config<'a>, now: Instant) -> Self {
        Self::resume(config, Saved::default(), now)
    }

    /// Boots with what the last [`Event::Save`] held, after [`Saved::checked_against_lock`].
    pub fn resume(config: Config<'a>, mut saved: Saved, now: Instant) -> Self {
        let client = match config.options.transport {
            Transport::Http => Client::Http(http::Client::new(&config, now)),
            Transport::Mqtt => Client::Mqtt(mqtt::Client::new(saved.boots)),
        };
        let sensor = Sensor::new(&config, saved.boots, now);
        saved.boots = saved.boots.wrapping_add(1);
        if config.has(Defect::ForgetsSequence) {
            saved.readings = 0;
        }
        if config.has(Defect::ForgetsCommands) {
            saved.forget_commands();
        }
        let outbox = Outbox::new(config, saved);
        Self {
            sensor,
            outbox,
            link: Link::Down,
            client,
            last_polled: now,
            writing_since: Instant::NEVER,
        }
    }

    /// Does the work that is due, up to the next thing for the shell to do.
    pub fn poll(&mut self, now: Instant) -> Option<Event> {
        self.last_polled = now;
        while self.poll_timeout() <= now {
            if let Some(event) = self.outbox.next_event() {
                return Some(event);
            }
            if self.sensor.due() <= now {
                let number = self.outbox.saved_mut().next_number();
                self.outbox.push(self.sensor.take(number, &self.outbox.config.options));
                self.outbox.next_reading = self.sensor.due();
                if let Client::Mqtt(client) = &self.client {
                    client.reading_taken(&mut self.outbox);
                }
                continue;
            }
            match self.link {
                Link::Down if self.outbox.is_out_of_sockets() => {
                    dispatch!(
                        &mut self.client,
                        never_connected(now, Failure::OutOfSockets, &mut self.outbox)
                    );
                }
                Link::Down => {
                    let deadline = now + self.outbox.config.timeout();
                    self.link = Link::Connecting { deadline };
                    return Some(Event::Connect { after_failure: !self.outbox.backoff.is_reset() });
                }
                Link::Connecting { .. } => self.end(now, Failure::TimedOut.into()),
                Link::Up => {
                    if let Err(end) = dispatch!(&mut self.client, advance(now, &self.outbox)) {
                        self.end(now, end);
                    }
                }
                Link::Ended(end) => {
                    self.link = Link::Down;
                    return Some(match end {
                        End::Done | End::Failed(Failure::Closed) => Event::Close,
                        End::Failed(_) => Event::Abort,
                    });
                }
            }
        }
        None
    }

    /// When [`poll`](Self::poll) next has work. It is in the past if there is work already.
    pub fn poll_timeout(&self) -> Instant {
        if self.outbox.has_events() {
            return Instant::ZERO;
        }
        self.sensor.due().min(match self.link {
            Link::Down | Link::Up => dispatch!(&self.client, due(&self.outbox)),
            Link::Connecting { deadline } => deadline,
            Link::Ended(_) => Instant::ZERO,
        })
    }

    /// Fills a buffer of any size with the next bytes to send, and returns how many there are.
    /// The shell must send them all before it asks for more.
    pub fn poll_transmit(&mut self, buffer: &mut [u8]) -> usize {
        if self.link != Link::Up {
            return 0;
        }
        let now = self.last_polled;
        if self.outbox.config.has(Defect::IgnoresShortWrite)
            && now.since(self.writing_since) >= Duration::from_millis(250)
        {
            dispatch!(&mut self.client, transmit(now, buffer, &mut self.outbox));
        }
        let length = dispatch!(&mut self.client, transmit(now, buffer, &mut self.outbox));
        self.writing_since = if length == buffer.len() { now } else { Instant::NEVER };
        length
    }

    /// Where the connection of the last [`Event::Connect`] must go, if not to the usual server.
    pub fn redirected_to(&self) -> Option<Origin<'_>> {
        match &self.client {
            Client::Http(client) => client.redirected_to(&self.outbox.config),
            Client::Mqtt(_) => None,
        }
    }

    /// The connection is open, and its TLS handshake, if any, is over.
    pub fn handle_connected(&mut self, now: Instant) {
        if let Link::Connecting { .. } = self.link {
            (self.link, self.writing_since) = (Link::Up, Instant::NEVER);
            dispatch!(&mut self.client, connected(now, &self.outbox));
        }
    }

    /// Bytes arrived, split in any way.
    pub fn handle_received(&mut self, now: Instant, bytes: &[u8]) {
        if self.link == Link::Up
            && !bytes.is_empty()
            && let Err(end) = dispatch!(&mut self.client, received(now, bytes, &mut self.outbox))
        {
            self.end(now, end);
        }
    }

    /// The server ended its stream.
    pub fn handle_closed(&mut self, now: Instant) {
        self.end(now, Failure::Closed.into());
    }

    /// The connection could not be made, or it broke.
    pub fn handle_failed(&mut self, now: Instant) {
        self.end(now, Failure::Broken.into());
    }

    /// How many readings wait, counting one that is on its way.
    pub fn queued(&self) -> usize {
        self.outbox.len()
    }

    fn end(&mut self, now: Instant, end: End) {
        match (self.link, end) {
            (Link::Down | Link::Ended(_), _) => return,
            (Link::Connecting { .. }, End::Failed(failure)) => {
                dispatch!(&mut self.client, never_connected(now, failure, &mut self.outbox));
            }
            (_, End::Failed(failure)) => {
                dispatch!(&mut self.client, lost(now, failure, &mut self.outbox));
            }
            (_, End::Done) => {}
        }
        self.link = Link::Ended(end);
    }
}
