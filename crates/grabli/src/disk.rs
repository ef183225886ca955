//! Notices a full disk during a run. A device that cannot write its queue then is not at fault.

use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::Error;

const PAUSE: Duration = Duration::from_millis(20);

/// Fails if `folder` had no room at some time during the work, whatever that gave.
pub(crate) fn with_room<T>(
    folder: &Path,
    work: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    thread::scope(|scope| {
        let (working, ended) = mpsc::channel::<()>();
        let watch = scope.spawn(move || {
            loop {
                probe(folder)?;
                if ended.recv_timeout(PAUSE) != Err(RecvTimeoutError::Timeout) {
                    return probe(folder);
                }
            }
        });
        let result = work();
        drop(working);
        watch.join().expect("a probe does not panic").and(result)
    })
}

/// It writes, since the free space says nothing of quotas.
fn probe(folder: &Path) -> Result<(), Error> {
    let is_full =
        |it: &io::Error| matches!(it.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
    match tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(&[0; 16 << 10])) {
        Err(error) if is_full(&error) => Err(Error::Testbed(format!(
            "the disk was full during a run: {error}. Make room for {}, or set TMPDIR",
            folder.display()
        ))),
        _ => Ok(()),
    }
}
