//! The packets that the device sends. Section numbers are those of MQTT 3.1.1.

use crate::sensor::Reading;
use crate::wire::{self, Sink};
use crate::{Config, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Packet {
    Connect,
    Subscribe {
        id: u16,
    },
    /// At QoS 1 if it has an id.
    Publish {
        reading: Reading,
        id: Option<u16>,
    },
    Puback {
        id: u16,
    },
    Pingreq,
}

impl Packet {
    pub(super) fn write(self, out: &mut Sink<'_>, config: &Config<'_>) {
        out.put(&[match self {
            Self::Connect => 0x10,
            // Never DUP: each connection is a new session, in which the packet is new.
            Self::Publish { id, .. } => 0x30 | (u8::from(id.is_some()) << 1),
            Self::Puback { .. } => 0x40,
            Self::Subscribe { .. } => 0x82,
            Self::Pingreq => 0xc0,
        }]);
        // 2.2.3: seven bits at a time, the lowest first.
        let mut length = wire::length(|out| self.write_rest(out, config));
        while length >= 0x80 {
            out.put(&[length as u8 | 0x80]);
            length >>= 7;
        }
        out.put(&[length as u8]);
        self.write_rest(out, config);
    }

    fn write_rest(self, out: &mut Sink<'_>, config: &Config<'_>) {
        const LEVEL: u8 = 4;
        const CLEAN_SESSION: u8 = 0x02;
        const QOS_1: u8 = 1;
        match self {
            Self::Connect => {
                string(out, &["MQTT"]);
                out.put(&[LEVEL, CLEAN_SESSION]);
                out.put(&config.options.mqtt_keep_alive.to_be_bytes());
                string(out, &[config.id]);
            }
            Self::Subscribe { id } => {
                out.put(&id.to_be_bytes());
                string(out, &["devices/", config.id, "/commands"]);
                out.put(&[QOS_1]);
            }
            Self::Publish { reading, id } => {
                string(out, &["devices/", config.id, "/readings"]);
                if let Some(id) = id {
                    out.put(&id.to_be_bytes());
                }
                json::reading(out, config, reading);
            }
            Self::Puback { id } => out.put(&id.to_be_bytes()),
            Self::Pingreq => {}
        }
    }
}

fn string(out: &mut Sink<'_>, parts: &[&str]) {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    out.put(&(length as u16).to_be_bytes());
    parts.iter().for_each(|part| out.put(part.as_bytes()));
}
