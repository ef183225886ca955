//! One direction of the way between the device and the servers, where frames are lost and delayed.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use grabli_link::{DeviceTime, Network};

/// The most frames on their way. More are dropped, as by a modem whose buffer is full.
const CAPACITY: usize = 512;

pub(crate) struct Wire {
    random: Rng,
    /// By time of arrival, then by the order of sending.
    in_flight: BTreeMap<(DeviceTime, u64), Vec<u8>>,
    sent: u64,
    newest_arrived: u64,
    /// When the last frame will have passed the rate limit.
    free_at: DeviceTime,
}

pub(crate) struct Arrival {
    pub(crate) frame: Vec<u8>,
    /// A frame that was sent later has already arrived.
    pub(crate) was_overtaken: bool,
}

impl Wire {
    pub(crate) fn new(seed: u64) -> Self {
        let (in_flight, sent, newest_arrived, free_at) = Default::default();
        Self { random: Rng::with_seed(seed), in_flight, sent, newest_arrived, free_at }
    }

    pub(crate) fn send(&mut self, now: DeviceTime, network: &Network, frame: Vec<u8>) {
        if self.random.f64() < network.loss || self.in_flight.len() == CAPACITY {
            return;
        }
        self.free_at = network.bytes_per_second.map_or(now, |rate| {
            self.free_at.max(now) + Duration::from_secs(frame.len() as u64) / rate.max(1)
        });
        let arrival = self.free_at + network.delay + network.jitter.mul_f64(self.random.f64());
        self.sent += 1;
        self.in_flight.insert((arrival, self.sent), frame);
    }

    pub(crate) fn receive(&mut self, now: DeviceTime) -> Option<Arrival> {
        let first = self.in_flight.first_entry().filter(|first| first.key().0 <= now)?;
        let ((_, number), frame) = first.remove_entry();
        self.newest_arrived = self.newest_arrived.max(number);
        Some(Arrival { frame, was_overtaken: number < self.newest_arrived })
    }

    pub(crate) fn next_arrival(&self) -> Option<DeviceTime> {
        self.in_flight.keys().next().map(|(arrival, _)| *arrival)
    }
}
