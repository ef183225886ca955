//! Reads the broker's packets, of any size, a byte at a time, in constant memory.

use heapless::Vec;

use super::incoming::Incoming;
use crate::{Config, Defect, Failure};

/// Holds the longest topic that the device subscribes to, a packet id and a short command.
const BUFFER: usize = 256;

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
    pub(super) fn feed(
        &mut self,
        byte: u8,
        config: &Config<'_>,
    ) -> Result<Option<Incoming>, Failure> {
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
                if self.start.push(byte).is_err() && config.has(Defect::MqttChokesOnBig) {
                    return Err(Failure::Overrun);
                }
                Part::Rest { left: left - 1 }
            }
        };
        let Part::Rest { left: 0 } = self.part else { return Ok(None) };
        self.part = Part::FirstByte;
        let is_whole = self.length <= BUFFER as u32;
        Incoming::parse(self.first_byte, &self.start, is_whole, config.options.mqtt_version)
            .map(Some)
            .ok_or(Failure::Malformed)
    }
}
