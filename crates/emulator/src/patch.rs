//! Gives a unit its own id, name or key, as a factory would.

use grabli_link::Error;

use crate::board::{Board, Span};
use crate::firmware::Piece;
use crate::image::{Image, Section, Symbol};

/// A value for a place in memory. The rest of the place is filled with zeros, and the image itself
/// stays as it was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patch {
    pub place: Place,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Symbol(String),
    Address { address: u32, size: u32 },
}

impl Place {
    /// How many bytes fit.
    pub fn size(&self, image: &Image) -> Result<u32, Error> {
        Ok(self.span(image)?.length)
    }

    pub(crate) fn span(&self, image: &Image) -> Result<Span, Error> {
        let Symbol { address, size } = match *self {
            Self::Symbol(ref name) => image.symbol(name)?,
            Self::Address { address, size } => Symbol { address, size },
        };
        Ok(Span { start: address, length: size })
    }
}

impl Patch {
    pub(crate) fn resolve(&self, image: &Image, board: Board) -> Result<Piece<'static>, Error> {
        let span = self.place.span(image)?;
        let refuse = |why: String| {
            let place = match &self.place {
                Place::Symbol(name) => format!("{name:?}"),
                Place::Address { .. } => span.to_string(),
            };
            Err(image.error(format_args!("cannot be patched at {place}: {why}")))
        };
        if self.bytes.len() > span.length as usize {
            let (given, room) = (self.bytes.len(), span.length);
            return refuse(format!("the value has {given} bytes, and there is room for {room}"));
        }
        if !board.has(span) {
            return refuse(board.memory_map());
        }
        let initialised = image.segments().iter().find(|segment| segment.used.covers(span));
        let overwritten =
            |section: &&Section| section.span.overlaps(span) && is_set_at_start(section);
        let address = match (initialised, image.sections().iter().find(overwritten)) {
            (Some(segment), _) => segment.stored.start + (span.start - segment.used.start),
            (None, None) => span.start,
            (None, Some(section)) => {
                return refuse(format!(
                    "it is in {}, which the start-up code would wipe. Give the variable an initial \
                     value that is not zero, or put it in .noinit",
                    section.name
                ));
            }
        };
        let mut bytes = self.bytes.clone();
        bytes.resize(span.length as usize, 0);
        Ok(Piece { address, bytes: bytes.into() })
    }
}

/// ELF does not say which sections the start-up code writes, but their names are customary.
fn is_set_at_start(section: &Section) -> bool {
    section.is_writable && ["bss", "data"].iter().any(|part| section.name.contains(part))
}
