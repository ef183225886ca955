//! Infers what tells one reading from another: fields that differ between the readings of a clean
//! run, less those that change when a forced failure brings a retry.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use grabli_history::{DeviceTime, Exchange, Field, Format, Identity, Reading, Stream, Telemetry};

use super::Channels;

/// Counters with such a name count time, and skip a step without any reading being lost.
const CLOCK_WORDS: [&str; 9] =
    ["time", "stamp", "uptime", "clock", "date", "epoch", "tick", "sec", "min"];

type Timed = (DeviceTime, Reading);

/// Also gives how soon a failed message came again.
pub(super) fn infer(
    described: &Telemetry,
    clean: &Channels<'_>,
    disturbed: &[Exchange],
    interval: Duration,
) -> (Telemetry, Option<Duration>) {
    let disturbed: Vec<_> = disturbed.iter().filter(|it| it.telemetry().is_some()).collect();
    let mut telemetry = described.clone();
    let mut all_clean = Vec::new();
    for (channel, messages) in clean {
        let format = described.format.unwrap_or_else(|| format_of(messages, &disturbed));
        telemetry.streams.push(Stream { channel: channel.clone(), format, told_by: Vec::new() });
        let readings: Vec<_> = messages.iter().flat_map(|it| timed(&telemetry, it)).collect();
        let told_by = telling_fields(&readings, messages.len());
        telemetry
            .streams
            .last_mut()
            .into_iter()
            .for_each(|stream| stream.told_by.clone_from(&told_by));
        all_clean.push(readings);
    }

    let (mut restamped, mut first_retry, mut unrecognised) = (BTreeSet::new(), None, false);
    for (at, failed) in
        disturbed.iter().enumerate().filter(|(_, it)| !it.confirmed() && it.bitten_by.is_some())
    {
        let Some((_, before)) = timed(&telemetry, failed).into_iter().next() else { continue };
        let Some(stream) = telemetry.stream(before.target()) else { continue };
        let later = disturbed[at + 1..].iter().flat_map(|it| timed(&telemetry, it));
        let later: Vec<_> =
            later.filter(|(_, it)| telemetry.stream(it.target()) == Some(stream)).collect();
        match retry_of(&before, &later, &stream.told_by) {
            Some((when, again)) => {
                restamped.extend(changed(&before, again).cloned());
                first_retry = first_retry.max(Some(*when - failed.at));
            }
            None if stream.told_by.is_empty() => {}
            None => {
                let times = [failed.at].into_iter().chain(later.iter().map(|(when, _)| *when));
                let mut times: Vec<_> = times.collect();
                times.dedup();
                let usual = usual_pause(&clean[&stream.channel]).min(interval);
                unrecognised |= times.windows(2).any(|pair| pair[1] - pair[0] < usual / 2);
            }
        }
    }
    for stream in &mut telemetry.streams {
        stream.told_by.retain(|field| !restamped.contains(field));
    }
    if telemetry.sequence.is_none() {
        let streams = telemetry.streams.iter().zip(&all_clean);
        let mut candidates = streams
            .flat_map(|(stream, readings)| stream.told_by.iter().map(move |it| (it, readings)));
        telemetry.sequence = candidates
            .find(|(field, readings)| is_sequence(field, readings))
            .map(|it| it.0.clone());
    }
    if telemetry.identity == Identity::Unwatched {
        let all_alike =
            all_clean.iter().all(|readings| readings.windows(2).all(|pair| pair[0].1 == pair[1].1));
        telemetry.identity = if all_alike {
            Identity::Unknown("every body is the same, or the device does not take the reply for a success (see `backend.reply`)".into())
        } else if unrecognised {
            Identity::Unknown("a retry has nothing in common with the attempt before it".into())
        } else if telemetry.streams.iter().all(|stream| stream.told_by.is_empty()) {
            Identity::Unknown("no field is new in each of them".into())
        } else {
            Identity::Inferred { restamped }
        };
    }
    (telemetry, first_retry)
}

fn timed(telemetry: &Telemetry, exchange: &Exchange) -> Vec<Timed> {
    let readings = exchange.telemetry().and_then(|it| telemetry.readings(it).ok());
    readings.into_iter().flatten().map(|reading| (exchange.at, reading)).collect()
}

fn usual_pause(messages: &[&Exchange]) -> Duration {
    messages.windows(2).skip(1).map(|pair| pair[1].at - pair[0].at).min().unwrap_or_default()
}

fn format_of(messages: &[&Exchange], disturbed: &[&Exchange]) -> Format {
    let mut formats = messages.iter().filter_map(|it| it.telemetry()).map(|it| it.format());
    let first = formats.next().unwrap_or(Format::Opaque);
    let format = if formats.all(|other| other == first) { first } else { Format::Opaque };
    // A failed body that comes again as one line among others is a batch of lines.
    let bodies = || {
        disturbed
            .iter()
            .filter_map(|it| Some((it.bitten_by.is_some(), it.telemetry()?.body.trim_ascii())))
    };
    let regrouped =
        bodies().filter(|(failed, body)| *failed && !body.is_empty()).any(|(_, failed)| {
            let within = |later: &[u8]| {
                later.len() > failed.len() && memchr::memmem::find(later, failed).is_some()
            };
            bodies().any(|(_, later)| {
                within(later)
                    && later.contains(&b'\n')
                    && serde_json::from_slice::<serde::de::IgnoredAny>(later).is_err()
            })
        });
    if regrouped { Format::Lines } else { format }
}

/// Counters, clocks and long random values. A measurement may differ by chance, and is none.
fn telling_fields(readings: &[Timed], messages: usize) -> Vec<Field> {
    let distinct: HashSet<_> = readings.iter().map(|(_, reading)| reading).collect();
    // A device may send its last few readings with each new one.
    let mut seen = HashSet::new();
    let readings: Vec<_> = readings.iter().filter(|(_, reading)| seen.insert(reading)).collect();
    if messages < 3 || distinct.len() < messages {
        return Vec::new();
    }
    let fields: BTreeSet<_> = readings.iter().flat_map(|(_, reading)| reading.0.keys()).collect();
    let tells = |field: &&Field| {
        let texts: Vec<_> = readings.iter().filter_map(|(_, it)| it.text(field)).collect();
        let different = HashSet::<&String>::from_iter(&texts).len();
        let is_rich = |text: &String| match text.parse::<f64>() {
            Ok(_) => {
                text.trim_start_matches(['-', '0', '.'])
                    .chars()
                    .filter(char::is_ascii_digit)
                    .count()
                    >= 9
            }
            Err(_) => text.len() >= 8,
        };
        let all_new = different == texts.len() || different >= messages;
        different >= 3
            && (all_new && texts.iter().all(is_rich) || rises_evenly(&series(field, &readings)))
    };
    fields.into_iter().filter(tells).cloned().collect()
}

/// Each value once, with when it first came.
fn series(field: &Field, readings: &[&Timed]) -> Vec<(f64, f64)> {
    let point =
        |(at, reading): &&Timed| Some((at.since_start().as_secs_f64(), reading.number(field)?));
    let mut points: Vec<_> = readings.iter().filter_map(point).collect();
    points.dedup_by_key(|(_, value)| *value);
    points
}

/// By equal steps, or in step with time. The first step may differ, as a start often does.
fn rises_evenly(points: &[(f64, f64)]) -> bool {
    let even = |step: fn(&[(f64, f64)]) -> f64| {
        let steps = points.windows(2).skip(usize::from(points.len() > 4)).map(step);
        let (least, most) =
            steps.fold((f64::INFINITY, 0.0_f64), |(a, b), it| (a.min(it), b.max(it)));
        most.is_finite() && most <= least * 1.1
    };
    points.len() >= 3
        && points.windows(2).all(|pair| pair[1].1 > pair[0].1)
        && (even(|pair| pair[1].1 - pair[0].1)
            || even(|pair| (pair[1].1 - pair[0].1) / (pair[1].0 - pair[0].0)))
}

fn is_sequence(field: &Field, readings: &[Timed]) -> bool {
    let name = field.0.to_lowercase();
    let is_clock = ["t", "ts"].contains(&name.trim_start_matches('^'))
        || CLOCK_WORDS.iter().any(|word| name.contains(word));
    let mut values: Vec<_> =
        readings.iter().filter_map(|(_, reading)| reading.number(field)).collect();
    values.sort_by(f64::total_cmp);
    values.dedup();
    !is_clock
        && values.len() >= 3
        && values[0] < 1e9
        && values[0].fract() == 0.0
        && values.windows(2).all(|pair| pair[1] - pair[0] == 1.0)
}

/// The later reading that keeps a telling field, and differs least.
fn retry_of<'a>(before: &Reading, later: &'a [Timed], told_by: &[Field]) -> Option<&'a Timed> {
    let keeps = |it: &Reading| {
        told_by
            .iter()
            .any(|field| before.get(field).is_some() && before.get(field) == it.get(field))
    };
    later.iter().filter(|(_, it)| keeps(it)).min_by_key(|(_, it)| changed(before, it).count())
}

fn changed<'a>(one: &'a Reading, other: &'a Reading) -> impl Iterator<Item = &'a Field> {
    one.0.keys().chain(other.0.keys()).filter(|field| one.0.get(*field) != other.0.get(*field))
}
