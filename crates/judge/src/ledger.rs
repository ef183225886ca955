//! Every reading that the device is known to have produced, and what became of it.

use std::collections::{BTreeMap, HashMap};

use grabli_history::{BootNo, DeviceTime, ExchangeNo, Field, Instance, Reading, ReadingKey};
use regex::Regex;

use crate::Case;

/// A longer jump in the sequence is a new numbering, such as a random start.
const GAP_LIMIT: i64 = 100_000;

#[derive(Debug, Default)]
pub struct Ledger {
    /// In the order in which they were produced, as far as that is known.
    pub readings: Vec<Tracked>,
    /// Whether a reading that was never sent would be in here.
    pub sees_unsent: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Tracked {
    pub boot: BootNo,
    /// `seq=11`.
    pub label: String,
    /// When it was first seen. A gap in the sequence has the time of the reading before it.
    pub produced: DeviceTime,
    /// Empty if only the console or a gap in the sequence tells of it.
    pub attempts: Vec<ExchangeNo>,
    pub stored: Vec<ExchangeNo>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Stored,
    Duplicated,
    /// Not stored when the run ended.
    Missing,
}

impl Tracked {
    pub fn fate(&self) -> Fate {
        match self.stored.len() {
            0 => Fate::Missing,
            1 => Fate::Stored,
            _ => Fate::Duplicated,
        }
    }
}

/// The ledger while it is drawn up, with the content of each reading that was on the wire.
#[derive(Default)]
struct Draft {
    readings: Vec<Tracked>,
    contents: Vec<Reading>,
}

impl Ledger {
    pub(crate) fn of(case: &Case<'_>) -> Self {
        let mut draft = Draft::from_wire(case);
        let announced =
            case.terms.console.reading.as_ref().is_some_and(|it| draft.add_announced(case, &it.0));
        let sequence = case.habits.telemetry.sequence.as_ref();
        // The console tells of the same readings as the gaps do, and knows their times.
        if let Some(field) = sequence.filter(|_| !announced) {
            draft.add_gaps(field);
        }
        draft.readings.sort_by_key(|reading| reading.produced);
        Self { readings: draft.readings, sees_unsent: announced || sequence.is_some() }
    }
}

impl Draft {
    fn from_wire(case: &Case<'_>) -> Self {
        let (history, telemetry) = (case.history, &case.habits.telemetry);
        let mut draft = Self::default();
        let mut known: HashMap<(Instance, ReadingKey), usize> = HashMap::new();
        let mut rows = history.rows.iter().peekable();
        for (number, exchange) in history.exchanges() {
            let boot = history[exchange.connection].boot;
            let identify =
                |reading: &Reading| Some((history[boot].instance, telemetry.key(reading)?));
            for reading in case.readings(exchange) {
                let Some(key) = identify(&reading) else { continue };
                // After a restart, a device that counts from 1 again makes new readings that look old.
                let is_same = |at: &&usize| {
                    let earlier = &draft.readings[**at];
                    earlier.boot == boot
                        || !earlier.attempts.iter().any(|it| history[*it].confirmed())
                };
                let at = known.get(&key).filter(is_same).copied().unwrap_or_else(|| {
                    let label = telemetry.label(&reading).unwrap_or_default();
                    draft.readings.push(Tracked {
                        boot,
                        label,
                        produced: exchange.at,
                        ..Tracked::default()
                    });
                    draft.contents.push(reading);
                    known.insert(key, draft.readings.len() - 1);
                    draft.readings.len() - 1
                });
                draft.readings[at].attempts.push(number);
            }
            while let Some(row) = rows.next_if(|row| row.exchange <= number) {
                if let Some(&at) = identify(&row.reading).and_then(|key| known.get(&key)) {
                    draft.readings[at].stored.push(row.exchange);
                }
            }
        }
        draft
    }

    /// False if the pattern matches no line, or its lines cannot be set against the wire.
    fn add_announced(&mut self, case: &Case<'_>, pattern: &Regex) -> bool {
        let is_field = |field: &Field| self.contents.iter().any(|it| it.get(field).is_some());
        let fields: Vec<_> =
            pattern.capture_names().flatten().map(Field::from).filter(is_field).collect();
        let plain =
            |text: &str| text.parse::<f64>().map_or_else(|_| text.to_owned(), |it| it.to_string());

        // With no field to go by, the nth line of a boot is its nth reading.
        let mut on_wire: HashMap<(BootNo, Vec<String>), Vec<usize>> = HashMap::new();
        for (at, content) in self.contents.iter().enumerate().rev() {
            let values = fields.iter().filter_map(|field| Some(plain(&content.text(field)?)));
            on_wire.entry((self.readings[at].boot, values.collect())).or_default().push(at);
        }
        let (mut matched, mut unsent) = (Vec::new(), Vec::new());
        for line in &case.history.console {
            let Some(found) = pattern.captures(&line.text) else { continue };
            let values =
                fields.iter().filter_map(|field| Some(plain(found.name(&field.0)?.as_str())));
            let values: Vec<_> = values.collect();
            let label = match (fields.first(), values.first()) {
                (Some(field), Some(value)) => format!("{field}={value}"),
                _ => format!("{:.40}", &found[0]),
            };
            match on_wire.get_mut(&(line.boot, values)).and_then(Vec::pop) {
                Some(at) => matched.push((at, line.at)),
                None => unsent.push(Tracked {
                    boot: line.boot,
                    label,
                    produced: line.at,
                    ..Tracked::default()
                }),
            }
        }
        if matched.is_empty() {
            return false;
        }
        for (at, announced) in matched.into_iter().filter(|_| !fields.is_empty()) {
            self.readings[at].produced = self.readings[at].produced.min(announced);
        }
        if fields.is_empty() {
            // Counting leaves over the last lines, whichever readings were really lost.
            let healed = case.history.healed();
            let in_flight =
                case.history.end - case.history.recoveries.last().map_or(healed, |it| it.began);
            let pending =
                |it: &Tracked| case.history.end - it.produced < in_flight.min(case.habits.interval);
            for reading in unsent.iter_mut().filter(|it| !pending(it)) {
                reading.label = "one that the console announced".into();
                reading.produced = reading.produced.min(healed);
            }
        }
        self.readings.extend(unsent);
        true
    }

    fn add_gaps(&mut self, field: &Field) {
        let mut seen: BTreeMap<(BootNo, i64), DeviceTime> = BTreeMap::new();
        for (tracked, content) in self.readings.iter().zip(&self.contents) {
            if let Some(number) = content.number(field) {
                seen.entry((tracked.boot, number as i64)).or_insert(tracked.produced);
            }
        }
        let mut room = GAP_LIMIT;
        for ((&(boot, before), &produced), &(next_boot, after)) in
            seen.iter().zip(seen.keys().skip(1))
        {
            let gap = after.saturating_sub(before) - 1;
            if boot == next_boot && gap <= room {
                room -= gap;
                let unsent = |number| Tracked {
                    boot,
                    label: format!("{field}={number}"),
                    produced,
                    ..Tracked::default()
                };
                self.readings.extend((before + 1..after).map(unsent));
            }
        }
    }
}
