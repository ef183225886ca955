//! Sits on every device connection: ends TLS, applies faults, forwards the original bytes to the
//! real servers, and records.
//!
//! An exchange with a server is one blocking call, in which no device time passes. The protocol
//! says when it is over: HTTP by a whole reply, MQTT by the answer to a ping sent right behind.
//! A request that the hub holds is set aside, until the hub says that it has answered. Only a
//! fleet's requests overlap.

mod asked;
mod balancer;
mod capacity;
mod crowd;
mod http;
mod hub;
mod line;
mod mqtt;
mod outbox;
mod rules;
mod servers;
mod sinks;
mod tap;
mod tls;
mod world;

pub use hub::{Call, allow_many_connections};
pub use rules::Limits;
pub use servers::Servers;
pub use sinks::Sinks;
pub use tap::Tap;
pub use tls::{Authority, Pem};

/// The testbed broke. It says nothing about the device.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Lab(#[from] grabli_lab::Error),
    #[error(transparent)]
    Cloud(#[from] grabli_cloud::Error),
    #[error("lost touch with a server: {0}")]
    Server(#[from] std::io::Error),
    #[error("cannot make a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(String),
}
