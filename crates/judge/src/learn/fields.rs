//! Which fields of a clean run's readings tell them apart, and which of those counts them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use grabli_history::{DeviceTime, Field, Reading};

use super::names;

/// Seconds since 1970, from 2001 to 2039.
const CALENDAR: std::ops::Range<f64> = 1e9..2.2e9;

pub(super) type Timed = (DeviceTime, Reading);

/// Counters, clocks and long random values. A measurement may differ by chance, and is none.
pub(super) fn telling(readings: &[Timed], bursts: usize, interval: Duration) -> Vec<Field> {
    let fields: BTreeSet<_> = readings.iter().flat_map(|(_, reading)| reading.0.keys()).collect();
    let tells = |field: &&Field| {
        // The readings of one burst may share a value. One that comes back later is a name.
        let (mut first_seen, mut comes_back) = (HashMap::new(), false);
        for (at, text) in readings.iter().filter_map(|(at, it)| Some((*at, it.text(field)?))) {
            comes_back |= at - *first_seen.entry(text).or_insert(at) > interval / 2;
        }
        let is_unique = !comes_back && first_seen.keys().all(|it| is_rich(it));
        let points = series(field, readings);
        let rises = points.len() >= 3 && points.windows(2).all(|pair| pair[1].1 > pair[0].1);
        let is_named = names::is_clock(&field.0) || names::is_counter(&field.0);
        first_seen.len() >= bursts.max(3) && (is_unique || rises && (is_named || is_even(&points)))
    };
    let mut telling: Vec<_> = fields.into_iter().filter(tells).cloned().collect();
    telling.sort_by_key(|it| {
        (!names::is_counter(&it.0), !names::is_id(&it.0), !names::is_clock(&it.0))
    });
    telling
}

/// Too long to come twice by chance.
fn is_rich(text: &str) -> bool {
    match text.parse::<f64>() {
        Ok(_) => {
            text.trim_start_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count() >= 9
        }
        Err(_) => text.len() >= 8,
    }
}

/// Each value once, with when it first came.
fn series(field: &Field, readings: &[Timed]) -> Vec<(f64, f64)> {
    let point = |(at, it): &Timed| Some((at.since_start().as_secs_f64(), it.number(field)?));
    let mut points: Vec<_> = readings.iter().filter_map(point).collect();
    // A batch may have its newest reading first.
    points.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    points.dedup_by_key(|(_, value)| *value);
    points
}

/// By equal steps, or in step with time. The first step may differ, as a start often does.
fn is_even(points: &[(f64, f64)]) -> bool {
    let even = |step: fn(&[(f64, f64)]) -> f64| {
        let steps = points.windows(2).skip(usize::from(points.len() > 4)).map(step);
        let (least, most) =
            steps.fold((f64::INFINITY, 0.0_f64), |(a, b), it| (a.min(it), b.max(it)));
        most.is_finite() && most <= least * 1.1
    };
    even(|pair| pair[1].1 - pair[0].1)
        || even(|pair| (pair[1].1 - pair[0].1) / (pair[1].0 - pair[0].0))
}

/// A clock or a meter may also step by one, and skips a step without any reading being lost.
pub(super) fn is_sequence(field: &Field, readings: &[Timed]) -> bool {
    let points = series(field, readings);
    let [(_, first), _, _, ..] = points[..] else { return false };
    let is_clock =
        names::is_clock(&field.0) || CALENDAR.contains(&first) && !names::is_id(&field.0);
    !is_clock
        && !names::is_quantity(&field.0)
        && first.fract() == 0.0
        && points.windows(2).all(|pair| pair[1].1 - pair[0].1 == 1.0)
}

/// The fewest of the telling fields that no two readings share.
pub(super) fn marks(told_by: &[Field], readings: &[Timed]) -> Vec<Field> {
    // An envelope may come to hold more readings than it did in the clean run.
    let own = told_by.iter().filter(|it| !it.0.starts_with('^'));
    let id = own.clone().find(|it| names::is_id(&it.0));
    [Vec::from_iter(id.cloned()), own.cloned().collect()]
        .into_iter()
        .filter(|fields| !fields.is_empty())
        .flat_map(|fields| [fields.clone(), [fields, vec![Field::TARGET.into()]].concat()])
        .find(|fields| separate(fields, readings))
        .unwrap_or_default()
}

pub(super) fn separate(fields: &[Field], readings: &[Timed]) -> bool {
    let mut seen = HashSet::new();
    readings.iter().all(|(_, it)| seen.insert(Vec::from_iter(fields.iter().map(|at| it.get(at)))))
}

pub(super) fn changed<'a>(one: &'a Reading, other: &'a Reading) -> impl Iterator<Item = &'a Field> {
    one.0.keys().chain(other.0.keys()).filter(|field| one.0.get(*field) != other.0.get(*field))
}
