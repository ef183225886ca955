//! Messages are never stored. They are written afresh, into a counter to learn a length, and
//! into the shell's buffer to be sent, so a length cannot disagree with its bytes.

use core::fmt;

/// Takes the bytes of a message, piece by piece.
pub(crate) struct Sink<'a>(&'a mut dyn FnMut(&[u8]));

impl Sink<'_> {
    pub(crate) fn put(&mut self, bytes: &[u8]) {
        (self.0)(bytes);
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
    message(&mut Sink(&mut |bytes| total += bytes.iter().filter(|&&byte| counts(byte)).count()));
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

    /// Copies the next part of the message, and returns its length.
    pub(crate) fn fill(&mut self, buffer: &mut [u8], message: impl FnOnce(&mut Sink<'_>)) -> usize {
        if self.done {
            return 0;
        }
        let (mut total, mut filled) = (0, 0);
        message(&mut Sink(&mut |bytes| {
            let unsent = bytes.get(self.sent.saturating_sub(total)..).unwrap_or_default();
            let length = unsent.len().min(buffer.len() - filled);
            buffer[filled..][..length].copy_from_slice(&unsent[..length]);
            filled += length;
            total += bytes.len();
        }));
        self.sent += filled;
        self.done = self.sent == total;
        filled
    }
}
