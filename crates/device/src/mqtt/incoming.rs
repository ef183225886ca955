//! The packets that the broker sends. Section numbers are those of MQTT 5.

use crate::{Command, MqttVersion};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Incoming {
    Connack {
        code: u8,
        has_session: bool,
        /// In seconds, if the broker overrules the device's.
        keep_alive: Option<u16>,
    },
    /// One that holds no command is still acknowledged, or it would come back for ever.
    Publish {
        id: Option<u16>,
        command: Option<Command>,
    },
    Ack(Ack),
    Suback {
        id: u16,
        granted: bool,
    },
    Pingresp,
    Disconnect {
        code: u8,
    },
}

/// A step in the delivery of a reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ack {
    pub(super) kind: AckKind,
    pub(super) id: u16,
    pub(super) code: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AckKind {
    Puback,
    Pubrec,
    Pubcomp,
}

/// 2.4: reason codes from here on are failures.
pub(super) const FIRST_ERROR: u8 = 0x80;

impl Incoming {
    /// `bytes` follow the fixed header, and are only the start of a packet that is not whole.
    pub(super) fn parse(
        first_byte: u8,
        bytes: &[u8],
        is_whole: bool,
        version: MqttVersion,
    ) -> Option<Self> {
        let mut rest = Reader(bytes);
        let ack = |kind| {
            let mut rest = Reader(bytes);
            // 3.4.2.1: no code means success.
            Some(Self::Ack(Ack { kind, id: rest.word()?, code: rest.byte().unwrap_or(0) }))
        };
        Some(match first_byte {
            0x20 => Self::Connack {
                has_session: rest.byte()? & 1 == 1,
                code: rest.byte()?,
                keep_alive: rest.properties(version).and_then(server_keep_alive),
            },
            0x40 => ack(AckKind::Puback)?,
            0x50 => ack(AckKind::Pubrec)?,
            0x70 => ack(AckKind::Pubcomp)?,
            0x90 => {
                let id = rest.word()?;
                rest.properties(version)?;
                Self::Suback { id, granted: rest.byte()? < FIRST_ERROR }
            }
            0xd0 if bytes.is_empty() => Self::Pingresp,
            0xe0 => Self::Disconnect { code: rest.byte().unwrap_or(0) },
            // DUP and RETAIN change nothing here. 3.8.4: QoS 2 cannot come to a QoS 1 subscriber.
            _ if first_byte & 0xf4 == 0x30 => {
                rest.string()?;
                let id = if first_byte & 0x02 == 0 { None } else { Some(rest.word()?) };
                let payload = rest.properties(version).filter(|_| is_whole).map(|_| rest.0);
                Self::Publish { id, command: payload.and_then(Command::parse) }
            }
            _ => return None,
        })
    }
}

/// Looks through CONNACK's properties, whose sizes are given by their ids alone (3.2.2.3).
fn server_keep_alive(mut properties: Reader<'_>) -> Option<u16> {
    loop {
        match properties.byte()? {
            0x13 => return properties.word(),
            0x24 | 0x25 | 0x28..=0x2a => properties.take(1),
            0x21 | 0x22 => properties.take(2),
            0x11 | 0x27 => properties.take(4),
            0x26 => properties.string().and(properties.string()),
            _ => properties.string(),
        }?;
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn word(&mut self) -> Option<u16> {
        Some(u16::from_be_bytes([self.byte()?, self.byte()?]))
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let length = self.word()?;
        self.take(length.into())
    }

    /// 2.2.2.1. A length of more than two bytes would not fit the decoder anyway.
    fn properties(&mut self, version: MqttVersion) -> Option<Self> {
        let low = usize::from(if version == MqttVersion::V5 { self.byte()? } else { 0 });
        let high = usize::from(if low < 0x80 { 0 } else { self.byte()? });
        self.take((high << 7) | (low & 0x7f)).map(Self)
    }
}
