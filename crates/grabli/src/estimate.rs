//! How long scenarios will take, going by the clean run.

use std::time::Duration;

use grabli_history::Habits;
use grabli_scenario::{Scenario, Step};

use crate::{Session, Watched};

impl Session {
    /// Added up over its instances. Zero if it does not apply.
    pub(crate) fn device_time(&self, scenario: &Scenario, habits: &Habits) -> Duration {
        if self.misfit(scenario, habits).is_some() {
            return Duration::ZERO;
        }
        let (mut total, mut instances) = (Duration::ZERO, 1);
        for step in &scenario.steps {
            // On the real clock they do not wait for each other.
            if let Step::Boot(boot) = step
                && !self.is_on_real_clock()
            {
                instances = boot.instances.map_or(1, |count| count.0);
            }
            total += step_time(step, scenario, habits.interval) * instances;
        }
        total
    }

    /// For all of them, `jobs` at a time.
    pub(crate) fn wall_time<'a>(
        &self,
        watched: &Watched,
        scenarios: impl Iterator<Item = &'a Scenario>,
        jobs: usize,
    ) -> Option<Duration> {
        let habits = watched.habits.as_ref().ok()?;
        let times = Vec::from_iter(scenarios.map(|it| self.device_time(it, habits)));
        let time = (times.iter().sum::<Duration>() / jobs as u32).max(times.into_iter().max()?);
        let pace = watched.wall.div_duration_f64(watched.history.end.since_start());
        Some(time.mul_f64(pace.min(1e3)))
    }
}

fn step_time(step: &Step, scenario: &Scenario, interval: Duration) -> Duration {
    match (step, step.fault()) {
        (Step::Wait(wait), _) => {
            let messages = wait.stored.or(wait.sent).map_or(0, |count| count.0);
            wait.time.unwrap_or_default().0.max(interval * messages)
        }
        (Step::Recover(_), _) => 3 * interval,
        (_, Some((_, window))) => {
            let unsaid = window.attempts.map_or(scenario.defaults.fault, |count| interval * count);
            window.fitted(interval).lasting.map_or(unsaid, |span| span.0)
        }
        _ => Duration::ZERO,
    }
}
