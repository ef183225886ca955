//! What goes in and out of the hub, as it is spelt in JSON.

use std::fmt;
use std::ops::Add;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Refusal;

const DATA_LIMIT: usize = 16 << 10;
const ID_LIMIT: usize = 256;
const WORD_LIMIT: usize = 64;
const MEMBERS_LIMIT: usize = 100_000;
/// For a delay, a lifetime and a wait.
const SECONDS_LIMIT: u32 = 366 * 86_400;
const USUAL_LIFETIME: u32 = 3_600;

/// Milliseconds since 1970, UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub i64);

/// What is subscribed to. It is also the MQTT topic, so it has no wildcard.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct EventId(pub(crate) String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PublicationNo(pub u32);

/// `d7`. It stays the same however often the delivery is repeated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct DeliveryId(pub u32);

/// What a publisher sends. It goes to an `id` or to a `group`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Event {
    pub id: Option<EventId>,
    pub group: Option<String>,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub data: Value,
    /// In seconds.
    pub delay: Option<u32>,
    pub cron: Option<String>,
    /// Seconds from when it is due.
    pub expires_in: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub members: Vec<EventId>,
}

/// What a subscriber gets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub id: DeliveryId,
    #[serde(rename = "type")]
    pub kind: String,
    pub data: Value,
    pub event: EventId,
    pub publication: PublicationNo,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::FromRepr, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[repr(u8)]
pub enum Status {
    Waiting = 0,
    /// Handed out, and no OK has come.
    Delivered = 1,
    Confirmed = 2,
    Expired = 3,
}

/// What has become of a publication so far.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub publication: PublicationNo,
    /// Nothing in here will change any more.
    pub settled: bool,
    pub next_due: Option<Time>,
    /// One for each member, each time that the event was due.
    pub deliveries: Vec<Standing>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub id: DeliveryId,
    pub event: EventId,
    pub due: Time,
    pub status: Status,
    /// How often it was handed out.
    pub attempts: u32,
}

impl Event {
    pub(crate) fn check(&self) -> Result<(), Refusal> {
        check_word("`type`", &self.kind)?;
        let size = self.data.to_string().len();
        if size > DATA_LIMIT {
            return Err(Refusal::TooLarge { what: "`data`", size, limit: DATA_LIMIT });
        }
        seconds("delay", self.delay.unwrap_or(0))?;
        seconds("expires_in", self.lifetime())?;
        let problem = match self {
            Self { id: None, group: None, .. } => "an event needs an `id` or a `group`",
            Self { id: Some(_), group: Some(_), .. } => "give an `id` or a `group`, not both",
            Self { delay: Some(_), cron: Some(_), .. } => "give a `delay` or a `cron`, not both",
            Self { expires_in: Some(0), .. } => "`expires_in` must be at least 1",
            _ => return Ok(()),
        };
        Err(Refusal::Invalid(problem.into()))
    }

    pub(crate) fn lifetime(&self) -> u32 {
        self.expires_in.unwrap_or(USUAL_LIFETIME)
    }
}

impl Group {
    pub(crate) fn check(&self, name: &str) -> Result<(), Refusal> {
        check_word("a group's name", name)?;
        match self.members.len() {
            1..=MEMBERS_LIMIT => Ok(()),
            _ => Err(Refusal::Invalid(format!("a group has 1 to {MEMBERS_LIMIT} members"))),
        }
    }
}

impl Status {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Confirmed | Self::Expired)
    }
}

pub(crate) fn seconds(name: &str, count: u32) -> Result<Duration, Refusal> {
    match count {
        ..=SECONDS_LIMIT => Ok(Duration::from_secs(count.into())),
        _ => Err(Refusal::Invalid(format!("`{name}` is at most {SECONDS_LIMIT} seconds"))),
    }
}

/// Such a word can stand in a path or a template with no escaping.
fn check_word(what: &str, word: &str) -> Result<(), Refusal> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte);
    if (1..=WORD_LIMIT).contains(&word.len()) && word.bytes().all(is_plain) {
        return Ok(());
    }
    Err(Refusal::Invalid(format!("{what} is 1 to {WORD_LIMIT} ASCII letters, digits and -_.:")))
}

impl EventId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for EventId {
    type Error = Refusal;

    fn try_from(text: String) -> Result<Self, Refusal> {
        // A broker may hang up on a control character or a non-character (MQTT 3.1.1 §1.5.3).
        let is_unfit = |it: char| {
            it.is_control()
                || matches!(it, '+' | '#' | '\u{fdd0}'..='\u{fdef}')
                || u32::from(it) & 0xfffe == 0xfffe
        };
        if (1..=ID_LIMIT).contains(&text.len()) && !text.contains(is_unfit) {
            return Ok(Self(text));
        }
        Err(Refusal::Invalid(format!(
            "an event's id is 1 to {ID_LIMIT} bytes, with no +, # or control character"
        )))
    }
}

impl fmt::Display for DeliveryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "d{}", self.0)
    }
}

impl FromStr for DeliveryId {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let number = text.strip_prefix('d').and_then(|digits| digits.parse().ok());
        number.map(Self).ok_or_else(|| Refusal::Unknown(format!("delivery {text:.64}")))
    }
}

impl TryFrom<String> for DeliveryId {
    type Error = Refusal;

    fn try_from(text: String) -> Result<Self, Refusal> {
        text.parse()
    }
}

impl From<DeliveryId> for String {
    fn from(id: DeliveryId) -> Self {
        id.to_string()
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Self(0) + time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }
}

impl From<Time> for SystemTime {
    fn from(time: Time) -> Self {
        Self::UNIX_EPOCH + Duration::from_millis(time.0.try_into().unwrap_or(0))
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}
