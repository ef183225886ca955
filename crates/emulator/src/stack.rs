//! The main stack's high-water mark: RAM below it is painted at power-on, and looked at later.

use crate::board::Span;
use crate::firmware::{Memory, Piece};
use crate::image::Image;

const PAINT: [u8; 4] = [0xa7, 0x5c, 0xc3, 0x9e];
const DEEPEST: u32 = 256 * 1024;

/// The room between the top of the stack and the nearest variable below it.
pub(crate) fn room(image: &Image, memory: &Memory<'_>) -> Option<Span> {
    let top = memory.stack_top;
    let first_byte = Span::byte(top - 1);
    let home = image.sections().iter().find(|section| section.span.covers(first_byte));
    if home.is_some_and(|section| section.name.contains("bss")) {
        return None;
    }
    let sections = image.sections().iter().map(|section| section.span);
    let segments = image.segments().iter().flat_map(|segment| [segment.stored, segment.used]);
    let symbols = image.symbol_spans().filter(|span| span.length > 0);
    let given = memory.pieces.iter().map(Piece::span).chain(memory.retained);
    let floor =
        (sections.chain(segments).chain(symbols).chain(given).filter(|span| span.start < top))
            .map(|span| if span.covers(first_byte) { span.start } else { span.end() as u32 })
            .fold(memory.ram.start.max(top.saturating_sub(DEEPEST)), u32::max)
            .next_multiple_of(4);
    (floor < top).then(|| Span { start: floor, length: top - floor })
}

pub(crate) fn paint(room: Span) -> Piece<'static> {
    Piece { address: room.start, bytes: PAINT.repeat(room.length as usize / 4).into() }
}

/// How much of the room the stack has used. Unknown once no paint is left.
pub(crate) fn peak(room: &[u8]) -> Option<u32> {
    let words = room.as_chunks().0;
    let mut end = 0;
    let mut painted = words.chunk_by(|a, b| (*a == PAINT) == (*b == PAINT)).filter_map(|run| {
        end += run.len();
        (run[0] == PAINT).then_some((run.len(), end))
    });
    // A heap may have grown up from the floor. Both it and the stack have holes, but small ones.
    let (_, gap_end) = if words.first() == Some(&PAINT) { painted.next() } else { painted.max() }?;
    Some(4 * (words.len() - gap_end) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn peak_of(picture: &str) -> Option<u32> {
        let words = picture.chars().map(|word| if word == '.' { PAINT } else { [0; 4] });
        peak(words.collect::<Vec<_>>().as_flattened())
    }

    #[test]
    fn a_buffer_that_was_never_written_counts_as_stack() {
        assert_eq!(peak_of("..s.....ss"), Some(32));
    }

    #[test]
    fn a_heap_does_not_count_as_stack() {
        assert_eq!(peak_of("hh.h.....s.s"), Some(12));
    }

    #[test]
    fn a_stack_that_used_all_its_room_has_no_known_peak() {
        assert_eq!(peak_of("ssss"), None);
    }
}
