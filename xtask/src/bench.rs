use std::process::Command;

use crate::shell::{self, Failure, Outcome, command};
use crate::{examples, firmware};

/// On a release build, as `cargo install` makes one.
pub(crate) fn run(parts: &[String]) -> Outcome {
    shell::run(&mut command("cargo build --workspace --locked --exclude xtask --release"))?;
    let mut bench = Command::new(shell::target().join("release/bench"));
    bench.env(firmware::VARIABLE, firmware::build()?).env("GRABLI_TOOLS", examples::prepare()?);
    shell::run(bench.current_dir(shell::root()).args(parts)).map_err(Failure::quiet)
}
