//! An image on a board: whether it fits, and what memory holds at power-on.

use std::borrow::Cow;

use grabli_link::Error;

use crate::board::{Board, Span};
use crate::image::{Image, OTHER_WAYS, Vectors};
use crate::patch::{Patch, Place};

/// Linker scripts may put sections on registers. They are not memory that the board must have.
const PERIPHERALS: u32 = 0x4000_0000;
const STM32_FLASH: Span = Span { start: 0x0800_0000, length: 0x0100_0000 };

#[derive(Clone, Debug)]
pub struct Firmware {
    pub image: Image,
    pub board: Board,
    /// Applied in order.
    pub patches: Vec<Patch>,
    /// What [`Device::retained_memory`](grabli_link::Device::retained_memory) reads. Patch the next
    /// boot with it, and it has survived a power cut.
    pub retained: Option<Place>,
    /// Added to QEMU's command line.
    pub qemu_args: Vec<String>,
    /// Whether `BKPT 0xAB` prints, tells the time and exits. Otherwise it faults, as it does on a
    /// board with no debugger.
    pub semihosting: bool,
}

/// Bytes to put at an address.
pub(crate) struct Piece<'a> {
    pub(crate) address: u32,
    pub(crate) bytes: Cow<'a, [u8]>,
}

pub(crate) struct Memory<'a> {
    /// Later pieces overwrite earlier ones.
    pub(crate) pieces: Vec<Piece<'a>>,
    pub(crate) stack_top: u32,
    /// The bank that holds the stack.
    pub(crate) ram: Span,
    pub(crate) retained: Option<Span>,
}

impl Piece<'_> {
    pub(crate) fn span(&self) -> Span {
        Span { start: self.address, length: self.bytes.len() as u32 }
    }
}

impl Memory<'_> {
    /// What the image's own loader puts in RAM, as it must again after each reset.
    pub(crate) fn reloaded(&self, image: &Image, board: Board) -> Vec<Piece<'static>> {
        let in_ram =
            image.segments().iter().filter(|segment| !board.flash().covers(segment.stored));
        let is_reloaded =
            |piece: &&Piece<'_>| in_ram.clone().any(|it| it.stored.covers(piece.span()));
        (self.pieces.iter().filter(is_reloaded))
            .map(|piece| Piece { address: piece.address, bytes: piece.bytes.to_vec().into() })
            .collect()
    }
}

impl Firmware {
    /// With semihosting, and no patches or arguments.
    pub fn new(image: Image, board: Board) -> Self {
        let (patches, retained, qemu_args) = Default::default();
        Self { image, board, patches, retained, qemu_args, semihosting: true }
    }

    /// Finds, with no container, each [`Error::BadInput`] that booting would find in the image or
    /// the patches.
    pub fn check(&self) -> Result<(), Error> {
        self.memory().map(drop)
    }

    pub(crate) fn memory(&self) -> Result<Memory<'_>, Error> {
        let Self { image, board, .. } = self;
        let stored = image.segments().iter().map(|segment| segment.stored);
        let sections = image.sections().iter().map(|section| section.span);
        let mut wanted = stored.chain(sections.filter(|span| span.start < PERIPHERALS));
        if let Some(missing) = wanted.find(|span| !board.has(*span)) {
            return Err(self.lacks("is linked for memory", missing));
        }
        let Vectors { stack, reset } = self.vectors()?;
        let handler = Span::byte(reset - 1);
        if !board.has(handler) {
            return Err(self.lacks("is linked to start", handler));
        }
        if !image.segments().iter().any(|segment| segment.stored.covers(handler)) {
            return Err(image.error(format_args!(
                "has its reset handler at {handler}, outside itself. A raw binary is loaded at \
                 address 0, and must be linked for that"
            )));
        }
        let first_word = Span { start: stack - 4, length: 4 };
        let ram = board.ram_around(first_word);
        let ram = ram.ok_or_else(|| self.lacks("has its stack in RAM", first_word))?;

        let segments = image.segments().iter().map(|segment| {
            let bytes = image.bytes()[segment.in_file.clone()].into();
            Ok(Piece { address: segment.stored.start, bytes })
        });
        let patches = self.patches.iter().map(|patch| patch.resolve(image, *board));
        let pieces = segments.chain(patches).collect::<Result<_, _>>()?;
        let retained = self.retained.as_ref().map(|place| self.retainable(place)).transpose()?;
        Ok(Memory { pieces, stack_top: stack, ram, retained })
    }

    /// Only what can be patched can be given back after a power cut.
    fn retainable(&self, place: &Place) -> Result<Span, Error> {
        Patch { place: place.clone(), bytes: Vec::new() }.resolve(&self.image, self.board)?;
        place.span(&self.image)
    }

    fn vectors(&self) -> Result<Vectors, Error> {
        let vectors = self.image.vectors().ok_or_else(|| {
            self.image.error(
                "has no vector table at address 0, where the CPU starts. If it is linked to follow \
                 a boot loader, link it for address 0",
            )
        })?;
        vectors.check().map_err(|problem| self.image.error(problem))?;
        Ok(vectors)
    }

    fn lacks(&self, predicate: &str, span: Span) -> Error {
        let mut message = format!("{predicate} at {span}, but {}", self.board.memory_map());
        if STM32_FLASH.overlaps(span) {
            message += ". An STM32 has its flash there, and such images do not boot here, since \
                        its peripherals are missing too. ";
            message += OTHER_WAYS;
        } else if let Some(other) = Board::ALL.into_iter().find(|other| other.has(span)) {
            message += &format!(". Is it meant for {other}?");
        }
        self.image.error(message)
    }
}
