//! Fetches an update in pieces, and checks it. A product would also write each byte to flash.

use sha2::{Digest, Sha256};

use super::reply::Piece;
use super::request::Request;
use crate::backoff::Backoff;
use crate::{Config, Defect, Instant, Note};

/// Bytes asked for at a time. A reading waits for one piece at most.
pub(super) const PIECE: u32 = 4_096;

pub(super) struct Download {
    /// Never reset: a file that arrives in good pieces and fails its check is still failing.
    pub(super) backoff: Backoff,
    hash: Sha256,
    hashed: u32,
    size: u32,
    checksum: Option<[u8; 32]>,
    /// Where in the file the next byte of this reply belongs, if it is of the file at all.
    position: Option<u32>,
}

impl Download {
    pub(super) fn new(config: &Config<'_>) -> Self {
        let backoff = Backoff::new(config);
        Self { backoff, hash: Sha256::new(), hashed: 0, size: 0, checksum: None, position: None }
    }

    pub(super) fn request(&self) -> Request {
        Request::Download { from: self.hashed }
    }

    /// What comes before a cut is kept, so the next request resumes from there.
    pub(super) fn take(&mut self, piece: Piece<'_>) {
        match piece {
            // RFC 9110, section 14.2: a server may ignore the range, and send everything.
            Piece::Status(status) => self.position = (status == 200).then_some(0),
            Piece::Header { name: "content-range", value } => {
                if let Some((start, size)) = range(value) {
                    (self.position, self.size) = (Some(start), size);
                }
            }
            Piece::Header { name: "x-checksum-sha256", value } => {
                let checksum = hex(value);
                // It is another file now.
                if core::mem::replace(&mut self.checksum, checksum) != checksum {
                    self.restart();
                }
            }
            Piece::Header { .. } => {}
            Piece::Body(byte) => {
                let next = self.position.and_then(|position| position.checked_add(1));
                if let Some(next) = next.filter(|next| next - 1 == self.hashed) {
                    self.hash.update([byte]);
                    self.hashed = next;
                }
                self.position = next;
            }
        }
    }

    /// Acts on the whole reply to a request that began at `from`. `None` if there is more to fetch.
    pub(super) fn settle(
        &mut self,
        now: Instant,
        from: u32,
        status: u16,
        config: &Config<'_>,
    ) -> Option<Note> {
        let has_advanced = status == 206 && self.hashed > from;
        if has_advanced && self.hashed < self.size {
            return None;
        }
        let is_sound = self.checksum == Some(self.hash.finalize_reset().into());
        if (has_advanced || status == 200) && (is_sound || config.has(Defect::SkipsHash)) {
            return Some(Note::DownloadAccepted);
        }
        self.restart();
        self.backoff.fail(now, config.options.defects);
        Some(Note::DownloadRejected)
    }

    fn restart(&mut self) {
        (self.hash, self.hashed) = (Sha256::new(), 0);
    }
}

/// The start and the file's size, from `bytes 0-4095/16384`.
fn range(value: &str) -> Option<(u32, u32)> {
    let (_unit, rest) = value.split_once(' ')?;
    let ((start, _), (_, size)) = (rest.split_once('-')?, rest.split_once('/')?);
    Some((start.parse().ok()?, size.parse().ok()?))
}

fn hex(text: &str) -> Option<[u8; 32]> {
    let mut bytes = [0; 32];
    for (at, byte) in bytes.iter_mut().enumerate() {
        *byte = u8::from_str_radix(text.get(2 * at..2 * at + 2)?, 16).ok()?;
    }
    (text.len() == 2 * bytes.len()).then_some(bytes)
}
