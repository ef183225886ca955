use std::time::{Duration, Instant};

use grabli_link::DeviceTime;

/// How much of a busy device's time is emulated at once.
const STEP: Duration = Duration::from_millis(2);

/// Keeps the device's clock just behind the wall clock.
pub(crate) struct Pace {
    started: (DeviceTime, Instant),
    worst_lag: Duration,
}

impl Pace {
    pub(crate) fn new(now: DeviceTime) -> Self {
        Self { started: (now, Instant::now()), worst_lag: Duration::ZERO }
    }

    /// Waits for the wall clock, and returns how far the device may go on its way to `target`.
    pub(crate) fn wait(
        &mut self,
        now: DeviceTime,
        quiet_until: DeviceTime,
        target: DeviceTime,
    ) -> DeviceTime {
        let wall = self.wall();
        self.worst_lag = self.worst_lag.max(wall - now);
        let step = target.min(quiet_until.max(wall).max(now + STEP));
        std::thread::sleep(step - wall);
        self.worst_lag = self.worst_lag.max(self.wall() - step);
        step
    }

    pub(crate) fn worst_lag(&self) -> Duration {
        self.worst_lag
    }

    fn wall(&self) -> DeviceTime {
        self.started.0 + self.started.1.elapsed()
    }
}
