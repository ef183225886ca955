//! MQTT 3.1, 3.1.1 and 5. What is illegal but readable is decoded, so that it can be judged.

pub mod encode;
mod reader;

use std::time::Duration;

pub use reader::{Broken, Reader};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Version {
    /// 3.1 and 3.1.1.
    #[default]
    V3,
    V5,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Qos {
    #[default]
    AtMostOnce = 0,
    AtLeastOnce = 1,
    ExactlyOnce = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PacketId(pub u16);

#[derive(Clone, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Packet {
    Connect(Box<Connect>),
    ConnAck { session_present: bool, code: u8 },
    Publish(Publish),
    PubAck(Ack),
    PubRec(Ack),
    PubRel(Ack),
    PubComp(Ack),
    Subscribe { id: PacketId, filters: Vec<(String, Qos)> },
    SubAck(Ack),
    Unsubscribe(PacketId),
    UnsubAck(PacketId),
    PingReq,
    PingResp,
    Disconnect { code: u8 },
    Auth,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Connect {
    pub version: Version,
    pub client_id: String,
    pub keep_alive_seconds: u16,
    /// Whether the broker is to keep the session after this connection, and resume an earlier one.
    pub persistent: bool,
    pub will_topic: Option<String>,
    pub username: Option<String>,
    pub password: Option<Vec<u8>>,
}

impl Connect {
    /// The silence after which a server ends the connection, by MQTT 3.1.1 §3.1.2.10.
    pub fn patience(&self) -> Option<Duration> {
        let keep_alive = Duration::from_secs(self.keep_alive_seconds.into());
        (!keep_alive.is_zero()).then(|| keep_alive * 3 / 2)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Publish {
    /// An alias is already resolved.
    pub topic: String,
    pub payload: Vec<u8>,
    pub qos: Qos,
    pub id: Option<PacketId>,
    pub dup: bool,
    pub retain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ack {
    pub id: PacketId,
    pub code: u8,
}

impl Packet {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// Whether this packet from the broker is the one that `ask` awaits.
    pub fn answers(&self, ask: &Self) -> bool {
        match (ask, self) {
            (Self::Connect(_), Self::ConnAck { .. }) | (Self::PingReq, Self::PingResp) => true,
            (Self::Publish(publish), Self::PubAck(ack) | Self::PubRec(ack)) => {
                publish.id == Some(ack.id)
            }
            (Self::PubRel(Ack { id, .. }), Self::PubComp(ack))
            | (Self::PubRec(Ack { id, .. }), Self::PubRel(ack))
            | (Self::Subscribe { id, .. }, Self::SubAck(ack)) => *id == ack.id,
            (Self::Unsubscribe(asked), Self::UnsubAck(id)) => asked == id,
            _ => false,
        }
    }

    /// The code of an answer that says no.
    pub fn refusal(&self) -> Option<u8> {
        match *self {
            Self::ConnAck { code, .. } => (code != 0).then_some(code),
            Self::PubAck(Ack { code, .. })
            | Self::PubRec(Ack { code, .. })
            | Self::SubAck(Ack { code, .. }) => (code >= 0x80).then_some(code),
            _ => None,
        }
    }
}

/// MQTT 3.1.1 §4.7.
pub fn filter_matches(filter: &str, topic: &str) -> bool {
    let mut levels = topic.split('/');
    for part in filter.split('/') {
        match (part, levels.next()) {
            ("#", _) => return true,
            (_, Some(level)) if part == "+" || part == level => {}
            _ => return false,
        }
    }
    levels.next().is_none()
}
