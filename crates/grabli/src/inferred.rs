//! What the clean run showed, in sentences for the report.

use grabli_history::{Field, Habits, Identity};
use grabli_scenario::Span;
use grabli_wire::mqtt::Version;

pub(crate) fn sentences(habits: &Habits) -> Vec<String> {
    let telemetry = &habits.telemetry;
    let protocol = match (habits.http, habits.mqtt) {
        (true, _) => "HTTP".into(),
        (false, version) => {
            format!(
                "MQTT {} at QoS {}",
                if version == Some(Version::V5) { "5" } else { "3.1.1" },
                habits.qos as u8
            )
        }
    };
    let tls = if habits.tls { " over TLS" } else { "" };
    let streams = telemetry
        .streams
        .iter()
        .zip(&habits.targets)
        .filter(|(_, target)| telemetry.carries_readings(target));
    let streams: Vec<_> = streams
        .take(3)
        .map(|(it, target)| format!("{} to {}", it.format, grabli_wire::http::path_of(target)))
        .collect();
    let mut sentences = vec![format!(
        "It sends {} by {protocol}{tls}, every {}.",
        streams.join(", "),
        Span(habits.interval)
    )];

    sentences.extend(habits.counts_statuses.then(|| {
        "That is named like a status. If readings go elsewhere, set `telemetry.paths` or `telemetry.topics`.".into()
    }));
    let aside = habits.targets.iter().filter(|it| !telemetry.carries_readings(it));
    let aside = Vec::from_iter(aside.take(3).map(|it| grabli_wire::http::path_of(it)));
    sentences.extend(
        (!aside.is_empty()).then(|| format!("What goes to {} is not counted.", aside.join(", "))),
    );
    sentences.push(match &telemetry.identity {
        Identity::Named(fields) => {
            format!("Readings are told apart by {}, as the profile says.", listed(fields))
        }
        Identity::Inferred { restamped } => {
            let fields = listed(telemetry.streams.iter().flat_map(|stream| &stream.told_by));
            match restamped.is_empty() {
                true => format!("Readings are told apart by {fields}."),
                false => format!(
                    "Readings are told apart by {fields}; a retry changes {}.",
                    listed(restamped)
                ),
            }
        }
        Identity::Unknown(why) => format!("Readings cannot be told apart: {why}."),
        Identity::Unwatched => "Readings cannot be told apart.".into(),
    });
    sentences.extend(
        telemetry.sequence.iter().map(|field| format!("A gap in `{field}` is a lost reading.")),
    );
    sentences.extend(habits.uses_token.then(|| "It logs in, so readings need a token.".into()));
    sentences
}

fn listed<'a>(fields: impl IntoIterator<Item = &'a Field>) -> String {
    let names =
        std::collections::BTreeSet::from_iter(fields.into_iter().map(|field| match &*field.0 {
            Field::TARGET => "the path or topic".into(),
            Field::BODY => "the whole body".into(),
            _ => format!("`{field}`"),
        }));
    Vec::from_iter(names).join(", ")
}
