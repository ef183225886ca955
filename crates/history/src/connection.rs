use std::net::SocketAddr;

use grabli_link::{DeviceTime, Direction};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{BootNo, FaultNo};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionNo(pub u32);

#[derive(Clone, Debug)]
pub struct Connection {
    pub boot: BootNo,
    pub opened: DeviceTime,
    pub dialled: SocketAddr,
    pub tls: Option<Box<Tls>>,
    /// A fault that took the connection as a whole.
    pub bitten_by: Option<FaultNo>,
    pub ended: Option<(DeviceTime, Ending)>,
}

/// Who ended a connection first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Ending {
    #[strum(to_string = "closed by the device")]
    Device,
    #[strum(to_string = "closed by the server")]
    Server,
    #[strum(to_string = "ended by the fault")]
    Fault,
    #[strum(to_string = "dropped by the broker: silent for 1.5 × keep-alive")]
    KeepAlive,
    #[strum(to_string = "ended by the power cut")]
    PowerCut,
}

#[derive(Clone, Debug)]
pub struct Tls {
    pub certificate: Certificate,
    pub server_name: Option<String>,
    pub handshake: Handshake,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Handshake {
    Unfinished,
    /// With its diagnosis.
    Failed(String),
    Done {
        version: &'static str,
        client_certificate: bool,
    },
}

/// What the server presents.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
pub enum Certificate {
    #[default]
    #[strum(to_string = "a good certificate")]
    Good,
    #[strum(to_string = "a good certificate at the end of a long chain")]
    LongChain,
    #[strum(to_string = "a certificate from an unknown CA")]
    Untrusted,
    #[strum(to_string = "a certificate for another name")]
    WrongName,
    #[strum(to_string = "an expired certificate")]
    Expired,
}

impl Certificate {
    pub fn is_valid(self) -> bool {
        matches!(self, Self::Good | Self::LongChain)
    }
}

/// Bytes as they passed, before TLS was taken off.
#[derive(Clone, Debug)]
pub struct Segment {
    pub at: DeviceTime,
    pub direction: Direction,
    /// None for a whole Ethernet frame. A run has frames or stream bytes, never both.
    pub connection: Option<ConnectionNo>,
    pub bytes: Vec<u8>,
}
