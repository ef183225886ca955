//! The steps that let device time pass until the device has done something.

use std::time::Duration;

use grabli_history::{Ask, DeviceTime, Exchange, Recovery};
use grabli_judge::Case;
use grabli_scenario::{Span, Wait};

use super::Run;
use crate::Error;

/// After the message that was waited for, its reply and the rest of its burst get this long.
const SETTLING: Duration = Duration::from_millis(500);
/// Messages at the usual pace, after which a device has no backlog left.
const UNHURRIED: u32 = 2;

/// Each instance's messages since a wait began.
struct Tally {
    exchanges_seen: usize,
    rows_seen: usize,
    instances: Vec<Counts>,
    last_progress: DeviceTime,
}

#[derive(Clone, Default)]
struct Counts {
    sent: u32,
    stored: u32,
    /// Those stored after a pause of about the usual length.
    unhurried: u32,
    last_stored: Option<DeviceTime>,
}

impl Tally {
    fn begin(run: &Run<'_>) -> Self {
        let history = run.history();
        let last_stored = history.rows.last().map(|row| history[row.exchange].at);
        let instances = vec![Counts { last_stored, ..Counts::default() }; run.devices.len()];
        Self {
            exchanges_seen: history.exchanges.len(),
            rows_seen: history.rows.len(),
            instances,
            last_progress: run.now(),
        }
    }

    fn update(&mut self, run: &Run<'_>) {
        let (history, habits) = (run.history(), run.habits);
        let counts = |it: &&Exchange| match it.telemetry() {
            Some(message) => habits.telemetry.carries_readings(message.target),
            None => matches!(it.ask, Ask::Garbage { .. } | Ask::Unfinished { .. }),
        };
        let instance = |exchange: &Exchange| history.boot_of(exchange).instance.0 as usize;
        for exchange in history.exchanges[self.exchanges_seen..].iter().filter(counts) {
            self.instances.get_mut(instance(exchange)).into_iter().for_each(|it| it.sent += 1);
        }
        let messages = history.rows[self.rows_seen..].chunk_by(|a, b| a.exchange == b.exchange);
        for exchange in messages.map(|rows| &history[rows[0].exchange]).filter(counts) {
            let Some(it) = self.instances.get_mut(instance(exchange)) else { continue };
            it.stored += 1;
            it.unhurried += u32::from(
                it.last_stored.is_none_or(|last| exchange.at - last >= habits.interval / 2),
            );
            it.last_stored = Some(exchange.at);
        }
        (self.exchanges_seen, self.rows_seen) = (history.exchanges.len(), history.rows.len());
    }

    fn least(&self, count: impl Fn(&Counts) -> u32) -> u32 {
        self.instances.iter().map(count).min().unwrap_or(0)
    }
}

impl Run<'_> {
    pub(super) fn patience(&self) -> Duration {
        self.habits.patience(self.defaults.recovery)
    }

    pub(super) fn stall(&mut self, what: String) {
        self.tap.history_mut().stall.get_or_insert(what);
    }

    pub(super) fn pass_time(&mut self, until: DeviceTime) -> Result<(), Error> {
        while self.now() < until && !self.is_over() {
            self.step(until)?;
        }
        Ok(())
    }

    pub(super) fn wait(&mut self, wait: &Wait) -> Result<(), Error> {
        let until = self.now() + wait.time.unwrap_or_default().0;
        let [stored, sent] = [wait.stored, wait.sent].map(|count| count.map_or(0, |count| count.0));
        if !self.await_messages(stored, sent, self.patience())? {
            let what = if stored > 0 { "stored" } else { "sent" };
            self.stall(format!("no reading was {what} in {}", Span(self.patience())));
        }
        self.pass_time(until)
    }

    /// False if `patience` passes with no step towards them.
    pub(super) fn await_messages(
        &mut self,
        stored: u32,
        sent: u32,
        patience: Duration,
    ) -> Result<bool, Error> {
        let mut tally = Tally::begin(self);
        let missing = |tally: &Tally| {
            stored.saturating_sub(tally.least(|it| it.stored))
                + sent.saturating_sub(tally.least(|it| it.sent))
        };
        while missing(&tally) > 0 && !self.is_over() {
            if self.now() >= tally.last_progress + patience {
                return Ok(false);
            }
            let before = missing(&tally);
            self.step(tally.last_progress + patience)?;
            tally.update(self);
            if missing(&tally) < before {
                tally.last_progress = self.now();
            }
        }
        if stored + sent > 0 {
            self.settle()?;
        }
        Ok(true)
    }

    pub(super) fn settle(&mut self) -> Result<(), Error> {
        let interval = Some(self.habits.interval).filter(|it| !it.is_zero());
        self.pass_time(self.now() + interval.map_or(SETTLING, |it| SETTLING.min(it / 4)))
    }

    /// Ends as soon as the device has caught up. False if nothing at all was stored.
    pub(super) fn recover(&mut self, within: Duration) -> Result<bool, Error> {
        self.tap.heal_all()?;
        let (began, allowed) = (self.now(), self.habits.patience(within));
        let history = self.history();
        let since = history
            .recoveries
            .last()
            .map(|it| it.ended)
            .max(history.boots.last().map(|it| it.at))
            .unwrap_or_default();
        let mut tally = Tally::begin(self);
        // The ledger costs as much as the history is long, so it is asked less and less often.
        let mut next_look = UNHURRIED;
        let (mut deadline, mut backlog) = (began + allowed * 2 / 3, None);
        while !self.is_over() {
            self.step(deadline)?;
            tally.update(self);
            if tally.least(|it| it.unhurried) >= next_look {
                next_look += next_look.div_ceil(2);
                self.settle()?;
                if self.case(|case| case.has_caught_up(since))? {
                    break;
                }
            }
            // A backlog that is still shrinking gets more time.
            if self.now() >= deadline {
                let left =
                    self.case(|case| case.lost().iter().filter(|it| it.produced <= began).count())?;
                if backlog.replace(left).is_some_and(|before| left >= before || left == 0) {
                    break;
                }
                deadline = self.now() + allowed / 3;
            }
        }
        let ended = self.now();
        self.tap.history_mut().recoveries.push(Recovery { began, allowed, ended });
        Ok(tally.least(|it| it.stored) > 0)
    }

    fn case<T>(&mut self, ask: impl FnOnce(&Case<'_>) -> T) -> Result<T, Error> {
        self.tap.hear_crowd()?;
        Ok(ask(&Case::new(self.history(), self.habits, &self.session.terms)))
    }
}
