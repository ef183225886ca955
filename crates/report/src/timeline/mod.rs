//! A run, reduced to what a page can draw. Its size has a bound, however long the run was.

mod lane;
mod outcome;
mod pace;

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use grabli_history::{DeviceTime, History};
use grabli_judge::{Case, Fate, Redactor, Tracked};
use lane::Draft;
pub(crate) use lane::{COLUMNS, Lane, Tone};
use outcome::Outcome;
pub(crate) use pace::{Arrivals, Retries};

/// With more instances, a run is a fleet, and is drawn as a whole.
const FEW_INSTANCES: usize = 6;
const FAULT_LANES: usize = 8;
const OUTCOME_LANES: usize = 10;

#[derive(Clone, Debug)]
pub struct Timeline {
    pub(crate) length: Duration,
    /// What the testbed did, and how the device stopped.
    pub(crate) testbed: Vec<Lane>,
    pub(crate) requests: Vec<Lane>,
    pub(crate) readings: Vec<Lane>,
    pub(crate) retries: Vec<Retries>,
    pub(crate) arrivals: Option<Arrivals>,
}

/// Makes a mark's text fit to show. None in a fleet, where one device's example says little.
type Quote<'a> = &'a dyn Fn(&dyn Fn() -> String) -> Option<String>;

impl Timeline {
    pub fn of(case: &Case<'_>) -> Self {
        let history = case.history;
        let instances = history.instances();
        let is_fleet = instances > FEW_INSTANCES;
        let length = history.end.since_start().max(Duration::from_secs(1));
        let redactor = LazyCell::new(|| Redactor::new(history));
        let quote: Quote<'_> = &|text| (!is_fleet).then(|| redactor.redact(&text()).into_owned());
        Self {
            length,
            testbed: testbed(history, length, quote),
            requests: requests(case, length, quote),
            readings: readings(case, length, quote),
            retries: if is_fleet { Vec::new() } else { Retries::of(case, instances) },
            arrivals: is_fleet.then(|| Arrivals::of(history, instances, length)),
        }
    }
}

fn testbed(history: &History, length: Duration, quote: Quote<'_>) -> Vec<Lane> {
    let mut faults: Vec<(&str, Draft<&str>)> = Vec::new();
    for fault in &history.faults {
        let is_known = |name: &str| faults.iter().position(|(known, _)| *known == name);
        let has_lane = is_known(&fault.description).is_some() || faults.len() < FAULT_LANES;
        let name = if has_lane { &fault.description } else { "other faults" };
        let lane = is_known(name).unwrap_or_else(|| {
            faults.push((name, Draft::new(length)));
            faults.len() - 1
        });
        faults[lane].1.add_span(
            fault.armed,
            fault.healed.unwrap_or(history.end),
            &fault.description,
        );
    }
    let mut lanes: Vec<_> = faults
        .into_iter()
        .filter_map(|(name, draft)| draft.finish(name, Tone::Fault, |it| Some(it.into())))
        .collect();

    let boots = history.boots.iter();
    if boots.clone().any(|boot| boot.at > DeviceTime::START) {
        let draft = Draft::of(length, boots.clone().map(|boot| (boot.at, ())));
        lanes.extend(draft.finish("power on", Tone::Plain, |()| None));
    }
    let commands = Draft::of(length, history.commands.iter().map(|it| (it.at, &it.topic)));
    lanes.extend(commands.finish("command", Tone::Plain, |topic| quote(&|| topic.clone())));
    let halts = Draft::of(length, boots.filter_map(|it| it.halt.as_ref()).map(|it| (it.0, &it.1)));
    lanes.extend(halts.finish("device stopped", Tone::Bad, |halt| quote(&|| halt.to_string())));
    lanes
}

fn requests(case: &Case<'_>, length: Duration, quote: Quote<'_>) -> Vec<Lane> {
    let mut drafts = BTreeMap::new();
    for (at, outcome, exchange) in outcome::all(case.history) {
        let has_lane = drafts.len() < OUTCOME_LANES || drafts.contains_key(&outcome);
        let outcome = if has_lane { outcome } else { Outcome::Other };
        drafts.entry(outcome).or_insert_with(|| Draft::new(length)).add(at, exchange);
    }
    let lanes = drafts.into_iter().filter_map(|(outcome, draft)| {
        draft.finish(&outcome.to_string(), outcome.tone(), |exchange| {
            exchange.and_then(|it| quote(&|| case.describe(it)))
        })
    });
    lanes.collect()
}

fn readings(case: &Case<'_>, length: Duration, quote: Quote<'_>) -> Vec<Lane> {
    let lost: HashSet<_> = case.lost().into_iter().map(std::ptr::from_ref).collect();
    let is_lost = |reading: &Tracked| lost.contains(&std::ptr::from_ref(reading));
    let is_late = |reading: &Tracked| reading.stored.first() != reading.attempts.first();
    let lane = |name, tone, belongs: &dyn Fn(&Tracked) -> bool| {
        let readings = case.ledger().readings.iter().filter(|it| belongs(it));
        Draft::of(length, readings.map(|it| (it.produced, it)))
            .finish(name, tone, |it| quote(&|| story(case, it)))
    };
    let lanes = [
        lane("stored", Tone::Good, &|it| it.fate() == Fate::Stored && !is_late(it)),
        lane("stored on a retry", Tone::Good, &|it| it.fate() == Fate::Stored && is_late(it)),
        lane("duplicated", Tone::Odd, &|it| it.fate() == Fate::Duplicated),
        lane("lost", Tone::Bad, &is_lost),
        lane("still on its way", Tone::Plain, &|it| it.fate() == Fate::Missing && !is_lost(it)),
    ];
    lanes.into_iter().flatten().collect()
}

/// `seq=11, sent 3 times, stored at 06:00.0`.
fn story(case: &Case<'_>, reading: &Tracked) -> String {
    let sent = match reading.attempts.len() {
        0 => "never sent".into(),
        1 => "sent once".into(),
        times => format!("sent {times} times"),
    };
    let stored = reading.stored.first().map(|it| format!(", stored at {}", case.history[*it].at));
    format!("{}, {sent}{}", reading.label(case), stored.unwrap_or_default())
}
