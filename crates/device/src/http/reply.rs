//! Reads an HTTP/1.x reply of any size, a byte at a time, in constant memory (RFC 9112).

use core::time::Duration;

use heapless::Vec;

use super::date;
use crate::{Defect, Defects, Failure};

/// Enough for every header that matters here. Of a longer line, only the start is kept.
pub(super) const LINE: usize = 128;

const FRAMING: [&str; 2] = ["content-length", "transfer-encoding"];

/// The parts of a reply, for whoever needs more than its status.
#[derive(Clone, Copy)]
pub(super) enum Piece<'a> {
    Status(u16),
    /// Only those that fit [`LINE`]. The name is in lower case.
    Header {
        name: &'a str,
        value: &'a str,
    },
    Body(u8),
}

#[derive(Default)]
pub(super) struct Reply {
    part: Part,
    line: Vec<u8, LINE, u8>,
    line_is_cut: bool,
    head: Head,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Part {
    #[default]
    StatusLine,
    Headers,
    /// With the bytes that are left.
    Sized(u64),
    UntilClose,
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    Trailers,
    Complete,
}

#[derive(Default)]
struct Head {
    status: u16,
    closes: bool,
    length: Option<u64>,
    /// Whether the last transfer coding is `chunked`, if there is any.
    chunked: Option<bool>,
    date: Option<u64>,
    retry_after: Option<RetryAfter>,
}

#[derive(Clone, Copy)]
enum RetryAfter {
    Seconds(u64),
    Date(u64),
}

impl Reply {
    /// Passes the pieces on, and returns how many of the bytes belonged to this reply.
    pub(super) fn feed(
        &mut self,
        bytes: &[u8],
        defects: Defects,
        mut take: impl FnMut(Piece<'_>),
    ) -> Result<usize, Failure> {
        for (index, &byte) in bytes.iter().enumerate() {
            if let Part::Sized(_) | Part::Chunk(_) | Part::UntilClose = self.part {
                take(Piece::Body(byte));
            }
            self.part = match self.part {
                Part::Complete => return Ok(index),
                Part::Sized(1) => Part::Complete,
                Part::Sized(left) => Part::Sized(left - 1),
                Part::Chunk(1) => Part::ChunkEnd,
                Part::Chunk(left) => Part::Chunk(left - 1),
                Part::UntilClose => Part::UntilClose,
                _ if byte == b'\n' => {
                    self.end_line(defects, &mut take).ok_or(Failure::Malformed)?
                }
                part => {
                    self.extend_line(byte);
                    part
                }
            };
        }
        Ok(bytes.len())
    }

    pub(super) fn is_complete(&self) -> bool {
        self.part == Part::Complete
    }

    pub(super) fn has_head(&self) -> bool {
        !matches!(self.part, Part::StatusLine | Part::Headers)
    }

    /// The head is whole, and only the end of the connection can end the body.
    pub(super) fn ends_at_close(&self) -> bool {
        self.part == Part::UntilClose
    }

    pub(super) fn status(&self) -> u16 {
        self.head.status
    }

    pub(super) fn allows_reuse(&self) -> bool {
        !self.head.closes
    }

    /// A date counts from the reply's own `Date`, so the device needs no calendar.
    pub(super) fn retry_after(&self) -> Duration {
        Duration::from_secs(match (self.head.retry_after, self.head.date) {
            (Some(RetryAfter::Seconds(seconds)), _) => seconds,
            (Some(RetryAfter::Date(then)), Some(now)) => then.saturating_sub(now),
            _ => 0,
        })
    }

    /// Each run of white space is kept as one space, so padding cannot push a value out.
    fn extend_line(&mut self, byte: u8) {
        if byte == b'\r' {
        } else if !byte.is_ascii_whitespace() {
            self.line_is_cut |= self.line.push(byte).is_err();
        } else if self.line.last() != Some(&b' ') {
            self.line.push(b' ').ok();
        }
    }

    fn end_line(&mut self, defects: Defects, take: &mut impl FnMut(Piece<'_>)) -> Option<Part> {
        let bytes = core::mem::take(&mut self.line);
        let is_cut = core::mem::take(&mut self.line_is_cut);
        let mut lower_case = bytes.clone();
        lower_case.make_ascii_lowercase();
        // Reason phrases and header values may hold any byte, but none that matters here does.
        let [as_sent, line] = [&bytes, &lower_case]
            .map(|bytes| bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()));
        Some(match (self.part, bytes.is_empty()) {
            (Part::StatusLine, true) => Part::StatusLine,
            (Part::StatusLine, false) => {
                self.head = Head::from_status_line(line)?;
                take(Piece::Status(self.head.status));
                Part::Headers
            }
            (Part::Headers, false) => {
                let (name, value) = line.split_once(':').unwrap_or_default();
                let (name_as_sent, value_as_sent) = as_sent.split_once(':').unwrap_or_default();
                if defects.has(Defect::ExactHeaderCase) && !is_capitalised(name_as_sent) {
                    return (!FRAMING.contains(&name)).then_some(Part::Headers);
                }
                self.head.add(name, value.trim(), is_cut)?;
                if !is_cut && as_sent.len() == bytes.len() {
                    take(Piece::Header { name, value: value_as_sent.trim() });
                }
                Part::Headers
            }
            (Part::Headers, true)
                if defects.has(Defect::NeedsContentLength) && self.head.length.is_none() =>
            {
                return None;
            }
            (Part::Headers, true) => self.head.body(),
            (Part::ChunkSize, _) => match number(line.split(';').next()?.trim_end(), 16)? {
                0 => Part::Trailers,
                size => Part::Chunk(size),
            },
            (Part::ChunkEnd, true) => Part::ChunkSize,
            (Part::Trailers, false) => Part::Trailers,
            (Part::Trailers, true) => Part::Complete,
            _ => return None,
        })
    }
}

impl Head {
    fn from_status_line(line: &str) -> Option<Self> {
        let mut words = line.strip_prefix("http/1.")?.split(' ');
        let closes = words.next()? == "0";
        let status = number(words.next()?, 10).filter(|status| (100..1_000).contains(status))?;
        Some(Self { status: status as u16, closes, ..Self::default() })
    }

    /// `None` if the header leaves the end of the reply in doubt.
    fn add(&mut self, name: &str, value: &str, is_cut: bool) -> Option<()> {
        let mut items = value.split(',').map(str::trim);
        match name {
            _ if is_cut && FRAMING.contains(&name) => return None,
            // Section 6.3: repeats are harmless only if they agree.
            "content-length" => {
                for item in items {
                    let length = number(item, 10)?;
                    if *self.length.get_or_insert(length) != length {
                        return None;
                    }
                }
            }
            "transfer-encoding" => {
                self.chunked = Some(items.rfind(|item| !item.is_empty()) == Some("chunked"));
            }
            "connection" => self.closes |= is_cut || items.any(|item| item == "close"),
            "date" => self.date = date::parse(value),
            "retry-after" => {
                self.retry_after = number(value, 10)
                    .map(RetryAfter::Seconds)
                    .or_else(|| date::parse(value).map(RetryAfter::Date));
            }
            _ => {}
        }
        Some(())
    }

    /// Section 6.3, in its order.
    fn body(&self) -> Part {
        match (self.status, self.chunked, self.length) {
            (100..200, ..) => Part::StatusLine,
            (204 | 304, ..) | (_, None, Some(0)) => Part::Complete,
            (_, Some(true), _) => Part::ChunkSize,
            (_, None, Some(length)) => Part::Sized(length),
            (_, Some(false), _) | (_, None, None) => Part::UntilClose,
        }
    }
}

/// As in `Content-Length`.
fn is_capitalised(name: &str) -> bool {
    name.split('-').all(|word| {
        word.bytes().enumerate().all(|(at, byte)| byte.is_ascii_uppercase() == (at == 0))
    })
}

/// Digits alone: `from_str_radix` would also take a sign.
fn number(text: &str, radix: u32) -> Option<u64> {
    u64::from_str_radix(text, radix).ok().filter(|_| !text.starts_with('+'))
}
