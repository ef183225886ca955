//! A server that can do only so much, in device time.

use std::time::Duration;

use grabli_history::DeviceTime;

/// It serves its queue at a steady rate. When the queue overflows it falls, loses all that waits,
/// and takes a while to start again.
#[derive(Default)]
pub(crate) struct Capacity {
    busy_until: DeviceTime,
    down_until: DeviceTime,
    /// Set when it falls, until the tap has failed all that waited.
    pub has_just_fallen: bool,
}

impl Capacity {
    /// When a request that arrives now gets its turn. None if the server is down.
    pub(crate) fn admit(
        &mut self,
        now: DeviceTime,
        per_second: u32,
        queue: u32,
        restart: Duration,
    ) -> Option<DeviceTime> {
        let service = Duration::from_secs(1) / per_second;
        if now >= self.down_until && self.busy_until - now >= service * queue {
            *self = Self { busy_until: now, down_until: now + restart, has_just_fallen: true };
        }
        if now < self.down_until || self.has_just_fallen {
            return None;
        }
        self.busy_until = self.busy_until.max(now) + service;
        Some(self.busy_until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_past_the_queue_fells_it_and_the_same_requests_spread_out_do_not() {
        let at = |millis: u64| DeviceTime::from_micros(millis * 1000);
        let admit =
            |server: &mut Capacity, now| server.admit(at(now), 10, 3, Duration::from_secs(5));

        let mut server = Capacity::default();
        assert_eq!(
            [0; 4].map(|now| admit(&mut server, now)),
            [Some(at(100)), Some(at(200)), Some(at(300)), None]
        );
        assert!(std::mem::take(&mut server.has_just_fallen));
        assert_eq!([4999, 5000].map(|now| admit(&mut server, now)), [None, Some(at(5100))]);

        let mut server = Capacity::default();
        assert!((0..100).all(|nth| admit(&mut server, nth * 100).is_some()));
    }
}
