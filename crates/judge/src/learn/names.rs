//! What the name of a field, path or topic hints at, where a short run cannot show it.

const COUNTERS: &[&str] = &["seq", "sequence", "seqno", "seqnum", "fcnt", "sn"];
const IDS: &[&str] = &["id", "uuid", "guid", "ulid", "nonce", "no", "n", "idx", "index", "number"];
const CLOCKS: &[&str] = &[
    "t",
    "ts",
    "at",
    "ms",
    "time",
    "timestamp",
    "stamp",
    "uptime",
    "clock",
    "date",
    "datetime",
    "epoch",
    "tick",
    "ticks",
    "millis",
    "sec",
    "secs",
    "seconds",
    "min",
    "minutes",
    "unixtime",
];
const SENDING: &[&str] = &["sent", "send", "tx", "now", "published", "uploaded"];
const QUANTITIES: &[&str] = &[
    "temp",
    "temperature",
    "hum",
    "humidity",
    "pressure",
    "voltage",
    "battery",
    "level",
    "value",
    "values",
    "energy",
    "kwh",
    "wh",
];
const HEALTH: &[&str] = &["battery", "voltage", "signal", "log", "cpu", "mcu", "chip", "board"];
const HEARTBEATS: &[&str] = &["heartbeat", "hb", "ping", "alive", "keepalive", "health"];
const STATUSES: &[&str] = &[
    "status",
    "state",
    "stats",
    "info",
    "diag",
    "diagnostics",
    "log",
    "logs",
    "config",
    "birth",
    "online",
    "availability",
    "lwt",
    "register",
    "hello",
    "boot",
];

pub(super) fn is_counter(name: &str) -> bool {
    has_word(name, COUNTERS)
}

pub(super) fn is_id(name: &str) -> bool {
    has_word(name, IDS) || is_counter(name)
}

pub(super) fn is_clock(name: &str) -> bool {
    has_word(name, CLOCKS) && !is_counter(name)
}

/// `sent_at`.
pub(super) fn is_time_of_sending(name: &str) -> bool {
    has_word(name, SENDING) && !is_id(name)
}

pub(super) fn is_quantity(name: &str) -> bool {
    has_word(name, QUANTITIES) && !is_id(name)
}

/// A quantity that is not about the device's own health.
pub(super) fn is_measurement(name: &str) -> bool {
    is_quantity(name) && !has_word(name, HEALTH)
}

pub(super) fn is_heartbeat(channel: &str) -> bool {
    has_word(channel.rsplit('/').find(|part| !part.contains('#')).unwrap_or(channel), HEARTBEATS)
}

/// A heartbeat too.
pub(super) fn is_status(channel: &str) -> bool {
    has_word(channel, STATUSES) || is_heartbeat(channel)
}

/// In `snake_case`, `camelCase` or a path.
fn has_word(name: &str, words: &[&str]) -> bool {
    let (mut spaced, mut last) = (String::new(), ' ');
    for letter in name.chars() {
        spaced.extend((last.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.push(letter.to_ascii_lowercase());
        last = letter;
    }
    spaced.split(|it: char| !it.is_alphabetic()).any(|word| words.contains(&word))
}
