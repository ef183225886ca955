//! The packets that the device sends. Section numbers are those of MQTT 3.1.1, unless they say 5.

use crate::sensor::Reading;
use crate::wire::{self, Sink};
use crate::{Command, Config, Defect, MqttVersion, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Packet {
    Connect,
    Subscribe {
        id: u16,
    },
    Publish {
        reading: Reading,
        /// `None` at QoS 0.
        id: Option<u16>,
        /// The session has seen this packet before.
        is_repeat: bool,
    },
    /// A PUBLISH at QoS 0 that says that the command is done.
    Ok(Command),
    Pubrel {
        id: u16,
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
            Self::Publish { is_repeat, .. } => {
                0x30 | (u8::from(is_repeat) << 3) | ((config.qos() as u8) << 1)
            }
            Self::Ok(_) => 0x30,
            Self::Pubrel { .. } => 0x62,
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
        const QOS_1: u8 = 1;
        match self {
            Self::Connect => connect(out, config),
            Self::Subscribe { id } => {
                out.put(&id.to_be_bytes());
                properties(out, config, &[]);
                string(out, &["devices/", config.id, "/commands"]);
                out.put(&[QOS_1]);
            }
            Self::Publish { reading, id, .. } => {
                string(out, &["devices/", config.id, "/readings"]);
                if let Some(id) = id {
                    out.put(&id.to_be_bytes());
                }
                properties(out, config, &[]);
                json::reading(out, config, reading);
            }
            Self::Ok(command) => {
                string(out, &["devices/", config.id, "/ok"]);
                properties(out, config, &[]);
                out.put(command.id().as_bytes());
            }
            Self::Puback { id } | Self::Pubrel { id } => out.put(&id.to_be_bytes()),
            Self::Pingreq => {}
        }
    }
}

fn connect(out: &mut Sink<'_>, config: &Config<'_>) {
    const CLEAN_SESSION: u8 = 0x02;
    const WILL_AT_QOS_1: u8 = 0x0c;
    // 5, 3.1.2.11.2: a session ends with its connection, unless it asks for more.
    const EXPIRES_IN_A_WEEK: &[u8] = &[0x11, 0x00, 0x09, 0x3a, 0x80];

    let options = &config.options;
    let (session, expiry) =
        if options.persistent_session { (0, EXPIRES_IN_A_WEEK) } else { (CLEAN_SESSION, &[][..]) };
    string(out, &["MQTT"]);
    out.put(&[options.mqtt_version as u8, session | if options.will { WILL_AT_QOS_1 } else { 0 }]);
    out.put(&options.mqtt_keep_alive.to_be_bytes());
    properties(out, config, expiry);
    string(out, &[if config.has(Defect::MqttFixedClientId) { "sensor" } else { config.id }]);
    if options.will {
        properties(out, config, &[]);
        string(out, &["devices/", config.id, "/status"]);
        string(out, &[r#"{"online":false}"#]);
    }
}

/// Up to 127 bytes of them. MQTT 3.1.1 has none.
fn properties(out: &mut Sink<'_>, config: &Config<'_>, bytes: &[u8]) {
    if config.options.mqtt_version == MqttVersion::V5 {
        out.put(&[bytes.len() as u8]);
        out.put(bytes);
    }
}

fn string(out: &mut Sink<'_>, parts: &[&str]) {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    out.put(&(length as u16).to_be_bytes());
    parts.iter().for_each(|part| out.put(part.as_bytes()));
}
