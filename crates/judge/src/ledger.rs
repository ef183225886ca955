//! Every reading that the device is known to have produced, and what became of it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use grabli_history::{
    BootNo, DeviceTime, ExchangeNo, Field, Format, Instance, Message, Reading, ReadingKey,
};
use regex::Regex;

use crate::Case;

/// A longer jump in the sequence is a new numbering, such as a random start.
const GAP_LIMIT: i64 = 100_000;
/// A confirmed number that comes again after this many exchanges is a counter that has wrapped.
const WRAP_DISTANCE: u32 = 64;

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
struct Draft<'a> {
    readings: Vec<Tracked>,
    contents: Vec<Cow<'a, Reading>>,
    /// The place of each reading, by its [`digest`].
    known: HashMap<u64, usize>,
    /// The values of the sequence, with when each came. A heartbeat may take a number too.
    numbers: Vec<(BootNo, i64, DeviceTime)>,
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

impl<'a> Draft<'a> {
    fn from_wire(case: &Case<'a>) -> Self {
        let history = case.history;
        let mut draft = Self::default();
        draft.known.reserve(history.rows.len());
        let mut rest = &history.rows[..];
        for (number, exchange) in history.exchanges() {
            let stored = rest.iter().take_while(|row| row.exchange <= number).count();
            let rows = rest.split_off(..stored).unwrap_or_default();
            // The store has parsed most bodies already, and a body with no list holds one reading.
            if let ([row], Some(message)) = (rows, exchange.telemetry())
                && row.exchange == number
                && !is_list(message, case)
            {
                if let Some(at) = draft.add_attempt(case, number, Cow::Borrowed(&row.reading)) {
                    draft.readings[at].stored.push(number);
                }
                continue;
            }
            for reading in case.readings(exchange) {
                draft.add_attempt(case, number, Cow::Owned(reading));
            }
            for row in rows {
                let instance = history.boot_of(&history[row.exchange]).instance;
                let mark = case.habits.telemetry.mark(&row.reading);
                if let Some(&at) = mark.and_then(|mark| draft.known.get(&digest(instance, &mark))) {
                    draft.readings[at].stored.push(row.exchange);
                }
            }
        }
        draft
    }

    /// Gives the reading's place, if it is of a kind that can be counted.
    fn add_attempt(
        &mut self,
        case: &Case<'_>,
        number: ExchangeNo,
        reading: Cow<'a, Reading>,
    ) -> Option<usize> {
        let (history, telemetry) = (case.history, &case.habits.telemetry);
        let (boot, produced) = (history[history[number].connection].boot, history[number].at);
        let mark = telemetry.mark(&reading);
        if let Some(value) = telemetry.sequence.as_ref().and_then(|field| reading.number(field)) {
            self.numbers.push((
                boot,
                value as i64,
                if mark.is_some() { produced } else { DeviceTime::NEVER },
            ));
        }
        let new = self.readings.len();
        let at = self.known.entry(digest(history[boot].instance, &mark?)).or_insert(new);
        if *at < new && !is_again(case, &self.readings[*at], &self.contents[*at], number, &reading)
        {
            *at = new;
        }
        if *at == new {
            let label = telemetry.label(&reading).unwrap_or_default();
            self.readings.push(Tracked { boot, label, produced, ..Tracked::default() });
            self.contents.push(reading);
        }
        self.readings[*at].attempts.push(number);
        Some(*at)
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
        self.numbers.sort();
        self.numbers.dedup_by_key(|(boot, number, _)| (*boot, *number));
        let (mut room, mut produced) = (GAP_LIMIT, DeviceTime::NEVER);
        for (&(boot, before, at), &(next_boot, after, next_at)) in
            self.numbers.iter().zip(self.numbers.iter().skip(1))
        {
            produced = if at == DeviceTime::NEVER { produced } else { at };
            let gap = after.saturating_sub(before) - 1;
            // Numbers that only heartbeats have may be a count of their own.
            if boot == next_boot && gap <= room && produced.max(next_at) != DeviceTime::NEVER {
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

/// Keeping a million marks would take longer than all the rest of the judging.
fn digest(instance: Instance, mark: &ReadingKey) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one((instance, mark))
}

fn is_list(message: Message<'_>, case: &Case<'_>) -> bool {
    let is_binary = || case.habits.telemetry.streams.iter().any(|it| it.format == Format::Cbor);
    memchr::memchr2(b'[', b'\n', message.body).is_some() || is_binary()
}

/// Whether a reading with a known mark is the same one again, rather than a new one that looks old.
fn is_again(
    case: &Case<'_>,
    earlier: &Tracked,
    content: &Reading,
    number: ExchangeNo,
    reading: &Reading,
) -> bool {
    let (history, telemetry) = (case.history, &case.habits.telemetry);
    let Some(&last) = earlier.attempts.last() else { return false };
    if earlier.boot != history[history[number].connection].boot {
        // After a restart, a device may count from 1 again.
        return !earlier.attempts.iter().any(|it| history[*it].confirmed())
            && telemetry.key(content) == telemetry.key(reading);
    }
    // A body with no fields may be a bare measurement, which comes twice by chance.
    let is_chance = reading.0.contains_key(Field::BODY) && history[last].bitten_by.is_none();
    !(history[last].confirmed() && (is_chance || number.0 - last.0 >= WRAP_DISTANCE))
}
