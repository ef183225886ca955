//! A gateway between devices and Kafka. It takes REST and MQTT, validates, and acknowledges a
//! message once the log has. A large body goes to S3 first, and its record holds the reference.
//!
//! [`Gateway`] does the work, [`Hosted`] gives it threads and listeners of its own, and [`Reader`]
//! reads back what it wrote.

mod body;
mod bucket;
mod clock;
mod fleet;
mod gateway;
mod hosted;
mod log;
mod mqtt;
mod names;
mod queues;
mod reader;
mod rest;
mod settings;
mod state;
mod writer;

use std::time::Duration;

pub use bucket::Object;
pub use clock::{Clock, Time};
pub use fleet::{Health, Suspicion};
pub use gateway::{Envelope, Gateway};
pub use hosted::{Addresses, Hosted};
pub use log::Message;
pub use names::{DeviceId, Stream, Topic};
pub use reader::{Reader, Stored};
pub use settings::{Class, Flaw, Format, Kafka, Limits, Route, S3, Secret, Settings};
pub use state::Rest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Server {
    Log,
    Bucket,
}

/// Why a message is not acknowledged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error("the stream `{0}` has no route")]
    Unrouted(Stream),
    #[error("the body has more than {0} bytes")]
    TooLarge(u64),
    #[error("the body did not arrive whole")]
    Unfinished,
    #[error("this device sends too fast")]
    TooFast(Duration),
    #[error("the gateway is busy with other data")]
    Shed(Duration),
    #[error("the {0} is away")]
    Away(Server),
    #[error("the gateway has no room for the body")]
    NoRoom,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Settings(String),
    #[error("Kafka failed: {0}")]
    Log(#[from] Box<rskafka::client::error::Error>),
    #[error("S3 failed: {0}")]
    Bucket(String),
    #[error("a record is not a `Message`: {0}")]
    Record(#[from] prost::DecodeError),
    #[error("the gateway, or a server behind it, hangs")]
    Hung,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<rskafka::client::error::Error> for Error {
    fn from(error: rskafka::client::error::Error) -> Self {
        Self::Log(error.into())
    }
}

impl Refusal {
    /// In whole seconds. None if the same message would only be refused again.
    pub fn retry_after(&self) -> Option<u64> {
        match self {
            Self::TooFast(wait) | Self::Shed(wait) => Some(wait.as_secs_f64().ceil().max(1.0) as _),
            Self::Away(_) | Self::NoRoom => Some(5),
            Self::Unfinished => Some(1),
            Self::Invalid(_) | Self::Unrouted(_) | Self::TooLarge(_) => None,
        }
    }
}
