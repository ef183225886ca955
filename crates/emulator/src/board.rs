use std::fmt;
use std::str::FromStr;

use grabli_link::Error;

const KIB: u32 = 1024;
const MIB: u32 = 1024 * KIB;

/// A QEMU machine with a Cortex-M3 and Ethernet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Board {
    #[default]
    Mps2An385,
    Lm3s6965evb,
}

impl Board {
    pub const ALL: [Self; 2] = [Self::Mps2An385, Self::Lm3s6965evb];

    /// As QEMU's `-machine` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mps2An385 => "mps2-an385",
            Self::Lm3s6965evb => "lm3s6965evb",
        }
    }

    pub(crate) fn flash(self) -> Span {
        match self {
            Self::Mps2An385 => Span { start: 0, length: 4 * MIB },
            Self::Lm3s6965evb => Span { start: 0, length: 256 * KIB },
        }
    }

    /// All that can be written, the usual place for variables first.
    pub(crate) fn ram(self) -> &'static [Span] {
        match self {
            // Its "flash" is RAM too. That and the first bank each appear twice in a row.
            Self::Mps2An385 => &[
                Span { start: 0x2000_0000, length: 4 * MIB },
                Span { start: 0x2000_0000, length: 8 * MIB },
                Span { start: 0x2100_0000, length: 16 * MIB },
                Span { start: 0x0100_0000, length: 64 * KIB },
                Span { start: 0, length: 8 * MIB },
            ],
            Self::Lm3s6965evb => &[Span { start: 0x2000_0000, length: 64 * KIB }],
        }
    }

    pub(crate) fn ram_around(self, span: Span) -> Option<Span> {
        self.ram().iter().copied().find(|ram| ram.covers(span))
    }

    pub(crate) fn has(self, span: Span) -> bool {
        self.flash().covers(span) || self.ram_around(span).is_some()
    }

    pub(crate) fn memory_map(self) -> String {
        let (flash, ram) = (self.flash(), self.ram()[0]);
        format!(
            "{self} has {} KiB of flash at {:#010x} and {} KiB of RAM at {:#010x}",
            flash.length / KIB,
            flash.start,
            ram.length / KIB,
            ram.start
        )
    }
}

impl fmt::Display for Board {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Board {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.into_iter().find(|board| board.name() == name).ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(" and ");
            Error::BadInput(format!("there is no board {name:?}; the boards are {known}"))
        })
    }
}

/// A range of addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) length: u32,
}

impl Span {
    pub(crate) fn byte(start: u32) -> Self {
        Self { start, length: 1 }
    }

    pub(crate) fn end(self) -> u64 {
        u64::from(self.start) + u64::from(self.length)
    }

    pub(crate) fn covers(self, inner: Self) -> bool {
        self.start <= inner.start && inner.end() <= self.end()
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        u64::from(self.start.max(other.start)) < self.end().min(other.end())
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#010x}", self.start)?;
        if self.length > 1 { write!(f, " to {:#010x}", self.end() - 1) } else { Ok(()) }
    }
}
