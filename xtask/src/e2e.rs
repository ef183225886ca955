use std::process::Command;

use crate::firmware;
use crate::shell::{self, Failure, Outcome, command};

pub(crate) fn run(arguments: &[String]) -> Outcome {
    shell::run(program("e2e")?.args(arguments)).map_err(Failure::quiet)
}

/// Builds everything, and gives one of the workspace's programs, which is told where the devices are.
pub(crate) fn program(name: &str) -> Outcome<Command> {
    shell::run(&mut command("cargo build --workspace --locked --exclude xtask"))?;
    let mut program = Command::new(shell::target().join("debug").join(name));
    program.env(firmware::VARIABLE, firmware::build()?);
    Ok(program)
}
