//! Infers what tells one reading from another: fields that differ between the readings of a clean
//! run, less those that change when a forced failure brings a retry.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use grabli_history::{Exchange, Field, Format, Identity, Reading, Stream, Telemetry};
use serde_json::Value;

use super::channels::Channel;
use super::fields::{self, Timed, changed};
use super::{names, rhythm};

/// What the forced failures showed.
#[derive(Default)]
struct Retries {
    restamped: BTreeSet<Field>,
    slowest: Option<Duration>,
    /// A message came too soon to be a new reading, and was not the failed one either.
    unrecognised: bool,
}

/// Also gives how soon a failed message came again.
pub(super) fn infer(
    described: &Telemetry,
    clean: &[Channel<'_>],
    chosen: &[&Channel<'_>],
    disturbed: &[Exchange],
) -> (Telemetry, Option<Duration>) {
    let mut telemetry = described.clone();
    let (streams, readings): (_, Vec<_>) =
        clean.iter().map(|it| stream(described, &it.name, &it.messages)).unzip();
    telemetry.streams = streams;
    for stream in &mut telemetry.streams {
        if chosen.iter().all(|it| it.name != stream.channel) {
            (stream.is_aside, stream.told_by) = (true, Vec::new());
        }
    }

    let mut retries = Retries::default();
    for ((stream, readings), channel) in telemetry.streams.iter().zip(&readings).zip(clean) {
        let of_stream = |it: &&Exchange| {
            it.telemetry().is_some_and(|it| telemetry.stream(it.target) == Some(stream))
        };
        let disturbed: Vec<_> = disturbed.iter().filter(of_stream).collect();
        retries.study(&telemetry, stream, readings, usual_pause(&channel.messages), &disturbed);
    }
    for (stream, readings) in telemetry.streams.iter_mut().zip(&readings) {
        narrow(stream, readings, &mut retries.restamped);
        let sequence = stream.told_by.iter().find(|it| fields::is_sequence(it, readings));
        telemetry.sequence = telemetry.sequence.take().or(sequence.cloned());
    }
    if telemetry.identity == Identity::Unwatched {
        let unknown = |why: &str| Identity::Unknown(why.into());
        telemetry.identity = if readings.iter().all(|distinct| distinct.len() <= 1) {
            unknown(
                "every body is the same, or the device does not take the reply for a success (see `backend.reply`)",
            )
        } else if retries.unrecognised {
            unknown("a retry has nothing in common with the attempt before it")
        } else if telemetry.streams.iter().all(|stream| stream.told_by.is_empty()) {
            unknown("no field is new in each of them")
        } else {
            Identity::Inferred { restamped: retries.restamped }
        };
    }
    (telemetry, retries.slowest)
}

/// With each of its readings once, since a device may send its last few with each new one.
fn stream(described: &Telemetry, channel: &str, messages: &[&Exchange]) -> (Stream, Vec<Timed>) {
    let read_as = |format| {
        let told = Telemetry { format: Some(format), ..described.clone() };
        let mut seen = HashSet::new();
        let mut readings: Vec<_> = messages.iter().flat_map(|it| timed(&told, it)).collect();
        readings.retain(|(_, reading)| seen.insert(reading.clone()));
        let told_by = match readings.len() >= messages.len() {
            true => fields::telling(
                &readings,
                rhythm::bursts(messages).len(),
                rhythm::interval(messages),
            ),
            false => Vec::new(),
        };
        let (is_aside, marks, measured) = Default::default();
        (Stream { channel: channel.into(), format, is_aside, told_by, marks, measured }, readings)
    };
    let mut formats = messages.iter().filter_map(|it| it.telemetry()).map(|it| it.format());
    let seen = formats.next().filter(|first| formats.all(|other| other == *first));
    match read_as(described.format.or(seen).unwrap_or(Format::Opaque)) {
        // Text that only looked like records.
        (it, _) if it.format == Format::Lines && it.told_by.is_empty() => {
            read_as(described.format.unwrap_or(Format::Opaque))
        }
        read => read,
    }
}

/// Leaves out of a stream's identity all that a retry may change.
fn narrow(stream: &mut Stream, readings: &[Timed], restamped: &mut BTreeSet<Field>) {
    // A retry within the same second has the same time of sending.
    let (sending, others): (Vec<_>, Vec<_>) =
        stream.told_by.iter().cloned().partition(|it| names::is_time_of_sending(&it.0));
    if others.iter().any(|it| !restamped.contains(it)) {
        restamped.extend(sending);
    }
    stream.told_by.retain(|field| !restamped.contains(field));
    stream.marks = fields::marks(&stream.told_by, readings);
    if !stream.marks.is_empty() {
        let varying = readings.windows(2).flat_map(|pair| changed(&pair[0].1, &pair[1].1));
        let tells = |field: &Field| {
            stream.marks.contains(field)
                || stream.told_by.contains(field) && !names::is_quantity(&field.0)
        };
        stream.measured = varying.filter(|field| !tells(field)).cloned().collect();
    }
}

impl Retries {
    fn study(
        &mut self,
        telemetry: &Telemetry,
        stream: &Stream,
        clean: &[Timed],
        usual_pause: Duration,
        disturbed: &[&Exchange],
    ) {
        let has_failed = |it: &Exchange| !it.confirmed() && it.bitten_by.is_some();
        let has_siblings = !fields::separate(&stream.told_by, clean);
        for (at, failed) in disturbed.iter().enumerate().filter(|(_, it)| has_failed(it)) {
            let Some((_, before)) = timed(telemetry, failed).into_iter().next() else { continue };
            let later = disturbed[at + 1..].iter().flat_map(|it| timed(telemetry, it));
            let retries = later.filter(|(_, it)| is_retry(&before, it, stream, has_siblings));
            if let Some((when, again)) = retries.min_by_key(|(_, it)| changed(&before, it).count())
            {
                self.restamped.extend(changed(&before, &again).cloned());
                self.slowest = self.slowest.max(Some(when - failed.at));
            } else if !stream.told_by.is_empty() {
                // What follows the next failure is that one's affair.
                let pairs = disturbed[at..].windows(2).enumerate();
                let ends = |nth: usize, it: &Exchange| nth > 0 && has_failed(it);
                self.unrecognised |= pairs
                    .take_while(|(nth, pair)| !ends(*nth, pair[0]))
                    .any(|(_, pair)| pair[1].at - pair[0].at < usual_pause / 2);
            }
        }
    }
}

/// It keeps a telling field. Where several readings share those, it also keeps what it is about.
fn is_retry(before: &Reading, later: &Reading, stream: &Stream, has_siblings: bool) -> bool {
    let keeps =
        |field: &Field| before.get(field).is_some() && before.get(field) == later.get(field);
    let is_subject = |field: &Field| {
        before.get(field).is_some_and(Value::is_string) && !stream.told_by.contains(field)
    };
    stream.told_by.iter().any(keeps) && !(has_siblings && changed(before, later).any(is_subject))
}

fn timed(telemetry: &Telemetry, exchange: &Exchange) -> Vec<Timed> {
    let readings = exchange.telemetry().and_then(|it| telemetry.readings(it).ok());
    readings.into_iter().flatten().map(|reading| (exchange.at, reading)).collect()
}

fn usual_pause(messages: &[&Exchange]) -> Duration {
    messages.windows(2).skip(1).map(|pair| pair[1].at - pair[0].at).min().unwrap_or_default()
}
