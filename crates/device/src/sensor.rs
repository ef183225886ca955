use crate::random::Random;
use crate::{Instant, Options};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reading {
    /// From 1.
    pub(crate) number: u32,
    /// Hundredths of a degree.
    pub(crate) temp: i32,
    /// Seconds, at sampling.
    pub(crate) uptime: u32,
}

/// A made-up thermometer, read on a fixed grid.
pub(crate) struct Sensor {
    booted: Instant,
    due: Instant,
    taken: u32,
    temp: i32,
    random: Random,
}

impl Sensor {
    const ROOM: i32 = 2150;

    pub(crate) fn new(id: &str, now: Instant) -> Self {
        let random = Random::seeded(id.as_bytes());
        Self { booted: now, due: now, taken: 0, temp: Self::ROOM, random }
    }

    pub(crate) fn due(&self) -> Instant {
        self.due
    }

    pub(crate) fn take(&mut self, options: &Options) -> Reading {
        let uptime = options.uptime.wrapping_add(self.due.since(self.booted).as_secs() as u32);
        // From the last slot, not from now, so that lateness does not add up.
        self.due = self.due + options.interval;
        self.taken = self.taken.wrapping_add(1);
        self.temp += self.random.below(41) as i32 - 20 + (Self::ROOM - self.temp) / 32;
        Reading { number: self.taken, temp: options.temp.unwrap_or(self.temp), uptime }
    }
}
