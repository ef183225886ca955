//! What a whole fleet does to a server: measured with thousands of devices, or projected from a few.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use grabli_history::{DeviceTime, FaultNo, Instance};

use crate::verdict::{Notes, counted, grouped};
use crate::{Case, Evidence, attempts, coincide, gaps};

const BIN: Duration = Duration::from_millis(100);

pub(super) fn server_gets_up(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    let Some((fault, began)) =
        history.faults.last().and_then(|fault| Some((fault, fault.first_bite?)))
    else {
        return notes.doubt("`server-gets-up` needs an `overload` step", []);
    };
    let devices = history.instances();
    let arrivals =
        history.exchanges.iter().filter(|it| it.at >= fault.armed).map(|it| it.at.since_start());
    let (second, peak) = busiest(arrivals, Duration::from_secs(1));
    notes.fact(format!(
        "once the server is back, the busiest second brings {}",
        counted(peak, "request")
    ));
    describe_fifth_delays(case, notes);

    let served: HashSet<_> =
        history.rows.iter().map(|row| history.boot_of(&history[row.exchange]).instance).collect();
    notes.fact(format!(
        "{} of {} got through",
        grouped(served.len() as u64),
        counted(devices, "device")
    ));
    let late = began + (fault.healed.unwrap_or(history.end) - began) / 3;
    let late: Vec<_> = history.exchanges.iter().filter(|it| it.at >= late).collect();
    let failed = late.iter().filter(|it| !it.accepted()).count();
    if 2 * failed > late.len() {
        let wave = Evidence::new(
            DeviceTime::START + second,
            format!("{} in one second", counted(peak, "request")),
        );
        let last = late.last().map(|it| case.show(it));
        notes.rake(
            "the server cannot get up: each wave of retries fells it again",
            [wave].into_iter().chain(last),
        );
    } else if 2 * served.len() < devices {
        notes.doubt(
            "most devices had not tried again when the run ended; lengthen the `overload` step",
            [],
        );
    }
}

/// From each device's fifth failure to its next attempt.
fn describe_fifth_delays(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    let mut failures = vec![(0, DeviceTime::START); history.instances()];
    let mut delays = Vec::new();
    for exchange in &history.exchanges {
        let (count, last) = &mut failures[history.boot_of(exchange).instance.0 as usize];
        if *count == 5 {
            delays.push(exchange.at - *last);
        }
        (*count, *last) = (
            if exchange.accepted() { 0 } else { *count + 1 },
            exchange.answered_at.unwrap_or(exchange.at),
        );
    }
    let (Some(shortest), Some(longest)) = (delays.iter().min(), delays.iter().max()) else {
        return;
    };
    let bins = (longest.as_millis() / BIN.as_millis() - shortest.as_millis() / BIN.as_millis())
        as usize
        + 1;
    let (mean, (_, peak)) = (delays.len() / bins, busiest(delays.iter().copied(), BIN));
    let (mean, peak, span) = (grouped(mean as u64), grouped(peak as u64), bins as f64 / 10.0);
    notes.fact(format!("the delays before the fifth retry span {span} s: per 100 ms, {mean} on average and {peak} at the peak"));
}

/// The start of the fullest bin, and its count.
fn busiest(times: impl Iterator<Item = Duration>, bin: Duration) -> (Duration, usize) {
    let mut counts = BTreeMap::new();
    times.for_each(|at| *counts.entry((at.as_micros() / bin.as_micros()) as u32).or_insert(0) += 1);
    counts
        .into_iter()
        .max_by_key(|(_, count)| *count)
        .map_or_else(Default::default, |(nth, count)| (bin * nth, count))
}

/// Scales the few instances that ran to the profile's fleet.
pub(super) fn project(case: &Case<'_>, notes: &mut Notes) {
    let (history, fleet) = (case.history, case.history.setup.fleet_size);
    let Some((began, healed)) =
        history.faults.first().and_then(|fault| fault.first_bite.zip(fault.healed))
    else {
        return;
    };
    let times: Vec<_> = (0..history.instances() as u32)
        .map(|it| attempts(history, FaultNo(0), Instance(it)))
        .collect();
    let half = (healed - began) / 2;
    let late = times.iter().flatten().filter(|at| **at >= began + half).count();
    if times.len() < 2 || late == 0 {
        return;
    }
    let load = if coincide(&Vec::from_iter(times.iter().map(|it| gaps(it))), case.tolerance()) {
        format!("{} within one second, again and again", counted(fleet as usize, "request"))
    } else {
        let rate = f64::from(fleet) * late as f64 / times.len() as f64 / half.as_secs_f64();
        // So few instances are good for one digit.
        let unit = 10_f64.powf(rate.log10().floor()).max(1.0);
        format!(
            "about {} a second late in the outage",
            counted(((rate / unit).ceil() * unit) as usize, "request")
        )
    };
    notes.fact(format!(
        "a projection from {} instances: {} that fail together would send {load}",
        times.len(),
        counted(fleet as usize, "device")
    ));
}
