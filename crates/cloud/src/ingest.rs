//! Parses strictly, and deduplicates as the user's backend would.

use axum::http::HeaderMap;
use grabli_history::{Format, Malformed, Message, Reading, channel_of};
use grabli_scenario::profile::Deduplicate;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::server::State;

#[derive(Clone, Copy)]
pub(crate) enum Via<'a> {
    Http { headers: &'a HeaderMap, is_put: bool },
    Mqtt,
}

pub(crate) enum Taken {
    Stored,
    Repeat,
    Refused(Malformed),
}

/// All that it takes, beside a body, to make rows of it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Origin {
    pub instance: u32,
    pub exchange: u32,
    target: String,
    declared: Option<Format>,
    request_key: Option<String>,
    is_mqtt: bool,
}

pub(crate) fn take(state: &mut State, message: Message<'_>, via: Via<'_>) -> Result<Taken, Error> {
    let settings = state.settings.clone();
    let readings = match settings.telemetry.readings(message) {
        Ok(readings) => readings,
        Err(malformed) => return Ok(Taken::Refused(malformed)),
    };
    let request_key = match (&settings.backend.deduplicate, via) {
        (Deduplicate::Header(name), Via::Http { headers, .. }) => header(headers, name),
        (Deduplicate::Usual, Via::Http { headers, is_put }) => header(headers, "idempotency-key")
            .or((is_put && settings.own_paths).then(|| grabli_wire::http::path_of(message.target))),
        _ => None,
    };
    let origin = Origin {
        instance: state.turn.instance.0,
        exchange: state.turn.exchange.0,
        target: message.target.into(),
        declared: message.declared,
        request_key: request_key.map(Into::into),
        is_mqtt: matches!(via, Via::Mqtt),
    };

    let (now, mut stored) = (state.calendar(), false);
    match state.pipeline.as_mut().map(|it| it.pass(now, &origin, message.body)).transpose()? {
        None => stored = keep(state, &origin, &readings)?,
        Some(read_back) => {
            for (origin, body) in read_back {
                let message =
                    Message { target: &origin.target, declared: origin.declared, body: &body };
                stored |= keep(state, &origin, &settings.telemetry.readings(message)?)?;
                state.has_read_the_log = true;
            }
        }
    }
    Ok(if stored { Taken::Stored } else { Taken::Repeat })
}

/// False for a repeat.
fn keep(state: &State, origin: &Origin, readings: &[Reading]) -> Result<bool, Error> {
    let (settings, request_key) = (&state.settings, origin.request_key.as_deref());
    let own_key = |reading: &Reading| match (&settings.backend.deduplicate, origin.is_mqtt) {
        (Deduplicate::Field(field), _) => {
            Some(format!("{} {}", channel_of(&origin.target), reading.get(field)?))
        }
        (Deduplicate::Identity, _) | (Deduplicate::Usual | Deduplicate::Header(_), true) => {
            settings.telemetry.key(reading).map(|key| key.0)
        }
        _ => None,
    };

    let mut stored = readings.is_empty();
    for (at, reading) in readings.iter().enumerate() {
        // A request key stands for the whole request, so its first reading decides.
        let key = request_key.map_or_else(|| own_key(reading), |key| (at == 0).then(|| key.into()));
        stored |= state.store.insert(origin, key.as_deref(), reading)?;
        if request_key.is_some() && !stored {
            break;
        }
    }
    Ok(stored)
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok()
}
