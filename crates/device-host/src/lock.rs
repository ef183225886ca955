//! The host's lock. It keeps its count of turns without power, as the length of a file.

use std::env;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};

pub(crate) struct Lock {
    turns: u32,
    file: Option<File>,
}

impl Lock {
    pub(crate) fn find() -> Result<Self> {
        let Some(folder) = env::var_os("GRABLI_STATE_DIR") else {
            return Ok(Self { turns: 0, file: None });
        };
        let path = Path::new(&folder).join("lock.turns");
        let file = File::options().create(true).append(true).open(&path);
        let file = file.with_context(|| format!("cannot open {path:?}"))?;
        Ok(Self { turns: file.metadata()?.len().try_into()?, file: Some(file) })
    }

    pub(crate) fn turns(&self) -> u32 {
        self.turns
    }

    pub(crate) fn turn(&mut self) -> Result<()> {
        self.turns += 1;
        let record = |file: &File| file.set_len(self.turns.into());
        self.file.iter().try_for_each(record).context("cannot turn the lock")
    }
}
