//! From a watched run to a device's habits. The run is clean until its first fault.

mod channels;
mod fields;
mod identity;
mod names;
mod rhythm;
mod signs;

use std::collections::HashSet;

use grabli_history::{
    Ask, DeviceTime, Exchange, Format, Habits, Handshake, History, Purpose, Telemetry,
};
use grabli_scenario::Span;
use grabli_wire::mqtt::Packet;

pub use self::channels::seen_enough;
use self::channels::{Channel, ENOUGH};
use crate::credentials::secrets_in;
use crate::describe::{excerpt, last_signs};
use crate::verdict::{Notes, counted};
use crate::{Case, Judgement, Redactor, Terms};

const DAY: f64 = 86_400.0;

/// Fails with the doubt that every scenario will then share.
pub fn learn(history: &History, described: &Telemetry, terms: &Terms) -> Result<Habits, Judgement> {
    let clean_end = history.faults.first().map_or(DeviceTime::NEVER, |fault| fault.armed);
    let split =
        history.exchanges.partition_point(|it| it.at <= clean_end && it.bitten_by.is_none());
    let (clean, disturbed) = history.exchanges.split_at(split);
    let channels = channels::of(clean, described);
    if history.flood.is_some() || channels.iter().all(|it| it.messages.len() < ENOUGH) {
        return Err(too_little(history, described, terms));
    }
    let messages = || channels.iter().flat_map(|it| &it.messages);
    let chosen = match described.is_named() {
        true => channels.iter().collect(),
        false => channels::choose(&channels).map_err(|it| unclear(history, terms, &it))?,
    };
    let (telemetry, first_retry) = identity::infer(described, &channels, &chosen, disturbed);
    let carries_readings =
        |it: &&Exchange| it.telemetry().is_some_and(|it| telemetry.carries_readings(it.target));
    let main =
        channels.iter().max_by_key(|it| (carries_readings(&it.messages[0]), it.messages.len()));
    let counts_statuses = main.is_some_and(|it| it.signs.role.is_status()) && !described.is_named();
    let main = main.map_or(&[][..], |it| &it.messages);
    let interval = rhythm::interval(&Vec::from_iter(clean.iter().filter(carries_readings)));

    // Rates are taken over whole cycles, from the start of one burst to the start of another.
    let [first, .., last] = rhythm::bursts(main)[..] else {
        return Err(too_little(history, described, terms));
    };
    let (from, to) = (main[first], main[last]);
    let per_day = |count: f64| count * DAY / (to.at - from.at).as_secs_f64().max(1e-3);
    let steady = || clean.iter().filter(|it| from.at <= it.at && it.at < to.at);
    let readings = |it: &Exchange| {
        it.telemetry().and_then(|it| telemetry.readings(it).ok()).unwrap_or_default()
    };
    let packets = || clean.iter().filter_map(Exchange::packet);
    let connect =
        packets().find_map(|it| if let Packet::Connect(it) = it { Some(it) } else { None });
    let puts: Vec<_> =
        messages().filter_map(|it| it.request()).filter(|it| it.method == "PUT").collect();
    let name = &history.boot_of(from).name;
    // In plain lines, a name with a space or a comma is several values.
    let quotes_text = |it: &&&Exchange| {
        it.telemetry().is_some_and(|it| it.format() != Format::Lines || it.body.starts_with(b"{"))
    };
    let secrets = || clean.iter().flat_map(|it| secrets_in(&it.ask));

    Ok(Habits {
        interval,
        first_retry,
        readings_per_day: per_day(
            steady()
                .flat_map(readings)
                .filter(|it| !telemetry.identity.is_known() || telemetry.key(it).is_some())
                .count() as f64,
        ),
        messages_per_day: per_day(steady().filter(carries_readings).count() as f64),
        requests_per_day: per_day(steady().count() as f64),
        bytes_per_day: per_day((to.bytes_so_far - from.bytes_so_far) as f64),
        largest_message: messages()
            .filter_map(|it| it.telemetry())
            .map(|it| it.body.len())
            .max()
            .unwrap_or(0),
        targets: channels
            .iter()
            .filter_map(|it| it.messages[0].telemetry())
            .map(|it| it.target.into())
            .collect(),
        counts_statuses,
        http: messages().any(|it| it.request().is_some()),
        mqtt: connect.map(|it| it.version),
        tls: clean.iter().any(|it| history[it.connection].tls.is_some()),
        qos: messages().filter_map(|it| it.publish()).map(|it| it.qos).max().unwrap_or_default(),
        holds_connection: from.connection == to.connection,
        persistent_session: connect.is_some_and(|it| it.persistent),
        subscription: packets().find_map(|it| match it {
            Packet::Subscribe { filters, .. } => {
                filters.iter().find(|(filter, _)| !filter.starts_with("$SYS")).cloned()
            }
            _ => None,
        }),
        own_paths: puts.len() > 1
            && HashSet::<&str>::from_iter(puts.iter().map(|it| it.path())).len() == puts.len(),
        uses_token: clean.iter().any(|it| it.purpose == Purpose::Login)
            && messages()
                .any(|it| secrets_in(&it.ask).iter().any(|(_, secret)| secret.starts_with("eyJ"))),
        shows_credential: secrets().next().is_some(),
        downloads: clean.iter().any(|it| it.purpose == Purpose::Download)
            && terms
                .console
                .download
                .as_ref()
                .is_some_and(|it| history.console.iter().any(|line| it.0.is_match(&line.text))),
        polling: history.polling(),
        looks_up_names: !history.names_looked_up.is_empty(),
        name_field: messages().filter(quotes_text).flat_map(|it| readings(it)).find_map(
            |reading| {
                let mut fields =
                    reading.0.into_iter().filter(|(field, _)| !field.0.starts_with('@'));
                fields
                    .find(|(_, value)| value.as_str().is_some_and(|text| text.contains(name)))
                    .map(|it| it.0)
            },
        ),
        telemetry,
    })
}

fn unclear(history: &History, terms: &Terms, candidates: &[&Channel<'_>]) -> Judgement {
    let habits = Habits::default();
    let case = Case::new(history, &habits, terms);
    let mut notes = Notes::default();
    notes.begin("watch");
    let summary = "it is unclear which of these carries the readings. Put it into `telemetry.paths` or \
                   `telemetry.topics` in the profile";
    notes.doubt(summary, candidates.iter().map(|it| case.show(it.messages[0])));
    notes.conclude(None, &Redactor::new(history))
}

fn too_little(history: &History, described: &Telemetry, terms: &Terms) -> Judgement {
    let habits = Habits { telemetry: described.clone(), ..Habits::default() };
    let case = Case::new(history, &habits, terms);
    let waited = Span(history.end.since_start());
    let sent: Vec<_> =
        history.exchanges.iter().filter(|it| it.purpose == Purpose::Telemetry).collect();
    let refused = sent.iter().find(|it| !it.accepted());
    let malformed =
        refused.and_then(|it| described.readings(it.telemetry()?).err().zip(it.telemetry()));
    let garbage = history.exchanges.iter().find_map(|it| match &it.ask {
        Ask::Garbage { problem, .. } => Some(problem.as_str()),
        Ask::Unfinished { .. } => Some("a message never ends; is its stated length too large?"),
        _ => None,
    });
    let handshake = history.connections.iter().filter_map(|it| it.tls.as_ref()).find_map(|tls| {
        match &tls.handshake {
            Handshake::Failed(why) => Some(why),
            _ => None,
        }
    });

    let mut notes = Notes::default();
    notes.begin("watch");
    let last = history.exchanges.iter().rev().take(3).map(|it| case.show(it));
    let evidence = last.chain(last_signs(history, history.end));
    if let Some(limit) = &history.flood {
        notes.rake(format!("the device floods the server: {limit}"), evidence);
    } else if let Some((problem, message)) = malformed {
        notes.rake(format!("with no fault at all, {problem}: {}", excerpt(message.body)), evidence);
    } else if let Some(problem) = garbage {
        notes.rake(
            format!("with no fault at all, the device sends what no server can read: {problem}"),
            evidence,
        );
    } else {
        let summary = if let Some(why) = handshake.filter(|_| sent.is_empty()) {
            format!("the TLS handshake fails with a good certificate: {why}")
        } else if let Some((_, halt)) = history.boots.iter().find_map(|boot| boot.halt.as_ref()) {
            format!(
                "{halt}, having sent {}. It must run until it is stopped",
                counted(sent.len(), "reading")
            )
        } else if history.connections.is_empty() {
            format!("the device never connected in {waited}")
        } else if let Some(status) = refused.and_then(|it| it.status()) {
            format!(
                "the server answers the device's readings with {status}. Check `login` and `backend` in the profile"
            )
        } else if sent.is_empty() {
            "the device connects, but sends no POST, PUT or PUBLISH that the profile takes for telemetry. See \
             `telemetry.paths`; if it waits for a certain answer first, see `backend.routes`".into()
        } else {
            format!(
                "the device sent only {} in {waited}, and it takes {ENOUGH} of a kind. If it is that slow, set \
                 `telemetry.interval`; if it expects another answer, set `backend.reply`",
                counted(sent.len(), "message")
            )
        };
        notes.doubt(summary, evidence);
    }
    notes.conclude(None, &Redactor::new(history))
}
