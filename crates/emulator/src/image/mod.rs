//! A firmware file, and what can be known of it with no board in mind.

mod elf;
mod raw;

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use grabli_link::Error;

use crate::board::Span;

/// Debugging information makes an ELF file far larger than its flash, but not this large.
const FILE_LIMIT: u64 = 256 * 1024 * 1024;
const SUGGESTIONS: usize = 3;

/// An ELF file or a raw binary for a Cortex-M. Clones share it.
#[derive(Clone)]
pub struct Image(Arc<Parsed>);

struct Parsed {
    name: String,
    bytes: Vec<u8>,
    layout: Layout,
}

#[derive(Default)]
struct Layout {
    segments: Vec<Segment>,
    /// Empty for a raw binary, like the symbols.
    sections: Vec<Section>,
    symbols: Vec<NamedSymbol>,
}

/// Bytes of the file that the board's memory holds at power-on.
pub(crate) struct Segment {
    pub(crate) stored: Span,
    /// Where the code expects them. Start-up code copies `.data` there.
    pub(crate) used: Span,
    pub(crate) in_file: Range<usize>,
}

/// A part of the address space that the linker gave out.
pub(crate) struct Section {
    pub(crate) name: String,
    pub(crate) span: Span,
    pub(crate) is_writable: bool,
}

struct NamedSymbol {
    name: String,
    span: Span,
    is_function: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub address: u32,
    pub size: u32,
}

impl Image {
    /// Fails with [`Error::BadInput`], which says what the file is, unless it can be such an image.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let name = path.as_ref().display().to_string();
        let mut bytes = Vec::new();
        let mut read = || {
            let metadata = path.as_ref().metadata()?;
            match metadata.len() {
                _ if !metadata.is_file() => Err(std::io::Error::other("it is not a file")),
                length if length > FILE_LIMIT => Err(std::io::Error::other(format!(
                    "at {} MiB, it is too large to be firmware",
                    length >> 20
                ))),
                _ => File::open(&path)?.take(FILE_LIMIT).read_to_end(&mut bytes),
            }
        };
        read().map_err(|error| Error::BadInput(format!("cannot read {name}: {error}")))?;
        Self::parse(name, bytes)
    }

    /// Like [`Image::load`]. Errors call the image by `name`.
    pub fn parse(name: impl Into<String>, bytes: Vec<u8>) -> Result<Self, Error> {
        let name = name.into();
        let layout =
            if bytes.starts_with(b"\x7fELF") { elf::layout(&bytes) } else { raw::layout(&bytes) };
        match layout {
            Ok(layout) => Ok(Self(Arc::new(Parsed { name, bytes, layout }))),
            Err(what) => Err(Error::BadInput(format!("{name} {what}"))),
        }
    }

    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// Code, constants and the initial values of variables.
    pub fn flash_bytes(&self) -> u32 {
        total(self.segments().iter().map(|segment| segment.stored))
    }

    /// Variables, and whatever the linker script reserves for the heap and the stack. A raw binary
    /// does not tell.
    pub fn ram_bytes(&self) -> Option<u32> {
        let writable = self.sections().iter().filter(|section| section.is_writable);
        (!self.sections().is_empty()).then(|| total(writable.map(|section| section.span)))
    }

    /// Fails with [`Error::BadInput`], which lists similar names.
    pub fn symbol(&self, name: &str) -> Result<Symbol, Error> {
        let symbols = &self.0.layout.symbols;
        let mut found = symbols.iter().filter(|symbol| symbol.name == name).map(|s| s.span);
        let problem = match found.next() {
            Some(span) if found.all(|other| other == span) => {
                return Ok(Symbol { address: span.start, size: span.length });
            }
            Some(_) => format!("has several symbols named {name:?}; give an address instead"),
            None if symbols.is_empty() => {
                format!("is raw or stripped, so it has no symbol {name:?}; give an address instead")
            }
            None => match self.names_near(name).as_slice() {
                [] => format!("has no symbol {name:?}; the linker drops those that nothing uses"),
                near => format!("has no symbol {name:?}; similar ones are {}", near.join(", ")),
            },
        };
        Err(self.error(problem))
    }

    fn names_near(&self, name: &str) -> Vec<String> {
        let wanted = name.to_lowercase();
        let likeness = |symbol: &NamedSymbol| {
            let candidate = symbol.name.to_lowercase();
            let spelling = strsim::normalized_damerau_levenshtein(&wanted, &candidate);
            if candidate.contains(&wanted) { 0.6 + 0.4 * spelling } else { spelling }
        };
        let variables = self.0.layout.symbols.iter().filter(|symbol| !symbol.is_function);
        let mut near: Vec<_> = variables.map(|symbol| (likeness(symbol), &symbol.name)).collect();
        near.retain(|(likeness, _)| *likeness >= 0.6);
        near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        near.dedup();
        near.iter().take(SUGGESTIONS).map(|(_, name)| format!("{name:?}")).collect()
    }

    pub(crate) fn function_at(&self, address: u32) -> Option<&str> {
        let mut functions = self.0.layout.symbols.iter().filter(|symbol| symbol.is_function);
        functions.find(|symbol| symbol.span.covers(Span::byte(address))).map(|s| s.name.as_str())
    }

    pub(crate) fn symbol_spans(&self) -> impl Iterator<Item = Span> {
        self.0.layout.symbols.iter().map(|symbol| symbol.span)
    }

    pub(crate) fn segments(&self) -> &[Segment] {
        &self.0.layout.segments
    }

    pub(crate) fn sections(&self) -> &[Section] {
        &self.0.layout.sections
    }

    /// The first two words at address 0, if the image has them.
    pub(crate) fn vectors(&self) -> Option<Vectors> {
        let segment = self.segments().iter().find(|segment| segment.stored.start == 0)?;
        Vectors::at(&self.bytes()[segment.in_file.clone()])
    }

    /// `predicate` continues a sentence that starts with the image's name.
    pub(crate) fn error(&self, predicate: impl fmt::Display) -> Error {
        Error::BadInput(format!("{} {predicate}", self.0.name))
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Image").field(&self.0.name).finish()
    }
}

fn total(spans: impl Iterator<Item = Span>) -> u32 {
    spans.fold(0, |sum, span| sum.saturating_add(span.length))
}

/// What a Cortex-M loads from its vector table when it is reset.
#[derive(Clone, Copy)]
pub(crate) struct Vectors {
    pub(crate) stack: u32,
    pub(crate) reset: u32,
}

impl Vectors {
    fn at(bytes: &[u8]) -> Option<Self> {
        let [stack, reset, ..] = *bytes.as_chunks().0 else { return None };
        Some(Self { stack: u32::from_le_bytes(stack), reset: u32::from_le_bytes(reset) })
    }

    /// The stack is aligned and below the peripherals, and the handler is Thumb code.
    pub(crate) fn check(self) -> Result<(), String> {
        let Self { stack, reset } = self;
        if stack.is_multiple_of(4) && (4..0x4000_0000).contains(&stack) && reset % 2 == 1 {
            return Ok(());
        }
        Err(format!(
            "does not start with a Cortex-M vector table: the initial stack pointer would be \
             {stack:#010x} and the reset handler {reset:#010x}, but the one must be in RAM and the \
             other odd"
        ))
    }
}

/// The way out for firmware that these boards cannot run.
pub(crate) const OTHER_WAYS: &str =
    "Build it for the host, port it to an emulated board, or test the real board";
