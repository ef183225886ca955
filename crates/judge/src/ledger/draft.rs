//! Draws up the ledger from the wire, the console, and gaps in the sequence.

use std::borrow::Cow;
use std::collections::HashMap;

use grabli_history::{
    BootNo, DeviceTime, Exchange, ExchangeNo, Field, Format, Instance, Mark, Purpose, Reading,
    Stream,
};
use regex::Regex;

use super::places::Places;
use super::{Ledger, Name, Tracked};
use crate::Case;

/// A longer jump in the sequence is a new numbering, such as a random start.
const GAP_LIMIT: i64 = 100_000;
/// A confirmed number that comes again after this many exchanges is a counter that has wrapped.
const WRAP_DISTANCE: u32 = 64;

/// The ledger while it is drawn up, with the content of each reading that was on the wire.
#[derive(Default)]
struct Draft<'a> {
    readings: Vec<Tracked>,
    contents: Vec<Cow<'a, Reading>>,
    known: Places,
    /// The last reading's target, and its stream. The next one mostly has the same.
    last: Option<(String, Option<&'a Stream>)>,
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
        let mut draft =
            Self { known: Places::with_capacity(history.rows.len()), ..Self::default() };
        let mut rest = &history.rows[..];
        for (number, exchange) in history.exchanges() {
            let stored = rest.iter().take_while(|row| row.exchange <= number).count();
            let rows = rest.split_off(..stored).unwrap_or_default();
            // The store has parsed most bodies already, and a body with no list holds one reading.
            if let [row] = rows
                && row.exchange == number
                && holds_one_reading(exchange, case)
            {
                if let Some(at) = draft.add_attempt(case, number, 0, Cow::Borrowed(&row.reading)) {
                    draft.readings[at].stored.push(number);
                }
                continue;
            }
            for (nth, reading) in case.readings(exchange).into_iter().enumerate() {
                draft.add_attempt(case, number, nth, Cow::Owned(reading));
            }
            for row in rows {
                let instance = history.boot_of(&history[row.exchange]).instance;
                let mark = draft.mark(case, instance, &row.reading);
                if let Some(at) = mark.and_then(|mark| draft.known.get(mark)) {
                    draft.readings[at].stored.push(row.exchange);
                }
            }
        }
        draft
    }

    fn mark(&mut self, case: &Case<'a>, of: Instance, reading: &Reading) -> Option<Mark> {
        let (telemetry, target) = (&case.habits.telemetry, reading.target());
        self.last.take_if(|(last, _)| last != target);
        let (_, stream) =
            self.last.get_or_insert_with(|| (target.into(), telemetry.stream(target)));
        telemetry.identity.mark(of, reading, *stream)
    }

    /// Gives the reading's place, if it is of a kind that can be counted.
    fn add_attempt(
        &mut self,
        case: &Case<'a>,
        number: ExchangeNo,
        nth: usize,
        reading: Cow<'a, Reading>,
    ) -> Option<usize> {
        let (history, telemetry) = (case.history, &case.habits.telemetry);
        let (boot, produced) = (history[history[number].connection].boot, history[number].at);
        let mark = self.mark(case, history[boot].instance, &reading);
        if let Some(value) = telemetry.sequence.as_ref().and_then(|field| reading.number(field)) {
            self.numbers.push((
                boot,
                value as i64,
                if mark.is_some() { produced } else { DeviceTime::NEVER },
            ));
        }
        let mark = mark?;
        let is_same =
            |at: &usize| is_again(case, &self.readings[*at], &self.contents[*at], number, &reading);
        let at = self.known.get(mark).filter(is_same).unwrap_or_else(|| {
            self.known.push(mark);
            self.readings.push(Tracked::new(boot, Name::Nth(nth), produced));
            self.contents.push(reading);
            self.readings.len() - 1
        });
        self.readings[at].attempts.push(number);
        Some(at)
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
                None => unsent.push(Tracked::new(line.boot, Name::Text(label.into()), line.at)),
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
                reading.name = Name::Text("one that the console announced".into());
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
                let unsent = |number| {
                    Tracked::new(boot, Name::Text(format!("{field}={number}").into()), produced)
                };
                self.readings.extend((before + 1..after).map(unsent));
            }
        }
    }
}

/// By the body alone, since reading the headers of each exchange would take a fifth of the time.
fn holds_one_reading(exchange: &Exchange, case: &Case<'_>) -> bool {
    let body = exchange.request().map(|it| &it.body).or(exchange.publish().map(|it| &it.payload));
    exchange.purpose == Purpose::Telemetry
        && body.is_some_and(|it| memchr::memchr2(b'[', b'\n', it).is_none())
        && case.habits.telemetry.streams.iter().all(|it| it.format != Format::Cbor)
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
