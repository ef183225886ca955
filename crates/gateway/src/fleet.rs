//! Each device's rate limit, and what is known of its health.

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Class, DeviceId, Limits, Time};

/// At this many devices, the half that has been silent longest is forgotten.
const DEVICES_LIMIT: usize = 200_000;
const FLOOD_MEMORY: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(crate) struct Fleet(HashMap<DeviceId, Device>);

#[derive(Default)]
struct Device {
    /// For each class, when its allowance is whole again (the generic cell rate algorithm).
    rested: [Time; 2],
    last_seen: Time,
    last_limited: Option<Time>,
    firmware: Option<String>,
    /// As of `last_seen`. Each message adds one, which fades with a time constant of a minute.
    per_minute: f64,
    messages: u64,
    limited: u64,
    invalid: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Health {
    pub device: DeviceId,
    /// In milliseconds since 1970.
    pub last_seen: u64,
    pub firmware: Option<String>,
    pub messages: u64,
    pub per_minute: f64,
    /// Of the messages that the rate limit let through.
    pub invalid_share: f64,
    pub suspicions: Vec<Suspicion>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Suspicion {
    /// It met its rate limit in the last ten minutes.
    Floods,
    /// Half of its messages or more are invalid.
    SendsInvalid,
}

impl Fleet {
    pub(crate) fn see(&mut self, now: Time, id: &DeviceId, firmware: Option<&str>) {
        if self.0.len() >= DEVICES_LIMIT && !self.0.contains_key(id) {
            let mut seen = Vec::from_iter(self.0.values().map(|it| it.last_seen));
            let median = *seen.select_nth_unstable(DEVICES_LIMIT / 2).1;
            self.0.retain(|_, it| it.last_seen > median);
        }
        let device = self.0.entry(id.clone()).or_default();
        device.per_minute = device.per_minute(now) + 1.0;
        device.last_seen = now;
        device.messages += 1;
        if firmware.is_some() && firmware != device.firmware.as_deref() {
            device.firmware = firmware.map(Into::into);
        }
    }

    /// Takes one from the allowance, or says how long that needs. Each class has its own, so that
    /// a flood of logs cannot silence the same device's alarm.
    pub(crate) fn allow(
        &mut self,
        now: Time,
        id: &DeviceId,
        class: Class,
        limits: &Limits,
    ) -> Result<(), Duration> {
        let Some(device) = self.0.get_mut(id) else { return Ok(()) };
        let gap = Duration::from_secs(1) / limits.device_per_second.get();
        let rested = device.rested[class as usize].max(now) + gap;
        let wait = rested.saturating_sub(now + gap * limits.device_burst.get());
        if wait.is_zero() {
            device.rested[class as usize] = rested;
            return Ok(());
        }
        device.limited += 1;
        device.last_limited = Some(now);
        Err(wait)
    }

    pub(crate) fn note_invalid(&mut self, id: &DeviceId) {
        self.0.get_mut(id).into_iter().for_each(|device| device.invalid += 1);
    }

    /// In no order.
    pub(crate) fn health(&self, now: Time) -> Vec<Health> {
        let health = |(id, it): (&DeviceId, &Device)| {
            let invalid_share = it.invalid as f64 / (it.messages - it.limited).max(1) as f64;
            let floods = it.last_limited.is_some_and(|at| now < at + FLOOD_MEMORY);
            let suspicions =
                [(floods, Suspicion::Floods), (invalid_share >= 0.5, Suspicion::SendsInvalid)];
            Health {
                device: id.clone(),
                last_seen: it.last_seen.as_millis() as u64,
                firmware: it.firmware.clone(),
                messages: it.messages,
                per_minute: it.per_minute(now),
                invalid_share,
                suspicions: suspicions.into_iter().filter(|it| it.0).map(|it| it.1).collect(),
            }
        };
        self.0.iter().map(health).collect()
    }
}

impl Device {
    fn per_minute(&self, now: Time) -> f64 {
        self.per_minute * (now.saturating_sub(self.last_seen).as_secs_f64() / -60.0).exp()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn send(fleet: &mut Fleet, now: Time, id: &str, class: Class) -> Result<(), Duration> {
        let id = id.parse().unwrap();
        fleet.see(now, &id, None);
        fleet.allow(now, &id, class, &Limits::default())
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn no_stretch_passes_the_limit_and_the_wait_is_exact(
            gaps in prop::collection::vec(0..40_u64, 300..400),
        ) {
            let (mut fleet, mut now, mut taken) = (Fleet::default(), Time::ZERO, Vec::new());
            for gap in gaps {
                now += Duration::from_millis(gap);
                if let Err(wait) = send(&mut fleet, now, "a", Class::Bulk) {
                    now += wait;
                    let just_before = now - Duration::from_nanos(1);
                    prop_assert!(send(&mut fleet, just_before, "a", Class::Bulk).is_err());
                    prop_assert_eq!(send(&mut fleet, now, "a", Class::Bulk), Ok(()));
                }
                taken.push(now);
            }
            for (before, at) in taken.iter().enumerate() {
                prop_assert!((taken.len() - before) as u128 <= 100 + (now - *at).as_millis() / 100);
            }
        }
    }

    #[test]
    fn a_flood_costs_neither_others_nor_the_same_devices_alarms() {
        let (mut fleet, now) = (Fleet::default(), Time::from_secs(5));
        let taken = (0..500).filter(|_| send(&mut fleet, now, "a", Class::Bulk).is_ok()).count();
        assert_eq!(taken, 100);
        assert_eq!(send(&mut fleet, now, "a", Class::Critical), Ok(()));
        assert_eq!(send(&mut fleet, now, "b", Class::Bulk), Ok(()));
        let suspects = |now| fleet.health(now).into_iter().flat_map(|it| it.suspicions).count();
        assert_eq!((suspects(now), suspects(now + FLOOD_MEMORY)), (1, 0));
    }

    #[test]
    fn the_rate_settles_on_the_true_one() {
        let (mut fleet, id) = (Fleet::default(), "a".parse().unwrap());
        (0..600).for_each(|second| fleet.see(Time::from_secs(second), &id, None));
        assert!((fleet.health(Time::from_secs(600))[0].per_minute - 60.0).abs() < 1.0);
    }

    #[test]
    fn endless_new_ids_push_out_the_silent_ones() {
        let mut fleet = Fleet::default();
        for number in 0..=DEVICES_LIMIT as u64 {
            fleet.see(Time::from_secs(number), &number.to_string().parse().unwrap(), None);
        }
        assert_eq!(fleet.0.len(), DEVICES_LIMIT / 2);
        assert!(!fleet.0.contains_key(&"0".parse().unwrap()));
    }
}
