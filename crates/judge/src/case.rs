use std::cell::OnceCell;
use std::time::Duration;

use grabli_history::{DeviceTime, Exchange, Habits, History, Identity, Reading};
use grabli_link::Timekeeping;
use grabli_scenario::Profile;
use grabli_scenario::profile::{Console, Deduplicate, SensorValues};

use crate::Ledger;

/// The part of a profile that the judge may know.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub buffer: Option<u32>,
    pub console: Console,
    pub acted: Option<grabli_scenario::profile::Sign>,
    pub sensor: Option<SensorValues>,
    pub deduplicate: Deduplicate,
}

/// A run, and what is known of the device that made it.
pub struct Case<'a> {
    pub history: &'a History,
    pub habits: &'a Habits,
    pub terms: &'a Terms,
    ledger: OnceCell<Ledger>,
}

impl From<&Profile> for Terms {
    fn from(profile: &Profile) -> Self {
        Self {
            buffer: profile.telemetry.buffer.map(|count| count.0),
            console: profile.console.clone(),
            acted: profile.acted(),
            sensor: profile.sensor.clone(),
            deduplicate: profile.backend.deduplicate.clone(),
        }
    }
}

impl<'a> Case<'a> {
    pub fn new(history: &'a History, habits: &'a Habits, terms: &'a Terms) -> Self {
        Self { history, habits, terms, ledger: OnceCell::new() }
    }

    pub fn ledger(&self) -> &Ledger {
        self.ledger.get_or_init(|| Ledger::of(self))
    }

    /// Whether every reading from `since` on is stored, and the device knows it.
    pub fn has_caught_up(&self, since: DeviceTime) -> bool {
        self.ledger().readings.iter().all(|reading| {
            let last = reading.attempts.last().map(|last| &self.history[*last]);
            let is_old = last.map_or(reading.produced, |it| it.at) < since;
            is_old || (!reading.stored.is_empty() && last.is_none_or(Exchange::confirmed))
        })
    }

    /// None for what is not telemetry, or does not parse.
    pub(crate) fn readings(&self, exchange: &Exchange) -> Vec<Reading> {
        let readings = exchange.telemetry().and_then(|it| self.habits.telemetry.readings(it).ok());
        readings.unwrap_or_default()
    }

    pub(crate) fn carries_readings(&self, exchange: &Exchange) -> bool {
        exchange.telemetry().is_some_and(|it| self.habits.telemetry.carries_readings(it.target))
    }

    /// Why readings cannot be counted, with what to change.
    pub(crate) fn identity_problem(&self) -> Option<String> {
        let why = match &self.habits.telemetry.identity {
            Identity::Unknown(why) => why,
            Identity::Unwatched => "no clean run was watched",
            Identity::Named(_) | Identity::Inferred { .. } => return None,
        };
        Some(format!(
            "readings cannot be told apart: {why}. Put a number or a time of measurement into \
             each, or name the fields under `telemetry.identity`"
        ))
    }

    /// How far a measured time may be from the device's own idea of it.
    pub(crate) fn tolerance(&self) -> Duration {
        match self.history.setup.timekeeping {
            Timekeeping::Real { worst_lag, .. } => Duration::from_millis(50) + 2 * worst_lag,
            _ => Duration::from_millis(10),
        }
    }
}
