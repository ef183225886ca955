//! What waits for the log, in two classes.

use std::collections::VecDeque;
use std::time::Duration;

use crate::{Class, Limits, Time};

/// What is on its way to the log at once.
const BATCH_BYTES: u64 = 4 << 20;
/// How much of its share of the log an idle gateway saves up. It makes up for coarse timers.
const SAVED_SHARE: Duration = Duration::from_millis(20);

pub(crate) struct Queues<T> {
    classes: [VecDeque<(T, u64)>; 2],
    bytes: [u64; 2],
    /// When the gateway's share of the log allows the next record.
    next_turn: Time,
    limits: Limits,
}

impl<T> Queues<T> {
    pub(crate) fn new(limits: Limits) -> Self {
        Self { classes: Default::default(), bytes: [0; 2], next_turn: Time::ZERO, limits }
    }

    /// If a message of this class is to be shed, about how long the queue needs to empty.
    pub(crate) fn sheds(&self, class: Class) -> Option<Duration> {
        let waiting = self.classes[class as usize].len() as u32;
        let is_full = waiting >= self.limits.queue_messages.get()
            || waiting > 0 && self.bytes[class as usize] >= self.limits.queue_bytes;
        (class == Class::Bulk && is_full).then(|| self.gap() * waiting)
    }

    pub(crate) fn push(&mut self, class: Class, item: T, bytes: u64) {
        self.classes[class as usize].push_back((item, bytes));
        self.bytes[class as usize] += bytes;
    }

    /// When this class next has something to write. Bulk data has not while critical data waits.
    pub(crate) fn due(&self, class: Class) -> Option<Time> {
        let waits = |class: Class| !self.classes[class as usize].is_empty();
        let yields = class == Class::Bulk && waits(Class::Critical);
        (waits(class) && !yields).then_some(self.next_turn)
    }

    pub(crate) fn pop(&mut self, class: Class, now: Time) -> Vec<T> {
        let (mut batch, mut size) = (Vec::new(), 0);
        while self.due(class).is_some_and(|due| due <= now)
            && let Some((item, bytes)) = self.classes[class as usize]
                .pop_front_if(|(_, bytes)| batch.is_empty() || size + *bytes <= BATCH_BYTES)
        {
            batch.push(item);
            size += bytes;
            self.next_turn = self.next_turn.max(now.saturating_sub(SAVED_SHARE)) + self.gap();
        }
        self.bytes[class as usize] -= size;
        batch
    }

    pub(crate) fn remove(&mut self, class: Class, which: impl Fn(&T) -> bool) -> Vec<T> {
        let all = std::mem::take(&mut self.classes[class as usize]);
        let (removed, kept): (VecDeque<_>, _) = all.into_iter().partition(|(it, _)| which(it));
        self.bytes[class as usize] = kept.iter().map(|(_, bytes)| bytes).sum();
        self.classes[class as usize] = kept;
        removed.into_iter().map(|(item, _)| item).collect()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.classes.iter().flatten().map(|(item, _)| item)
    }

    fn gap(&self) -> Duration {
        self.limits.log_per_second.map_or(Duration::ZERO, |it| Duration::from_secs(1) / it.get())
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn critical_data_goes_first_and_all_that_is_taken_goes_once_in_order(
            arrivals in prop::collection::vec((0..12_u64, prop::bool::weighted(0.2), 1..400_000_u64), 0..300),
        ) {
            let (queue_messages, log_per_second) = (NonZeroU32::new(8).unwrap(), NonZeroU32::new(100));
            let limits = Limits { queue_messages, log_per_second, queue_bytes: 1 << 20, ..Limits::default() };
            let (mut queues, mut now) = (Queues::new(limits), Time::from_secs(1));
            let (mut taken, mut written) = ([vec![], vec![]], [vec![], vec![]]);
            for (number, &(gap, is_critical, bytes)) in arrivals.iter().enumerate() {
                now += Duration::from_millis(gap);
                let class = if is_critical { Class::Critical } else { Class::Bulk };
                if queues.sheds(class).is_none() {
                    queues.push(class, number, bytes);
                    taken[class as usize].push(number);
                }
                prop_assert!(queues.sheds(Class::Critical).is_none());
                prop_assert!(queues.classes[1].len() <= 8 && queues.bytes[1] < (1 << 20) + 400_000);
                for class in [Class::Bulk, Class::Critical] {
                    let batch = queues.pop(class, now);
                    let size: u64 = batch.iter().map(|it| arrivals[*it].2).sum();
                    prop_assert!(batch.len() <= 1 || size <= BATCH_BYTES);
                    prop_assert!(class == Class::Critical || batch.is_empty() || taken[0] == written[0]);
                    written[class as usize].extend(batch);
                }
            }
            prop_assert!(written.concat().len() as u128 <= (now.as_millis() - 1000) / 10 + 3);
            for class in [Class::Critical, Class::Bulk] {
                written[class as usize].extend(queues.remove(class, |_| true));
            }
            prop_assert_eq!((written, queues.bytes), (taken, [0, 0]));
        }
    }
}
