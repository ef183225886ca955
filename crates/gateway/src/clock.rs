use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use tokio::time::Instant;

/// Since 1970.
pub type Time = Duration;

#[derive(Clone)]
pub struct Clock(Source);

#[derive(Clone)]
enum Source {
    /// The calendar at a moment. It never steps from there.
    Real(Time, Instant),
    Told(watch::Sender<Time>),
}

impl Clock {
    pub fn real() -> Self {
        Self(Source::Real(since_1970(SystemTime::now()), Instant::now()))
    }

    /// It stands still between calls of [`Clock::set`], as device time does.
    pub fn told(now: SystemTime) -> Self {
        Self(Source::Told(watch::Sender::new(since_1970(now))))
    }

    /// The real clock takes no notice.
    pub fn set(&self, now: SystemTime) {
        if let Source::Told(time) = &self.0 {
            time.send_replace(since_1970(now));
        }
    }

    pub fn now(&self) -> Time {
        match &self.0 {
            Source::Real(then, since) => *then + since.elapsed(),
            Source::Told(time) => *time.borrow(),
        }
    }

    pub(crate) async fn reach(&self, at: Time) {
        match &self.0 {
            Source::Real(then, since) => {
                tokio::time::sleep_until(*since + at.saturating_sub(*then)).await
            }
            Source::Told(time) => _ = time.subscribe().wait_for(|now| *now >= at).await,
        }
    }

    /// None if the deadline comes first.
    pub(crate) async fn before<T>(
        &self,
        deadline: Time,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        tokio::select! {
            done = work => Some(done),
            () = self.reach(deadline) => None,
        }
    }
}

fn since_1970(time: SystemTime) -> Time {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}
