//! Reads an HTTP/1.x reply of any size, a byte at a time, in constant memory (RFC 9112).

use core::time::Duration;

use heapless::Vec;

use super::date;
use crate::Failure;

/// Enough for every header that matters here. Of a longer line, only the start is kept.
const LINE: usize = 64;

#[derive(Default)]
pub(super) struct Reply {
    part: Part,
    line: Vec<u8, LINE>,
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
    /// Passes the body on, and returns how many of the bytes belonged to this reply.
    pub(super) fn feed(
        &mut self,
        bytes: &[u8],
        mut body: impl FnMut(u8),
    ) -> Result<usize, Failure> {
        for (index, &byte) in bytes.iter().enumerate() {
            if let Part::Sized(_) | Part::Chunk(_) | Part::UntilClose = self.part {
                body(byte);
            }
            self.part = match self.part {
                Part::Complete => return Ok(index),
                Part::Sized(1) => Part::Complete,
                Part::Sized(left) => Part::Sized(left - 1),
                Part::Chunk(1) => Part::ChunkEnd,
                Part::Chunk(left) => Part::Chunk(left - 1),
                Part::UntilClose => Part::UntilClose,
                _ if byte == b'\n' => self.end_line().ok_or(Failure::Malformed)?,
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
            self.line_is_cut |= self.line.push(byte.to_ascii_lowercase()).is_err();
        } else if self.line.last() != Some(&b' ') {
            self.line.push(b' ').ok();
        }
    }

    fn end_line(&mut self) -> Option<Part> {
        let bytes = core::mem::take(&mut self.line);
        let is_cut = core::mem::take(&mut self.line_is_cut);
        // Reason phrases and header values may hold any byte, but none that matters here does.
        let line = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        Some(match (self.part, bytes.is_empty()) {
            (Part::StatusLine, true) => Part::StatusLine,
            (Part::StatusLine, false) => {
                self.head = Head::from_status_line(line)?;
                Part::Headers
            }
            (Part::Headers, false) => {
                self.head.add(line, is_cut)?;
                Part::Headers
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
    fn add(&mut self, line: &str, is_cut: bool) -> Option<()> {
        let (name, value) = line.split_once(':').unwrap_or_default();
        let value = value.trim();
        let mut items = value.split(',').map(str::trim);
        match name {
            "content-length" | "transfer-encoding" if is_cut => return None,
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

/// Digits alone: `from_str_radix` would also take a sign.
fn number(text: &str, radix: u32) -> Option<u64> {
    u64::from_str_radix(text, radix).ok().filter(|_| !text.starts_with('+'))
}
