//! Finds the line of the console that announces a reading.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use grabli_history::{DeviceTime, Field, Habits, History};
use grabli_judge::Redactor;
use regex::Regex;

const NUMBER: &str = r"-?\d+(?:\.\d+)?";
const LINE_LIMIT: usize = 200;
const LINES_LIMIT: usize = 5_000;

static NUMBERS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(NUMBER).expect("the pattern is a constant"));

/// A pattern for lines that hold a reading's own number, and come before it is sent.
pub(super) fn pattern(history: &History, habits: &Habits, redactor: &Redactor) -> Option<String> {
    let telemetry = &habits.telemetry;
    let fields =
        telemetry.sequence.iter().chain(telemetry.streams.iter().flat_map(|it| &it.told_by));
    let is_group_name = |it: &&Field| {
        Regex::new(&format!("(?<{}>)", it.0))
            .is_ok_and(|group| group.capture_names().flatten().eq([&*it.0]))
    };
    fields.filter(is_group_name).find_map(|field| {
        let mut first_sent = HashMap::new();
        for exchange in &history.exchanges {
            let readings = exchange.telemetry().and_then(|it| telemetry.readings(it).ok());
            for value in readings.iter().flatten().filter_map(|it| it.text(field)) {
                first_sent.entry(value).or_insert(exchange.at);
            }
        }
        announcing(history, field, &first_sent, redactor)
    })
}

fn announcing(
    history: &History,
    field: &Field,
    first_sent: &HashMap<String, DeviceTime>,
    redactor: &Redactor,
) -> Option<String> {
    let mut announced: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    let lines = history.console.iter().take(LINES_LIMIT);
    for line in
        lines.filter(|it| it.text.len() <= LINE_LIMIT && redactor.redact(&it.text) == it.text)
    {
        let is_next = |value: &str| first_sent.get(value).is_some_and(|sent| line.at <= *sent);
        for number in NUMBERS.find_iter(&line.text).filter(|it| is_next(it.as_str())) {
            let words = NUMBERS.split(&line.text[..number.start()]).map(regex::escape);
            // What follows the number is left out: it may be any of the reading's values.
            let pattern =
                format!(r"^{}(?<{field}>[-\d.]+)", Vec::from_iter(words).join(r"[-\d.]+"));
            announced.entry(pattern).or_default().insert(number.as_str());
        }
    }
    let (pattern, values) = announced
        .into_iter()
        .max_by_key(|(pattern, values)| (values.len(), Reverse(pattern.len())))?;
    (values.len() * 10 >= first_sent.len() * 8).then_some(pattern)
}
