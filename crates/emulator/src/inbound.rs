//! Frames on their way to a NIC, which may be full or switched off.

use std::collections::VecDeque;
use std::time::Duration;

use grabli_link::DeviceTime;

/// Far more than TCP's windows allow, so only firmware that asks and never reads can reach it.
const LIMIT: usize = 4096;
/// The most that are offered at once.
const BATCH: usize = 8;
const FIRST_RETRY: Duration = Duration::from_micros(100);
const LONGEST_RETRY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Inbound {
    frames: VecDeque<Vec<u8>>,
    retry_at: DeviceTime,
    retry_gap: Duration,
}

impl Inbound {
    pub(crate) fn push(&mut self, frame: Vec<u8>) {
        if self.frames.len() == LIMIT {
            self.frames.pop_front();
        }
        self.frames.push_back(frame);
    }

    pub(crate) fn due(&self, now: DeviceTime) -> impl ExactSizeIterator<Item = &[u8]> {
        let count = if now >= self.retry_at { BATCH } else { 0 };
        self.frames.iter().take(count).map(Vec::as_slice)
    }

    /// When there will be more to offer than is [`Inbound::due`].
    pub(crate) fn next_offer(&self, now: DeviceTime) -> Option<DeviceTime> {
        (self.frames.len() > self.due(now).len()).then_some(self.retry_at.max(now))
    }

    /// The NIC took the first `accepted` of the frames that were due.
    pub(crate) fn settle(&mut self, now: DeviceTime, accepted: usize) {
        let refused = accepted < self.due(now).len();
        self.frames.drain(..accepted);
        if accepted > 0 {
            self.retry_gap = Duration::ZERO;
        }
        if refused {
            self.retry_gap = (2 * self.retry_gap).clamp(FIRST_RETRY, LONGEST_RETRY);
            self.retry_at = now + self.retry_gap;
        }
    }
}
