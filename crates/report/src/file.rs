//! Files that are written whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// As many as Linux follows.
const LINK_LIMIT: usize = 40;

/// The mode of a new file, before the umask.
#[derive(Clone, Copy)]
pub(crate) enum Access {
    Usual = 0o666,
    Private = 0o600,
}

/// The error names the file.
pub(crate) fn write(
    path: &Path,
    access: Access,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let written = match replaceable(path) {
        Some(target) => replace(&target, access, content),
        None => match open_in_place(path).and_then(|it| fill(&it, content)) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written,
        },
    };
    written.map_err(|error| {
        io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
    })
}

/// The plain file that `path` leads to. None for a pipe, a device, or an open descriptor such as
/// `/dev/stdout`, whose file must not be swapped under whoever holds it.
fn replaceable(path: &Path) -> Option<PathBuf> {
    let mut path = std::path::absolute(path).ok()?;
    for _ in 0..LINK_LIMIT {
        let folder = path.parent()?;
        if folder.canonicalize().is_ok_and(|it| it.starts_with("/proc")) {
            return None;
        }
        match fs::read_link(&path) {
            Ok(target) => path = folder.join(target),
            Err(_) => return path.metadata().ok().is_none_or(|it| it.is_file()).then_some(path),
        }
    }
    None
}

/// Opened anew, stdout would have a position of its own, and later prints would overwrite this.
fn open_in_place(path: &Path) -> io::Result<File> {
    let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (ours, named) = (stdout.metadata()?, path.metadata()?);
    if (ours.dev(), ours.ino()) == (named.dev(), named.ino()) {
        return Ok(stdout);
    }
    File::options().append(true).open(path)
}

fn replace(
    path: &Path,
    access: Access,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mode = Permissions::from_mode(access as u32);
    let draft =
        tempfile::Builder::new().prefix(".grabli-").permissions(mode).tempfile_in(folder)?;
    fill(draft.as_file(), content)?;
    draft.persist(path)?;
    Ok(())
}

fn fill(file: &File, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    content(&mut out)?;
    out.flush()
}
