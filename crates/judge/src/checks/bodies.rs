//! Whether what the device says is what it means.

use grabli_history::{Ask, Boot, Exchange, Field, Malformed, Sensor};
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
    for_each_boot(
        case,
        notes,
        field,
        |_| true,
        |boot, value| {
            let arrived = value.as_str().unwrap_or_default();
            let is_cut = || {
                let arrived = arrived.trim_end_matches(['…', '.']);
                let kept = arrived
                    .char_indices()
                    .map(|(at, _)| &arrived[at..])
                    .find(|end| boot.name.starts_with(end));
                boot.name.len() > SHORT_NAME
                    && kept.is_some_and(|kept| {
                        kept.len() >= SHORT_NAME / 2 && !arrived.contains('\u{fffd}')
                    })
            };
            (!arrived.contains(&boot.name) && !is_cut())
                .then(|| format!("the name {:?} arrives changed", format!("{:.24}", boot.name)))
        },
    );
}

pub(super) fn numbers_intact(case: &Case<'_>, notes: &mut Notes) {
    let Some(field) = &case.terms.sensor else {
        return notes.doubt("the profile has no `sensor`; add `needs: [sensor]`", []);
    };
    // A device may well send nothing for a value that it takes for a fault.
    for_each_boot(
        case,
        notes,
        field,
        |boot| boot.sensor == Sensor::Negative,
        |boot, value| {
            let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
            match (boot.sensor, number) {
                (Sensor::Negative, Some(..0.0)) => None,
                (Sensor::Negative, _) | (Sensor::Lowest, Some(0.001..)) => {
                    Some(format!("the {} value arrives as {value}", boot.sensor))
                }
                _ => None,
            }
        },
    );
}

/// Looks at the field in the first reading of each boot that has it.
fn for_each_boot(
    case: &Case<'_>,
    notes: &mut Notes,
    field: &Field,
    must_send: impl Fn(&Boot) -> bool,
    problem: impl Fn(&Boot, &Value) -> Option<String>,
) {
    for (number, boot) in case.history.boots() {
        let mut sent =
            case.history.exchanges.iter().filter(|it| case.history[it.connection].boot == number);
        if let Some(message) = sent.clone().find_map(Exchange::telemetry) {
            notes.fact(format!("body: {}", excerpt(message.body)));
        }
        let value = |it: &Exchange| {
            case.readings(it).iter().find_map(|reading| reading.get(field).cloned())
        };
        match sent.find_map(|exchange| Some((exchange, value(exchange)?))) {
            Some((exchange, value)) => {
                if let Some(problem) = problem(boot, &value) {
                    notes.rake(problem, with_body(case, exchange));
                }
            }
            None if must_send(boot) => notes
                .doubt(format!("after one of the boots, no reading had the field `{field}`"), []),
            None => {}
        }
    }
}
