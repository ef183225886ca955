use grabli_wire::mqtt::filter_matches;
use wildmatch::WildMatch;

use crate::{Field, Format, Identity, Malformed, Message, Reading, ReadingKey, Stream, channel_of};

/// Which messages carry readings, and how to read them. The cloud and the judge share it.
#[derive(Clone, Debug, Default)]
pub struct Telemetry {
    /// With `*` for any text. Empty for any POST or PUT.
    pub paths: Vec<String>,
    /// MQTT filters. Empty for any PUBLISH.
    pub topics: Vec<String>,
    pub format: Option<Format>,
    pub batch: Option<Field>,
    pub identity: Identity,
    /// A number that grows by one with each reading.
    pub sequence: Option<Field>,
    pub streams: Vec<Stream>,
}

impl Telemetry {
    /// Whether the profile says where readings go.
    pub fn is_named(&self) -> bool {
        !self.paths.is_empty() || !self.topics.is_empty()
    }

    pub fn takes_request(&self, method: &str, path: &str) -> bool {
        if self.paths.is_empty() {
            return matches!(method, "POST" | "PUT");
        }
        self.paths.iter().any(|pattern| WildMatch::new(pattern).matches(path))
    }

    pub fn takes_topic(&self, topic: &str) -> bool {
        self.topics.is_empty() || self.topics.iter().any(|filter| filter_matches(filter, topic))
    }

    pub fn readings(&self, message: Message<'_>) -> Result<Vec<Reading>, Malformed> {
        let learnt = || self.stream(message.target).map(|stream| stream.format);
        let format = self.format.or_else(learnt).unwrap_or_else(|| message.format());
        message.readings(format, self.batch.as_ref())
    }

    /// False for a status or a heartbeat, and for what cannot be counted beside what can.
    pub fn carries_readings(&self, target: &str) -> bool {
        let is_told_apart = |stream: &Stream| !stream.told_by.is_empty();
        let stream = self.stream(target);
        stream.is_none_or(|it| !it.is_aside)
            && (!self.streams.iter().any(is_told_apart) || stream.is_some_and(is_told_apart))
    }

    /// What a backend would know a repeat by. None where readings of this kind cannot be told apart.
    pub fn key(&self, reading: &Reading) -> Option<ReadingKey> {
        self.identity.key(reading, self.stream(reading.target()))
    }

    /// A few words that say which reading this is: `seq=11`.
    pub fn label(&self, reading: &Reading) -> Option<String> {
        let named = |field| Some((field, reading.text(field)?));
        let (field, value) =
            self.sequence.iter().find_map(named).or_else(|| match &self.identity {
                Identity::Named(fields) => fields.iter().find_map(named),
                _ => self.stream(reading.target())?.told_by.iter().find_map(named),
            })?;
        Some(format!("{field}={value:.40}"))
    }

    pub fn stream(&self, target: &str) -> Option<&Stream> {
        let channel = channel_of(target);
        self.streams.iter().find(|stream| stream.channel == channel)
    }
}
