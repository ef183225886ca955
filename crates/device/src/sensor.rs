use crate::random::Random;
use crate::{Config, Defect, Instant, Options, Temp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reading {
    /// From 1.
    pub(crate) number: u32,
    /// Hundredths of a degree, unless the read failed.
    pub(crate) temp: Option<i32>,
    /// Seconds, at sampling.
    pub(crate) uptime: u32,
}

/// A made-up thermometer, read on a fixed grid.
pub(crate) struct Sensor {
    booted: Instant,
    due: Instant,
    /// Differs between boots, so that two readings at the same uptime do too.
    offset: i32,
    temp: i32,
    random: Random,
}

impl Sensor {
    const ROOM: i32 = 2150;

    pub(crate) fn new(config: &Config<'_>, boots: u32, now: Instant) -> Self {
        let (random, offset) = (Random::seeded(config.id.as_bytes()), (boots % 64) as i32);
        Self { booted: now, due: now, offset, temp: Self::ROOM, random }
    }

    pub(crate) fn due(&self) -> Instant {
        self.due
    }

    pub(crate) fn take(&mut self, number: u32, options: &Options) -> Reading {
        let millis =
            u64::from(options.uptime) * 1_000 + self.due.since(self.booted).as_millis() as u64;
        // From the last slot, not from now, so that lateness does not add up.
        self.due = self.due + options.interval;
        // A 32-bit clock never reaches a deadline that lies past its wrap.
        if options.defects.has(Defect::WrapsAt32Bits)
            && u128::from(millis as u32) + options.interval.as_millis() > u32::MAX.into()
        {
            self.due = Instant::NEVER;
        }
        self.temp += self.random.below(41) as i32 - 20 + (Self::ROOM - self.temp) / 32;
        let temp = match options.temp {
            Temp::Wandering => Some(self.temp + self.offset),
            Temp::Fixed(temp) => Some(temp),
            Temp::Failed => None,
        };
        Reading { number, temp, uptime: (millis / 1_000) as u32 }
    }
}
