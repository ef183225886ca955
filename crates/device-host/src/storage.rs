//! The host's flash: a file in `GRABLI_STATE_DIR`. Without that folder, every boot is the first.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use grabli_device::Saved;

pub(crate) struct Storage(Option<PathBuf>);

impl Storage {
    pub(crate) fn find() -> Self {
        Self(env::var_os("GRABLI_STATE_DIR").map(|dir| PathBuf::from(dir).join("device.state")))
    }

    pub(crate) fn load(&self) -> Result<Saved> {
        let Some(path) = &self.0 else { return Ok(Saved::default()) };
        match fs::read(path) {
            Ok(bytes) => Saved::from_bytes(&bytes).with_context(|| format!("{path:?} is damaged")),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Saved::default()),
            Err(error) => Err(error).context(format!("cannot read {path:?}")),
        }
    }

    /// Atomic by the rename. The testbed's power cut kills only the process, so nothing is synced.
    pub(crate) fn save(&self, saved: &Saved) -> Result<()> {
        let Some(path) = &self.0 else { return Ok(()) };
        let draft = path.with_extension("new");
        fs::write(&draft, saved.to_bytes())
            .and_then(|()| fs::rename(&draft, path))
            .with_context(|| format!("cannot write {path:?}"))
    }
}
