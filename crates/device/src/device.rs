use crate::outbox::Outbox;
use crate::sensor::Sensor;
use crate::{Config, Failure, Instant, Note, Transport, http, mqtt};

/// Something for the shell to do. There is one connection at a time, and each `Connect` is
/// followed by exactly one `Close` or `Abort`, even if the connection never opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// Print this line.
    Note(Note),
    /// Start to connect, then call [`Device::handle_connected`] or [`Device::handle_failed`].
    /// The device keeps the timeout.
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
    /// Boots at `now`, which is also when the first reading is due.
    pub fn new(config: Config<'a>, now: Instant) -> Self {
        let client = match config.options.transport {
            Transport::Http => Client::Http(http::Client::new(&config, now)),
            Transport::Mqtt => Client::Mqtt(mqtt::Client::default()),
        };
        let sensor = Sensor::new(config.id, now);
        Self { sensor, outbox: Outbox::new(config), link: Link::Down, client }
    }

    /// Does the work that is due, up to the next thing for the shell to do.
    pub fn poll(&mut self, now: Instant) -> Option<Event> {
        while self.poll_timeout() <= now {
            if let Some(note) = self.outbox.next_note() {
                return Some(Event::Note(note));
            }
            if self.sensor.due() <= now {
                self.outbox.push(self.sensor.take(&self.outbox.config.options));
                if let Client::Mqtt(client) = &self.client {
                    client.reading_taken(&mut self.outbox);
                }
                continue;
            }
            match self.link {
                Link::Down => {
                    let deadline = now + self.outbox.config.options.timeout;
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
        if self.outbox.has_notes() {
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
        match self.link {
            Link::Up => dispatch!(&mut self.client, transmit(buffer, &mut self.outbox)),
            _ => 0,
        }
    }

    /// The connection is open, and its TLS handshake, if any, is over.
    pub fn handle_connected(&mut self, now: Instant) {
        if let Link::Connecting { .. } = self.link {
            self.link = Link::Up;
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
            (Link::Connecting { .. }, End::Failed(failure)) => self.outbox.retry(now, failure),
            (_, End::Failed(failure)) => {
                dispatch!(&mut self.client, lost(now, failure, &mut self.outbox));
            }
            (_, End::Done) => {}
        }
        self.link = Link::Ended(end);
    }
}
