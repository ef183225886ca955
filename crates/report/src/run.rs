//! The raw record of one run, for Wireshark and for reading.

use std::io;
use std::path::Path;

use grabli_judge::{Case, Redactor};

use crate::file::{self, Access};
use crate::plain;

pub fn write_run(case: &Case<'_>, dir: &Path, name: &str) -> io::Result<()> {
    let redactor = Redactor::new(case.history);
    file::write(&dir.join(format!("{name}.log")), Access::Usual, |out| {
        let mut lines = case.history.console.iter();
        lines.try_for_each(|it| writeln!(out, "{}  {}", it.at, plain(&redactor.redact(&it.text))))
    })
}
