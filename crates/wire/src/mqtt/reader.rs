use std::collections::HashMap;

use super::{Ack, Connect, Packet, PacketId, Publish, Qos, Version};
use crate::{Framed, MESSAGE_LIMIT};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Broken {
    #[error("it is not MQTT ({0})")]
    Syntax(&'static str),
    #[error("a packet passes {} MiB", MESSAGE_LIMIT >> 20)]
    Endless,
}

const SHORT: Broken = Broken::Syntax("a packet ends before its fields do");

/// Finds the packets of one direction of a connection.
#[derive(Debug, Default)]
pub struct Reader {
    /// Set by a CONNECT. The broker's direction has none, and must be told.
    pub version: Version,
    buffer: Vec<u8>,
    consumed: usize,
    aliases: HashMap<u16, String>,
}

struct Cursor<'a>(&'a [u8]);

/// The MQTT 5 properties that change what a packet means to an observer.
#[derive(Default)]
struct Properties {
    topic_alias: Option<u16>,
    session_outlives_connection: bool,
}

impl Reader {
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        self.buffer.extend_from_slice(bytes);
    }

    /// The bytes of a packet that is not whole yet.
    pub fn unfinished(&self) -> &[u8] {
        &self.buffer[self.consumed..]
    }

    pub fn next_packet(&mut self) -> Result<Option<Framed<Packet>>, Broken> {
        let waiting = self.unfinished();
        let Some((&first, rest)) = waiting.split_first() else { return Ok(None) };
        let mut cursor = Cursor(rest);
        let length = match cursor.variable() {
            Err(SHORT) => return Ok(None),
            length => length?,
        };
        if length > MESSAGE_LIMIT {
            return Err(Broken::Endless);
        }
        let header = waiting.len() - cursor.0.len();
        let Some(raw) = waiting.get(..header + length).map(<[u8]>::to_vec) else { return Ok(None) };
        let message = self.decode(first, Cursor(&raw[header..]))?;
        self.consumed += raw.len();
        Ok(Some(Framed { message, raw }))
    }

    fn decode(&mut self, first: u8, mut body: Cursor<'_>) -> Result<Packet, Broken> {
        Ok(match first >> 4 {
            1 => Packet::Connect(Box::new(self.connect(body)?)),
            2 => Packet::ConnAck { session_present: body.byte()? & 1 == 1, code: body.byte()? },
            3 => Packet::Publish(self.publish(first, body)?),
            4 => Packet::PubAck(body.ack()?),
            5 => Packet::PubRec(body.ack()?),
            6 => Packet::PubRel(body.ack()?),
            7 => Packet::PubComp(body.ack()?),
            8 => {
                let id = body.id()?;
                body.properties(self.version)?;
                let mut filters = Vec::new();
                while !body.0.is_empty() {
                    filters.push((body.string()?, qos(body.byte()?)?));
                }
                Packet::Subscribe { id, filters }
            }
            9 => {
                let id = body.id()?;
                body.properties(self.version)?;
                Packet::SubAck(Ack { id, code: body.0.iter().copied().max().ok_or(SHORT)? })
            }
            10 => Packet::Unsubscribe(body.id()?),
            11 => Packet::UnsubAck(body.id()?),
            12 => Packet::PingReq,
            13 => Packet::PingResp,
            14 => Packet::Disconnect { code: body.byte().unwrap_or(0) },
            15 => Packet::Auth,
            _ => return Err(Broken::Syntax("packet type 0 is reserved")),
        })
    }

    fn connect(&mut self, mut body: Cursor<'_>) -> Result<Connect, Broken> {
        if !matches!(body.binary()?, b"MQTT" | b"MQIsdp") {
            return Err(Broken::Syntax("CONNECT names another protocol"));
        }
        let version = if body.byte()? == 5 { Version::V5 } else { Version::V3 };
        self.version = version;
        let flags = body.byte()?;
        let keep_alive_seconds = body.word()?;
        let outlives = body.properties(version)?.session_outlives_connection;
        let client_id = body.string()?;
        let mut will_topic = None;
        if flags & 0x04 != 0 {
            body.properties(version)?;
            will_topic = Some(body.string()?);
            body.binary()?;
        }
        Ok(Connect {
            version,
            client_id,
            keep_alive_seconds,
            persistent: flags & 0x02 == 0 && (version == Version::V3 || outlives),
            will_topic,
            username: (flags & 0x80 != 0).then(|| body.string()).transpose()?,
            password: (flags & 0x40 != 0).then(|| body.binary().map(Vec::from)).transpose()?,
        })
    }

    fn publish(&mut self, first: u8, mut body: Cursor<'_>) -> Result<Publish, Broken> {
        let qos = qos(first >> 1)?;
        let mut topic = body.string()?;
        let id = (qos != Qos::AtMostOnce).then(|| body.id()).transpose()?;
        match body.properties(self.version)?.topic_alias {
            Some(alias) if topic.is_empty() => {
                topic = self.aliases.get(&alias).cloned().unwrap_or_default();
            }
            Some(alias) => drop(self.aliases.insert(alias, topic.clone())),
            None => {}
        }
        Ok(Publish {
            topic,
            payload: body.0.into(),
            qos,
            id,
            dup: first & 8 != 0,
            retain: first & 1 != 0,
        })
    }
}

fn qos(bits: u8) -> Result<Qos, Broken> {
    let levels = [Qos::AtMostOnce, Qos::AtLeastOnce, Qos::ExactlyOnce];
    levels.get(usize::from(bits & 3)).copied().ok_or(Broken::Syntax("there is no QoS 3"))
}

impl<'a> Cursor<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8], Broken> {
        self.0.split_off(..length).ok_or(SHORT)
    }

    fn byte(&mut self) -> Result<u8, Broken> {
        Ok(self.take(1)?[0])
    }

    fn word(&mut self) -> Result<u16, Broken> {
        Ok(u16::from_be_bytes([self.byte()?, self.byte()?]))
    }

    fn id(&mut self) -> Result<PacketId, Broken> {
        self.word().map(PacketId)
    }

    fn ack(&mut self) -> Result<Ack, Broken> {
        Ok(Ack { id: self.id()?, code: self.byte().unwrap_or(0) })
    }

    fn variable(&mut self) -> Result<usize, Broken> {
        let mut value = 0;
        for shift in [0, 7, 14, 21] {
            let byte = self.byte()?;
            value |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Broken::Syntax("a length takes more than four bytes"))
    }

    fn binary(&mut self) -> Result<&'a [u8], Broken> {
        let length = self.word()?;
        self.take(length.into())
    }

    fn string(&mut self) -> Result<String, Broken> {
        let text = str::from_utf8(self.binary()?);
        text.map(Into::into).map_err(|_| Broken::Syntax("a string is not UTF-8"))
    }

    /// MQTT 5 §2.2.2.2.
    fn properties(&mut self, version: Version) -> Result<Properties, Broken> {
        let length = if version == Version::V5 { self.variable()? } else { 0 };
        let mut list = Self(self.take(length)?);
        let mut found = Properties::default();
        while let Ok(identifier) = list.byte() {
            match identifier {
                0x23 => found.topic_alias = Some(list.word()?),
                0x11 => found.session_outlives_connection = list.take(4)? != [0; 4],
                0x01 | 0x17 | 0x19 | 0x24 | 0x25 | 0x28..=0x2a => _ = list.byte()?,
                0x13 | 0x21 | 0x22 => _ = list.word()?,
                0x02 | 0x18 | 0x27 => _ = list.take(4)?,
                0x0b => _ = list.variable()?,
                0x03 | 0x08 | 0x09 | 0x12 | 0x15 | 0x16 | 0x1a | 0x1c | 0x1f => {
                    _ = list.binary()?
                }
                0x26 => _ = (list.binary()?, list.binary()?),
                _ => return Err(Broken::Syntax("a property is unknown")),
            }
        }
        Ok(found)
    }
}
