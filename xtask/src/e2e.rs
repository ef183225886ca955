use std::process::Command;

use crate::firmware;
use crate::shell::{self, Failure, Outcome, command};

pub(crate) fn run(arguments: &[String]) -> Outcome {
    shell::run(&mut command("cargo build --workspace --locked --exclude xtask"))?;
    let mut e2e = Command::new(shell::target().join("debug/e2e"));
    shell::run(e2e.env(firmware::VARIABLE, firmware::build()?).args(arguments)).map_err(Failure::quiet)
}
