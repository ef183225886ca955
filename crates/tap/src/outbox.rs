//! What is on its way to the device on one connection, in order and in device time.

use std::collections::VecDeque;
use std::time::Duration;

use grabli_history::{DeviceTime, Ending, ExchangeNo};
use grabli_scenario::{Effect, Point};
use grabli_wire::mqtt::Publish;

use crate::tls::Session;

/// The round trip to the servers. Without one, a device that retries at once would stop the clock.
pub(crate) const LATENCY: Duration = Duration::from_millis(20);
const SPLIT_GAP: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(crate) struct Outbox {
    items: VecDeque<(DeviceTime, Item)>,
    pub tls: Option<Box<Session>>,
    /// Nothing more is forwarded or sent. Set by silence, and once an ending is on its way.
    pub is_shut: bool,
}

pub(crate) enum Item {
    Bytes(Vec<u8>),
    /// All of the answer is out.
    Answered(ExchangeNo),
    Pushed(Publish),
    Close(Ending),
    Reset,
}

/// How a fault ends a connection's use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stop {
    Reset,
    Close,
    Silence,
}

/// What the faults on an exchange do to its way back.
#[derive(Clone, Copy, Default)]
pub(crate) struct Delivery {
    pub stop: Option<(Point, Stop)>,
    delay: Duration,
    merge: Option<Duration>,
    /// The size of a piece, and the pause after it.
    pieces: Option<(usize, Duration)>,
}

impl Delivery {
    pub(crate) fn under(effects: &[Effect]) -> Self {
        let mut delivery = Self::default();
        for effect in effects {
            match *effect {
                Effect::Cut { at, gently } => {
                    delivery.stop = Some((at, if gently { Stop::Close } else { Stop::Reset }))
                }
                Effect::Silence { at } => delivery.stop = Some((at, Stop::Silence)),
                Effect::Delay { by } => delivery.delay += by.0,
                Effect::Merge { within } => delivery.merge = Some(within.0),
                Effect::Split { bytes } => delivery.pieces = Some((bytes.0 as usize, SPLIT_GAP)),
                Effect::Throttle { bytes_per_second: rate } => {
                    let size = rate.0.div_ceil(10);
                    delivery.pieces =
                        Some((size as usize, Duration::from_secs(size.into()) / rate.0));
                }
                _ => {}
            }
        }
        delivery
    }

    /// How the connection is stopped, if the server never gets the request.
    pub(crate) fn stop_before_server(&self) -> Option<Stop> {
        self.stop
            .filter(|(point, _)| matches!(point, Point::Connect | Point::Request))
            .map(|(_, stop)| stop)
    }

    /// Whether the device may never hear the answer.
    pub(crate) fn endangers_answer(&self) -> bool {
        self.stop.is_some() || !self.delay.is_zero()
    }
}

impl Outbox {
    pub(crate) fn next_due(&self) -> Option<DeviceTime> {
        self.items.front().map(|(at, _)| *at)
    }

    pub(crate) fn pop_due(&mut self, now: DeviceTime) -> Option<Item> {
        self.items.pop_front_if(|(at, _)| *at <= now).map(|(_, item)| item)
    }

    /// TCP keeps order, so nothing overtakes what is already waiting.
    pub(crate) fn push(&mut self, at: DeviceTime, item: Item) {
        if !self.is_shut {
            self.items.push_back((at.max(self.last_due()), item));
        }
    }

    /// Sends an answer whose body starts at `body`. False if a fault stopped it short of its end.
    pub(crate) fn deliver(
        &mut self,
        now: DeviceTime,
        text: &[u8],
        body: usize,
        how: Delivery,
    ) -> bool {
        let length = match how.stop {
            None | Some((Point::AfterReply, _)) => text.len(),
            Some((Point::MidReply, _)) if body < text.len() => body + (text.len() - body) / 2,
            Some((Point::MidReply, _)) => text.len() / 2,
            Some((Point::Byte(at), _)) => text.len().min(at as usize),
            Some(_) => 0,
        };
        let mut at = match how.merge {
            Some(_) if self.last_due() > now => self.last_due(),
            Some(within) => now + within,
            None => (now + LATENCY + how.delay).max(self.last_due()),
        };
        let (size, pause) = how.pieces.unwrap_or((usize::MAX, Duration::ZERO));
        for piece in text[..length].chunks(size) {
            let bytes = self.tls.as_mut().map_or_else(|| piece.into(), |tls| tls.seal(piece));
            self.push(at, Item::Bytes(bytes));
            at = at + pause;
        }
        length == text.len() && how.stop.is_none_or(|(point, _)| point != Point::Reply)
    }

    pub(crate) fn stop(&mut self, now: DeviceTime, stop: Stop) {
        match stop {
            // A RST right behind data can make the device's stack throw that data away.
            Stop::Reset => self.push(now.max(self.last_due()) + LATENCY, Item::Reset),
            Stop::Close => self.close(now + LATENCY, Ending::Fault),
            Stop::Silence => {}
        }
        self.is_shut = true;
    }

    pub(crate) fn close(&mut self, at: DeviceTime, ending: Ending) {
        if let Some(goodbye) = self.tls.as_mut().map(|tls| tls.close()) {
            self.push(at, Item::Bytes(goodbye));
        }
        self.push(at, Item::Close(ending));
        self.is_shut = true;
    }

    /// Ends even a silent connection.
    pub(crate) fn force(&mut self, at: DeviceTime, item: Item) {
        self.items.push_back((at.max(self.last_due()), item));
        self.is_shut = true;
    }

    fn last_due(&self) -> DeviceTime {
        self.items.back().map_or(DeviceTime::START, |(at, _)| *at)
    }
}
