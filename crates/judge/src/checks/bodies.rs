//! Whether what the device says is what it means.

use grabli_history::{Ask, Boot, Exchange, Field, Malformed, Sensor};
use grabli_scenario::profile::SensorValues;
use serde_json::Value;

use crate::describe::excerpt;
use crate::verdict::Notes;
use crate::{Case, Evidence};

/// A name of up to this many bytes must arrive whole. A longer one may be cut.
const SHORT_NAME: usize = 20;

pub(super) fn well_formed(case: &Case<'_>, notes: &mut Notes) {
    let exchanges = &case.history.exchanges;
    for (at, exchange) in exchanges.iter().enumerate() {
        let next =
            exchanges[at + 1..].iter().take(8).find(|it| it.connection == exchange.connection);
        let surplus = next.and_then(|it| match (&exchange.ask, &it.ask) {
            (Ask::Http(_), Ask::Garbage { .. }) => Some(it),
            _ => None,
        });
        let problem = match (&exchange.ask, exchange.telemetry()) {
            (Ask::Http(_), _) if surplus.is_some() => {
                "Content-Length is smaller than the body".into()
            }
            (Ask::Garbage { .. }, _) if follows_request(exchanges, at) => continue,
            (Ask::Garbage { problem, .. }, _) => {
                format!("the server cannot read a message: {problem}")
            }
            (Ask::Unfinished { .. }, _) => "a message ends before its stated length".into(),
            (_, Some(message)) => match case.habits.telemetry.readings(message) {
                Ok(_) => continue,
                Err(Malformed::Utf8(_)) => {
                    "a body is not UTF-8: a letter was cut in half, or is in another encoding"
                        .into()
                }
                Err(Malformed::Json(_)) => "a body is not JSON".into(),
                Err(Malformed::Cbor(_)) => "a body is not CBOR".to_owned(),
            },
            _ => continue,
        };
        let cause = exchange.telemetry().and_then(|it| case.habits.telemetry.readings(it).err());
        let cause = cause.map(|cause| Evidence::new(exchange.at, cause.to_string()));
        notes.rake(
            problem,
            with_body(case, exchange).chain(cause).chain(surplus.map(|it| case.show(it))),
        );
    }
}

fn follows_request(exchanges: &[Exchange], at: usize) -> bool {
    exchanges[..at]
        .iter()
        .rev()
        .take(8)
        .any(|it| it.connection == exchanges[at].connection && it.request().is_some())
}

fn with_body(case: &Case<'_>, exchange: &Exchange) -> impl Iterator<Item = Evidence> {
    let body = exchange.telemetry().map(|it| Evidence::new(exchange.at, excerpt(it.body)));
    [case.show(exchange)].into_iter().chain(body)
}

pub(super) fn name_intact(case: &Case<'_>, notes: &mut Notes) {
    let Some(field) = &case.habits.name_field else {
        return notes
            .doubt("the device's name does not arrive in its readings; add `needs: [name]`", []);
    };
    for (boot, exchange, value) in first_values(case, notes, field, |_| true) {
        let arrived = value.as_str().unwrap_or_default();
        if !arrived.contains(&boot.name) && !is_cut(&boot.name, arrived) {
            let summary = format!("the name {:?} arrives changed", format!("{:.24}", boot.name));
            notes.rake(summary, with_body(case, exchange));
        }
    }
}

/// Whether a long name arrives as its start, cut between letters.
fn is_cut(name: &str, arrived: &str) -> bool {
    let arrived = arrived.trim_end_matches(['…', '.']);
    let kept =
        arrived.char_indices().map(|(at, _)| &arrived[at..]).find(|end| name.starts_with(end));
    name.len() > SHORT_NAME
        && kept.is_some_and(|kept| kept.len() >= SHORT_NAME / 2 && !arrived.contains('\u{fffd}'))
}

pub(super) fn numbers_intact(case: &Case<'_>, notes: &mut Notes) {
    let Some(sensor) = &case.terms.sensor else {
        return notes.doubt("the profile has no `sensor`; add `needs: [sensor]`", []);
    };
    // A device may well send nothing for a value that it takes for a fault.
    let must_send = |boot: &Boot| boot.sensor == Sensor::Negative;
    let mut is_fed = true;
    for (boot, exchange, value) in first_values(case, notes, &sensor.field, must_send) {
        let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
        let given = SensorValues::value(Some(sensor), boot.sensor);
        let summary = format!("the {} value arrives as {value}", boot.sensor);
        match (boot.sensor, number) {
            (Sensor::Negative, Some(..0.0)) => {}
            (Sensor::Negative, Some(number)) if !is_unsigned(given, number) => {
                is_fed = false;
                let advice = "Does the device read `${GRABLI_SENSOR}`, and keep its fraction?";
                notes.doubt(format!("{summary}. {advice}"), with_body(case, exchange));
            }
            (Sensor::Negative, _) | (Sensor::Lowest, Some(0.001..)) if is_fed => {
                notes.rake(summary, with_body(case, exchange));
            }
            _ => {}
        }
    }
}

/// Whether `arrived` is `given` with no sign, or wrapped at 16 or 32 bits, in any decimal unit.
fn is_unsigned(given: &str, arrived: f64) -> bool {
    let digits = |text: &str| text.replace(['-', '.'], "").trim_matches('0').to_owned();
    let in_units = [1.0, 10.0, 100.0, 1000.0].map(|scale| (arrived * scale).round());
    [0.0, 65_536.0, 4_294_967_296.0].iter().any(|wrap| {
        in_units.iter().any(|units| digits(&(units - wrap).to_string()) == digits(given))
    })
}

/// The field in the first reading of each boot that has it.
fn first_values<'a>(
    case: &Case<'a>,
    notes: &mut Notes,
    field: &Field,
    must_send: impl Fn(&Boot) -> bool,
) -> Vec<(&'a Boot, &'a Exchange, Value)> {
    let mut values = Vec::new();
    for (number, boot) in case.history.boots() {
        let mut sent =
            case.history.exchanges.iter().filter(|it| case.history[it.connection].boot == number);
        if let Some(message) = sent.clone().find_map(Exchange::telemetry) {
            notes.fact(format!("body: {}", excerpt(message.body)));
        }
        let value = |it: &Exchange| {
            case.readings(it).iter().find_map(|reading| reading.get(field).cloned())
        };
        match sent.find_map(|exchange| Some((boot, exchange, value(exchange)?))) {
            Some(first) => values.push(first),
            None if must_send(boot) => notes
                .doubt(format!("after one of the boots, no reading had the field `{field}`"), []),
            None => {}
        }
    }
    values
}
