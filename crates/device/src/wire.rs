//! Messages are never stored. They are written afresh, into a counter to learn a length, and
//! into the shell's buffer to be sent, so a length cannot disagree with its bytes.

use core::fmt;

/// Takes the bytes of a message, piece by piece.
pub(crate) struct Sink<'a>(&'a mut dyn FnMut(Piece<'_>));

enum Piece<'a> {
    Bytes(&'a [u8]),
    /// So many of one byte, which cost nothing to count or to skip.
    Run(u8, usize),
}

impl Sink<'_> {
    pub(crate) fn put(&mut self, bytes: &[u8]) {
        (self.0)(Piece::Bytes(bytes));
    }

    pub(crate) fn repeat(&mut self, byte: u8, count: usize) {
        (self.0)(Piece::Run(byte, count));
    }

    /// Makes `write!` work, with no result to handle.
    pub(crate) fn write_fmt(&mut self, arguments: fmt::Arguments<'_>) {
        fmt::write(self, arguments).expect("a sink takes everything");
    }
}

impl fmt::Write for Sink<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.put(text.as_bytes());
        Ok(())
    }
}

pub(crate) fn length(message: impl FnOnce(&mut Sink<'_>)) -> usize {
    count(message, |_| true)
}

pub(crate) fn count(message: impl FnOnce(&mut Sink<'_>), counts: impl Fn(u8) -> bool) -> usize {
    let mut total = 0;
    message(&mut Sink(&mut |piece| {
        total += match piece {
            Piece::Bytes(bytes) => bytes.iter().filter(|&&byte| counts(byte)).count(),
            Piece::Run(byte, length) => length * usize::from(counts(byte)),
        }
    }));
    total
}

/// How much of one message the shell has taken.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Progress {
    sent: usize,
    done: bool,
}

impl Progress {
    pub(crate) fn is_done(self) -> bool {
        self.done
    }

    pub(crate) fn is_midway(self) -> bool {
        self.sent > 0 && !self.done
    }

    /// Copies the next part of the message, and returns its length.
    pub(crate) fn fill(&mut self, buffer: &mut [u8], message: impl FnOnce(&mut Sink<'_>)) -> usize {
        if self.done {
            return 0;
        }
        let (mut total, mut filled) = (0, 0);
        message(&mut Sink(&mut |piece| {
            let length = match piece {
                Piece::Bytes(bytes) => bytes.len(),
                Piece::Run(_, length) => length,
            };
            let start = self.sent.saturating_sub(total).min(length);
            let taken = (length - start).min(buffer.len() - filled);
            let space = &mut buffer[filled..][..taken];
            match piece {
                Piece::Bytes(bytes) => space.copy_from_slice(&bytes[start..][..taken]),
                Piece::Run(byte, _) => space.fill(byte),
            }
            filled += taken;
            total += length;
        }));
        self.sent += filled;
        self.done = self.sent == total;
        filled
    }
}
