//! Parses strictly, and deduplicates as the user's backend would.

use axum::http::HeaderMap;
use grabli_history::{Malformed, Message, Reading, channel_of};
use grabli_scenario::profile::Deduplicate;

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

pub(crate) fn take(state: &mut State, message: Message<'_>, via: Via<'_>) -> Result<Taken, Error> {
    let settings = &state.settings;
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
    let own_key = |reading: &Reading| match (&settings.backend.deduplicate, via) {
        (Deduplicate::Field(field), _) => {
            Some(format!("{} {}", channel_of(message.target), reading.get(field)?))
        }
        (Deduplicate::Identity, _) | (Deduplicate::Usual | Deduplicate::Header(_), Via::Mqtt) => {
            settings.telemetry.key(reading).map(|key| key.0)
        }
        _ => None,
    };

    let mut stored = readings.is_empty();
    for (at, reading) in readings.iter().enumerate() {
        // A request key stands for the whole request, so its first reading decides.
        let key = request_key.map_or_else(|| own_key(reading), |key| (at == 0).then(|| key.into()));
        stored |= state.store.insert(&state.turn, key.as_deref(), reading)?;
        if request_key.is_some() && !stored {
            break;
        }
    }
    Ok(if stored { Taken::Stored } else { Taken::Repeat })
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok()
}
