//! What a clean run showed, and the settings that it suggests, as YAML comments.

use std::collections::BTreeSet;

use grabli_history::{Habits, History, Identity, Purpose, channel_of};
use grabli_judge::Redactor;
use grabli_report::plain;
use grabli_scenario::profile::{Deduplicate, Kind};

use super::{console, list, quoted, symbols};
use crate::{Session, inferred};

/// Paths and topics that are named in one suggestion.
const TARGETS: usize = 8;

#[derive(Default)]
struct Notes(Vec<String>);

impl Notes {
    fn say(&mut self, prose: &str) {
        self.0.extend(prose.lines().map(|line| format!("## {line}")));
    }

    fn suggest(&mut self, yaml: &str) {
        self.0.extend(yaml.lines().map(|line| format!("# {line}")));
    }

    fn section(&mut self, prose: &str, yaml: &str) {
        self.0.push(String::new());
        self.say(prose);
        self.suggest(yaml);
    }
}

/// Nothing is suggested that the profile has already.
pub(crate) fn notes(
    session: &Session,
    history: &History,
    habits: &Habits,
    redactor: &Redactor,
) -> String {
    let (profile, mut notes) = (&session.profile, Notes::default());
    for sentence in inferred::sentences(habits) {
        notes.say(&plain(&redactor.redact(&sentence)));
    }
    // First, so that in a new profile these stand under `device`.
    if session.device.kind() == Kind::Firmware {
        firmware(session, &mut notes);
    }
    let described = &profile.telemetry;
    if described.paths.0.is_empty()
        && described.topics.0.is_empty()
        && described.identity.0.is_empty()
    {
        telemetry(habits, redactor, &mut notes);
    }
    if profile.backend.deduplicate == Deduplicate::Usual {
        let usual = if habits.http {
            "by Idempotency-Key, or by the path of a PUT"
        } else {
            "by a reading's identity"
        };
        notes.section(
            &format!("The backend knows a repeat {usual}. If yours differs, write\nnever, identity, {{ header: NAME }} or {{ field: NAME }}."),
            "backend:\n  deduplicate: usual",
        );
    }
    if profile.console.reading.is_none() {
        let purpose =
            "A line of the console for each reading shows one that is lost before it is sent.";
        match console::pattern(history, habits, redactor) {
            Some(pattern) => notes.section(&format!("{purpose}\nThis one came with each."), &format!("console:\n  reading: {}", quoted(&pattern))),
            None => notes.section(&format!("{purpose}\nNone was seen. Print one, and match it: console: {{ reading: 'took (?<seq>\\d+)' }}"), ""),
        }
    }
    let others = history.exchanges.iter().filter(|it| it.purpose == Purpose::Other);
    let paths = patterns(others.filter_map(|it| Some(it.request()?.path())), "*", redactor);
    if !paths.is_empty() && profile.backend.routes.is_empty() {
        notes.section(
            &format!(
                "It also asks for {}, and gets 204. `backend.routes` can give other answers.",
                list(&paths)
            ),
            "",
        );
    }
    if profile.waivers.is_empty() {
        notes.section("A rake that you accept needs a reason: waivers: { ID: REASON }. `grabli explain ID` lists its thresholds.", "");
    }
    notes.0.join("\n") + "\n"
}

fn firmware(session: &Session, notes: &mut Notes) {
    let device = &session.profile.device;
    let found = symbols::find(&session.device.image[0].bytes, session.authority.ca_pem().len());
    if device.memory.is_empty() && !found.values.is_empty() {
        let entry = |(symbol, variable): &(String, &str)| {
            format!("    - {{ symbol: {}, text: '${{{variable}}}' }}\n", quoted(symbol))
        };
        notes.section(
            "Under `device`: by their names, these symbols hold what a factory gives each unit.",
            &format!("  memory:\n{}", String::from_iter(found.values.iter().map(entry))),
        );
    }
    if let Some(symbol) = found.retained.filter(|_| device.retained.is_none()) {
        notes.section(
            "Under `device`: this looks like memory that survives a power cut.",
            &format!("  retained: {{ symbol: {} }}", quoted(&symbol)),
        );
    }
}

fn telemetry(habits: &Habits, redactor: &Redactor, notes: &mut Notes) {
    let telemetry = &habits.telemetry;
    let targets =
        habits.targets.iter().map(String::as_str).filter(|it| telemetry.carries_readings(it));
    let (key, any) = if habits.http { ("paths", "*") } else { ("topics", "+") };
    let mut yaml = format!("telemetry:\n  {key}: {}\n", list(&patterns(targets, any, redactor)));
    let fields = BTreeSet::from_iter(
        telemetry.streams.iter().flat_map(|it| &it.told_by).map(ToString::to_string),
    );
    if matches!(telemetry.identity, Identity::Inferred { .. }) && !fields.is_empty() {
        yaml += &format!("  identity: {}\n", list(&Vec::from_iter(fields)));
    }
    if let Some(field) = &telemetry.sequence {
        yaml += &format!("  sequence: {}\n", quoted(&field.to_string()));
    }
    notes.section(
        "Each run infers this anew. Set it if it is wrong, or must not drift between releases.\nAdd `buffer: N` if the device holds only N readings through an outage.",
        &redactor.redact(&yaml),
    );
}

/// With `any` for each part that holds an id, a number or a credential. A version such as `v1` stays.
fn patterns<'a>(
    targets: impl Iterator<Item = &'a str>,
    any: &str,
    redactor: &Redactor,
) -> Vec<String> {
    let is_fixed = |part: &str| {
        let is_version = part.len() <= 3 && part.starts_with('v');
        is_version || channel_of(part) == part && redactor.redact(part) == part
    };
    let general = |target| {
        let parts = grabli_wire::http::path_of(target).split('/');
        Vec::from_iter(parts.map(|part| if is_fixed(part) { part } else { any })).join("/")
    };
    BTreeSet::from_iter(targets.map(general)).into_iter().take(TARGETS).collect()
}
