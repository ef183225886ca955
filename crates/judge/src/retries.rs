//! The retry classifier. `docs/judging.md` has the method.

use std::time::Duration;

use grabli_history::{DeviceTime, FaultNo, History, Instance};

/// Two delays are the same if they differ by less than this part, or by the clock's tolerance.
const CLOSE: f64 = 0.04;
/// Delays that are no part of a regular rise: its cap, and the pause before it starts again.
const ODD_DELAYS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Shape {
    #[strum(to_string = "too few to name")]
    TooFew,
    Constant,
    Linear,
    Exponential,
    /// A few fixed delays, over and over.
    Repeating,
    Jittered,
}

/// When one instance ran into one fault.
pub fn attempts(history: &History, fault: FaultNo, instance: Instance) -> Vec<DeviceTime> {
    let exchanges = history.exchanges.iter().filter(|it| it.bitten_by == Some(fault));
    let mut times: Vec<_> =
        exchanges.filter(|it| history.boot_of(it).instance == instance).map(|it| it.at).collect();
    if times.is_empty() {
        let connections = history.connections.iter().filter(|it| it.bitten_by == Some(fault));
        times.extend(
            connections.filter(|it| history[it.boot].instance == instance).map(|it| it.opened),
        );
    }
    times
}

pub fn gaps(times: &[DeviceTime]) -> Vec<Duration> {
    times.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// Whether every instance waited the same before each of its attempts.
pub fn coincide(instances: &[Vec<Duration>], tolerance: Duration) -> bool {
    let Some((first, others)) = instances.split_first() else { return false };
    others.iter().all(|other| first.iter().zip(other).all(|(a, b)| a.abs_diff(*b) <= 2 * tolerance))
}

impl Shape {
    pub fn of(gaps: &[Duration], tolerance: Duration) -> Self {
        let gaps: Vec<_> = gaps.iter().map(Duration::as_secs_f64).collect();
        let same =
            |a: f64, b: f64| (a - b).abs() <= (CLOSE * a.max(b)).max(2.0 * tolerance.as_secs_f64());
        if gaps.len() < 3 {
            return Self::TooFew;
        }
        if gaps.iter().all(|gap| same(*gap, gaps[0])) {
            return Self::Constant;
        }
        // Steps between delays, since a timeout or a round trip adds the same to each. The rise
        // may start one late, and its last step may be cut short by a cap.
        for start in 0..2 {
            let steps = gaps[start..].windows(2).map(|pair| pair[1] - pair[0]);
            let mut steps: Vec<_> =
                steps.take_while(|step| *step > 0.0 && !same(*step, 0.0)).collect();
            steps.truncate(steps.len().saturating_sub(1).max(3));
            // A few random delays can look regular, but those that follow them do not.
            let (rise, rest) = gaps.split_at((start + steps.len() + 1).min(gaps.len()));
            let mut known = rise.to_vec();
            for gap in rest.iter().take(200) {
                known.extend(known.iter().all(|it| !same(*it, *gap)).then_some(gap));
            }
            if let [first, second, _, ..] = steps[..]
                && known.len() <= rise.len() + ODD_DELAYS
            {
                if steps.iter().all(|step| same(*step, first)) {
                    return Self::Linear;
                }
                if steps.windows(2).all(|pair| same(pair[1], pair[0] * second / first))
                    && second > first
                {
                    return Self::Exponential;
                }
            }
        }
        let exact = |a: &f64, b: &f64| (a - b).abs() <= 2.0 * tolerance.as_secs_f64();
        let repeats =
            |gaps: &[f64], period| gaps.iter().zip(&gaps[period..]).all(|(a, b)| exact(a, b));
        // From the first delay, two that come again are enough. Later, two may be a jitter's cap.
        let longest = gaps.len().min(200);
        let is_repeating = (1..longest - 1).any(|period| repeats(&gaps, period))
            || (1..longest / 2).any(|period| repeats(&gaps[1..], period));
        if is_repeating { Self::Repeating } else { Self::Jittered }
    }
}
