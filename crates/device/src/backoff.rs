use core::time::Duration;

use crate::random::Random;
use crate::{Config, Defect, Defects, Instant};

/// Exponential backoff with full jitter: retry *n*, from 0, waits up to min(2^n s, 5 min).
pub(crate) struct Backoff {
    failures: u32,
    until: Instant,
    random: Random,
}

impl Backoff {
    const LONGEST_SECONDS: u32 = 300;

    pub(crate) fn new(config: &Config<'_>) -> Self {
        let seed = if config.has(Defect::SharedSeed) { "" } else { config.id };
        Self { failures: 0, until: Instant::ZERO, random: Random::seeded(seed.as_bytes()) }
    }

    /// No attempt may start before this.
    pub(crate) fn until(&self) -> Instant {
        self.until
    }

    pub(crate) fn is_reset(&self) -> bool {
        self.failures == 0
    }

    pub(crate) fn reset(&mut self) {
        self.failures = 0;
    }

    /// Counts a failure, and starts the wait at `from`.
    pub(crate) fn fail(&mut self, from: Instant, defects: Defects) {
        let ceiling = 2u32.saturating_pow(self.failures).min(Self::LONGEST_SECONDS) * 1_000;
        let millis = if defects.has(Defect::NoBackoff) {
            2_000
        } else if defects.has(Defect::NoJitter) {
            ceiling
        } else {
            self.random.below(ceiling)
        };
        self.failures = self.failures.saturating_add(1);
        self.until = from + Duration::from_millis(millis.into());
    }
}
