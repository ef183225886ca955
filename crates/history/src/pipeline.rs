//! What the testbed's own senders gave the gateway, and what was read back from Kafka and S3.

use std::collections::BTreeMap;

use grabli_link::DeviceTime;
use schemars::JsonSchema;
use serde::Deserialize;

/// SHA-256 of a body. No two messages of a run have the same.
pub type Digest = [u8; 32];

#[derive(Clone, Debug, Default)]
pub struct PipelineLog {
    pub sent: Vec<Sent>,
    pub reroutes: Vec<Reroute>,
    pub read_back: Option<Contents>,
    /// Whether the run's rows came out of Kafka.
    pub holds_the_rows: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Sent {
    pub device: String,
    pub stream: DataStream,
    pub conduct: Conduct,
    pub digest: Digest,
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum DataStream {
    /// Bulk data.
    #[default]
    Readings,
    /// Critical data.
    Alarms,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Conduct {
    #[default]
    Proper,
    /// It sends far more than a device should.
    Floods,
    /// Its bodies are not JSON.
    SendsInvalid,
}

#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub at: DeviceTime,
    pub ended: Option<(DeviceTime, Heard)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Heard {
    #[strum(to_string = "{0}")]
    Status(u16),
    #[strum(to_string = "PUBACK")]
    PubAck,
    #[strum(to_string = "a closed connection")]
    Closed,
}

#[derive(Clone, Debug)]
pub struct Reroute {
    pub at: DeviceTime,
    pub stream: DataStream,
    pub topic: String,
}

#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// How many partitions each topic has.
    pub topics: BTreeMap<String, usize>,
    pub records: Vec<LogRecord>,
    /// By reference, with the days after which the bucket's rules remove each.
    pub objects: BTreeMap<String, Option<u32>>,
    /// Whom the gateway's view of the fleet names, and for what.
    pub suspects: Vec<(String, Conduct)>,
}

#[derive(Clone, Debug, Default)]
pub struct LogRecord {
    pub topic: String,
    pub partition: u32,
    pub device: String,
    pub reference: Option<String>,
    /// None if the reference leads nowhere.
    pub digest: Option<Digest>,
}

impl Heard {
    pub fn is_yes(self) -> bool {
        matches!(self, Self::Status(200..300) | Self::PubAck)
    }
}

impl Sent {
    pub fn first_at(&self) -> DeviceTime {
        self.attempts.first().map(|it| it.at).unwrap_or_default()
    }

    /// The attempt that was acknowledged, and when it was.
    pub fn acknowledged(&self) -> Option<(&Attempt, DeviceTime)> {
        self.attempts.iter().find_map(|it| Some((it, it.ended.filter(|it| it.1.is_yes())?.0)))
    }
}
