//! The run that comes before all scenarios: clean at first, then one forced failure of each kind.

use std::time::Duration;

use grabli_history::{DeviceTime, Purpose};
use grabli_judge::{learn, seen_enough};
use grabli_link::Clock;
use grabli_scenario::{BootStep, Effect, Point, Status, Window};

use super::Run;
use crate::Error;

/// How long a silent device is waited for, unless the profile states its interval.
const WARPED_PATIENCE: Duration = Duration::from_mins(130);
const REAL_PATIENCE: Duration = Duration::from_secs(100);
/// Under warp, a quick device is watched this long all the same, to see what it does less often.
const WARPED_MINIMUM: Duration = Duration::from_mins(3);
/// Messages and connections after which no more is to be seen.
const PLENTY: usize = 400;

impl Run<'_> {
    pub(crate) fn watch(&mut self) -> Result<(), Error> {
        self.boot(&BootStep::default())?;
        let mut pause = self.session.profile.telemetry.interval.unwrap_or_default().0;
        let (mut last, mut seen, mut is_enough) = (DeviceTime::START, 0, false);
        loop {
            let is_real = self.device_keeps_real_time();
            let deadline =
                last + (3 * pause).max(if is_real { REAL_PATIENCE } else { WARPED_PATIENCE });
            let history = self.history();
            let failures = history.connections.len().saturating_sub(history.rows.len());
            let has_plenty =
                history.exchanges.iter().nth_back(PLENTY).is_some_and(|it| it.at < last)
                    && is_enough
                    || failures >= 10 * PLENTY
                    || history.exchanges.len() >= 100 * PLENTY;
            if self.is_over()
                || has_plenty
                || self.now() >= deadline
                || is_enough && (is_real || last.since_start() >= WARPED_MINIMUM)
            {
                break;
            }
            // In short steps at first, lest a program that falls back to the real clock is waited for.
            self.step(deadline.min(self.now() + REAL_PATIENCE))?;
            let history = self.history();
            if history.exchanges[seen..]
                .iter()
                .any(|it| it.purpose == Purpose::Telemetry && it.accepted())
            {
                pause = pause.max(self.now() - last);
                last = self.now();
                let clock = if is_real { Clock::Real } else { Clock::Warp };
                is_enough = is_enough || seen_enough(history, &self.habits.telemetry, clock);
            }
            seen = history.exchanges.len();
        }
        if !is_enough {
            return Ok(());
        }

        if let Ok(habits) = learn(self.history(), &self.habits.telemetry, &self.session.terms) {
            pause = pause.max(habits.interval);
            self.tap.aim_at(habits.telemetry);
        }
        self.defaults.recovery = 3 * pause + Duration::from_secs(5);
        let busy = Effect::Reply {
            status: Status(503),
            retry_after: None,
            as_date: false,
            outlast: false,
            elsewhere: false,
        };
        let speaks_http = self
            .history()
            .exchanges
            .iter()
            .any(|it| it.purpose == Purpose::Telemetry && it.request().is_some());
        self.pass_time(self.now() + Duration::from_millis(500).min(pause / 4))?;
        for failure in [Effect::Cut { at: Point::Request, gently: false }]
            .into_iter()
            .chain(speaks_http.then_some(busy))
        {
            self.inflict(failure, Window { attempts: Some(1), ..Window::default() })?;
            // Long enough for a retry that waits for the next reading, or a few seconds for a quick device.
            self.pass_time(self.now() + pause * 5 / 4 + Duration::from_secs(5))?;
        }
        Ok(())
    }
}
