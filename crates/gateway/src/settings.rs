use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::num::{NonZeroU16, NonZeroU32};

use serde::{Deserialize, Serialize};

use crate::{Error, Stream, Topic};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(default)]
    pub listen: Listen,
    pub kafka: Kafka,
    pub s3: S3,
    #[serde(default)]
    pub routes: BTreeMap<Stream, Route>,
    #[serde(default)]
    pub limits: Limits,
    #[serde(skip)]
    pub flaw: Option<Flaw>,
}

/// A port of 0 is any free one. The admin port is on loopback, whatever `address` is.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Listen {
    pub address: IpAddr,
    pub rest: u16,
    pub mqtt: u16,
    pub admin: u16,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Kafka {
    /// `HOST:PORT`.
    pub brokers: Vec<String>,
    /// For the topics that the gateway has to create.
    pub partitions: NonZeroU16,
    pub replicas: NonZeroU16,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct S3 {
    pub endpoint: String,
    pub region: String,
    pub bucket: String,
    /// Whether the bucket is named in the path, or else in the host.
    pub path_style: bool,
    pub access_key: String,
    pub secret_key: Secret,
    pub expiry_days: NonZeroU16,
}

#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Secret(pub String);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    pub topic: Topic,
    #[serde(default)]
    pub class: Class,
    #[serde(default)]
    pub format: Format,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    Critical,
    #[default]
    Bulk,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    #[default]
    Json,
    /// One JSON value after another, as in NDJSON.
    JsonLines,
    Any,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Limits {
    pub body_bytes: u64,
    /// A larger body goes to S3. With its headers, a record must fit the broker's own limit.
    pub inline_bytes: u64,
    /// For each device, in each class.
    pub device_per_second: NonZeroU32,
    pub device_burst: NonZeroU32,
    /// Bulk data is shed when this much of it waits for the log.
    pub queue_messages: NonZeroU32,
    pub queue_bytes: u64,
    /// The gateway's share of the log, in records.
    pub log_per_second: Option<NonZeroU32>,
}

/// A mistake that a scenario switches on. No settings file can.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    AcksEarly,
    NoOffload,
    RecordFirst,
    NoExpiry,
    KeyedByDevice,
    NoRateLimit,
    NoValidation,
    OneQueue,
    FixedTopics,
    DropsOnReroute,
}

impl Settings {
    pub fn new(kafka: Kafka, s3: S3) -> Self {
        let (listen, routes, limits) = Default::default();
        Self { listen, kafka, s3, routes, limits, flaw: None }
    }

    pub fn parse(yaml: &str) -> Result<Self, Error> {
        let settings: Self =
            serde_yaml::from_str(yaml).map_err(|error| Error::Settings(error.to_string()))?;
        let (kafka, s3) = (&settings.kafka, &settings.s3);
        let has_port =
            |it: &String| it.rsplit_once(':').is_some_and(|(_, it)| it.parse::<u16>().is_ok());
        let problem = if kafka.brokers.is_empty() || !kafka.brokers.iter().all(has_port) {
            "`kafka.brokers` is a list of HOST:PORT"
        } else if [&s3.endpoint, &s3.bucket, &s3.access_key, &s3.secret_key.0].contains(&&"".into())
        {
            "`s3` needs `endpoint`, `bucket`, `access_key` and `secret_key`"
        } else {
            return Ok(settings);
        };
        Err(Error::Settings(problem.into()))
    }
}

impl Default for Listen {
    fn default() -> Self {
        Self { address: Ipv4Addr::LOCALHOST.into(), rest: 0, mqtt: 0, admin: 0 }
    }
}

impl Default for Kafka {
    fn default() -> Self {
        let partitions = const { NonZeroU16::new(4).unwrap() };
        Self { brokers: Vec::new(), partitions, replicas: NonZeroU16::MIN }
    }
}

impl Default for S3 {
    fn default() -> Self {
        let (endpoint, bucket, access_key, secret_key) = Default::default();
        let (region, expiry_days) = ("us-east-1".into(), const { NonZeroU16::new(14).unwrap() });
        Self { endpoint, region, bucket, path_style: true, access_key, secret_key, expiry_days }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 8 << 20,
            inline_bytes: 900_000,
            device_per_second: const { NonZeroU32::new(10).unwrap() },
            device_burst: const { NonZeroU32::new(100).unwrap() },
            queue_messages: const { NonZeroU32::new(1000).unwrap() },
            queue_bytes: 16 << 20,
            log_per_second: None,
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEAST: &str = "
kafka: { brokers: [localhost:9092] }
s3: { endpoint: http://localhost, bucket: b, access_key: a, secret_key: hunter2 }
";

    #[test]
    fn the_secret_is_never_shown_and_listeners_stay_on_loopback() {
        let settings = Settings::parse(LEAST).unwrap();
        assert!(!format!("{settings:?}").contains("hunter2"));
        assert!(settings.listen.address.is_loopback());
    }

    #[test]
    fn a_mistake_is_named() {
        let error = |yaml: &str| Settings::parse(yaml).unwrap_err().to_string();
        assert!(error(&LEAST.replace(":9092", "")).contains("HOST:PORT"));
        assert!(error(&LEAST.replace(", secret_key: hunter2", "")).contains("`secret_key`"));
        assert!(error(&format!("{LEAST}flaw: AcksEarly")).contains("unknown field `flaw`"));
        assert!(error(&format!("{LEAST}limits: {{ device_burst: 0 }}")).contains("nonzero"));
        assert!(error(&format!("{LEAST}routes: {{ a: {{ topic: a/b }} }}")).contains("topic's"));
    }
}
