//! Reads the broker's packets, of any size, a byte at a time, in constant memory.

use heapless::Vec;

use crate::Failure;

/// Holds the longest topic that the device subscribes to, a packet id and a short command.
const BUFFER: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Incoming {
    Connack {
        code: u8,
    },
    /// One that was skipped is still acknowledged, or it would come back for ever.
    Publish {
        id: Option<u16>,
        skipped: bool,
    },
    Puback {
        id: u16,
    },
    Suback {
        id: u16,
        granted: bool,
    },
    Pingresp,
}

#[derive(Default)]
pub(super) struct Decoder {
    part: Part,
    first_byte: u8,
    length: u32,
    start: Vec<u8, BUFFER>,
}

#[derive(Clone, Copy, Default)]
enum Part {
    #[default]
    FirstByte,
    Length {
        shift: u8,
    },
    Rest {
        left: u32,
    },
}

impl Decoder {
    pub(super) fn feed(&mut self, byte: u8) -> Result<Option<Incoming>, Failure> {
        self.part = match self.part {
            Part::FirstByte => {
                (self.first_byte, self.length) = (byte, 0);
                self.start.clear();
                Part::Length { shift: 0 }
            }
            Part::Length { shift } => {
                self.length |= u32::from(byte & 0x7f) << shift;
                match (byte & 0x80, shift) {
                    (0, _) => Part::Rest { left: self.length },
                    // 2.2.3: a length has at most four bytes.
                    (_, 21) => return Err(Failure::Malformed),
                    _ => Part::Length { shift: shift + 7 },
                }
            }
            Part::Rest { left } => {
                self.start.push(byte).ok();
                Part::Rest { left: left - 1 }
            }
        };
        let Part::Rest { left: 0 } = self.part else { return Ok(None) };
        self.part = Part::FirstByte;
        self.packet().map(Some).ok_or(Failure::Malformed)
    }

    fn packet(&self) -> Option<Incoming> {
        let word = |at: usize| Some(u16::from_be_bytes(*self.start.get(at..)?.first_chunk()?));
        let skipped = self.length > BUFFER as u32;
        Some(match (self.first_byte, &self.start[..]) {
            (0x20, &[_, code]) => Incoming::Connack { code },
            (0x40, [_, _]) => Incoming::Puback { id: word(0)? },
            (0x90, &[_, _, code]) => Incoming::Suback { id: word(0)?, granted: code != 0x80 },
            (0xd0, []) => Incoming::Pingresp,
            // DUP and RETAIN change nothing here. 3.8.4: QoS 2 cannot come to a QoS 1 subscriber.
            (first, _) if first & 0xf6 == 0x30 => Incoming::Publish { id: None, skipped },
            (first, _) if first & 0xf6 == 0x32 => {
                Incoming::Publish { id: Some(word(2 + usize::from(word(0)?))?), skipped }
            }
            _ => return None,
        })
    }
}
