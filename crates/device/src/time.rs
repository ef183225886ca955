use core::ops::Add;
use core::time::Duration;

/// Milliseconds on the shell's monotonic clock. With 64 bits, no uptime wraps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(u64);

impl Instant {
    pub const ZERO: Self = Self(0);
    pub(crate) const NEVER: Self = Self(u64::MAX);

    pub const fn from_millis(millis: u64) -> Self {
        Self(millis)
    }

    pub const fn as_millis(self) -> u64 {
        self.0
    }

    /// Zero if `earlier` is not earlier.
    pub const fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

/// The time to give up on an answer. Progress puts it off, so that a slow link works, but only
/// so far, so that a peer that drips bytes cannot hold the device for ever.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deadline {
    at: Instant,
    latest: Instant,
}

impl Deadline {
    const MOST_TIMEOUTS: u32 = 6;

    pub(crate) fn new(now: Instant, timeout: Duration) -> Self {
        Self { at: now + timeout, latest: now + timeout.saturating_mul(Self::MOST_TIMEOUTS) }
    }

    pub(crate) fn extend(&mut self, now: Instant, timeout: Duration) {
        self.at = self.latest.min(now + timeout);
    }

    pub(crate) fn at(self) -> Instant {
        self.at
    }
}
