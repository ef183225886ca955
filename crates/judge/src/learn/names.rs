//! What the name of a field, path or topic hints at, where a short run cannot show it.

const COUNTERS: &str = "seq sequence seqno seqnum fcnt sn";
const IDS: &str = "id uuid guid ulid nonce no n idx index number";
const CLOCKS: &str = "t ts at ms time timestamp stamp uptime clock date datetime epoch tick \
                      ticks millis sec secs seconds min minutes unixtime";
const SENDING: &str = "sent send tx now published uploaded";
const QUANTITIES: &str =
    "temp temperature hum humidity pressure voltage battery level value values energy kwh wh";
/// Sensors measure these too.
const MEASURES: &str = "co pm ppm voc lux moisture flow weight distance speed lat lon";
/// What a device says of itself.
const HEALTH: &str = "battery voltage signal rssi heap uptime cpu mcu chip board";
const CHORES: &str = "heartbeat hb ping alive keepalive health poll command commands cmd jobs ota debug \
                      auth login token session";
const STATUSES: &str = "status stats info diag diagnostics log logs config attributes birth online \
                        availability lwt register hello boot";
const STATES: &str = "state shadow";
const READINGS: &str =
    "reading readings telemetry data measurement measurements samples ingest uplink";

/// What a path or topic is for, going by its name. The later, the likelier it has the readings.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// A heartbeat, a poll or a login.
    Chore,
    Status,
    State,
    Unknown,
    Readings,
}

impl Role {
    pub(super) fn is_status(self) -> bool {
        self < Self::Unknown
    }
}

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

/// Not the device's own health, nor a log's `level`.
pub(super) fn is_measurement(name: &str) -> bool {
    (is_quantity(name) || has_word(name, MEASURES)) && !has_word(name, HEALTH) && name != "level"
}

/// The last part that has a known word decides.
pub(super) fn role(channel: &str) -> Role {
    let of_part = |(from_end, part): (usize, &str)| {
        let chore = if from_end == 0 { Role::Chore } else { Role::Status };
        let roles = [
            (CHORES, chore),
            (STATUSES, Role::Status),
            (STATES, Role::State),
            (READINGS, Role::Readings),
        ];
        roles.into_iter().find(|(words, _)| has_word(part, words)).map(|(_, role)| role)
    };
    match channel.rsplit('/').filter(|part| *part != "#").enumerate().find_map(of_part) {
        // `sensor/uptime/state`.
        Some(Role::State) if has_word(channel, HEALTH) => Role::Chore,
        role => role.unwrap_or(Role::Unknown),
    }
}

/// One of these words, in `snake_case`, `camelCase` or a path.
fn has_word(name: &str, words: &str) -> bool {
    let (mut spaced, mut last) = (String::new(), ' ');
    for letter in name.chars() {
        spaced.extend((last.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.push(letter.to_ascii_lowercase());
        last = letter;
    }
    spaced.split(|it: char| !it.is_alphabetic()).any(|word| words.split(' ').any(|it| it == word))
}
