//! `cargo xtask`. It has no dependencies, so that it starts at once.

mod bench;
mod e2e;
mod examples;
mod firmware;
mod shell;
mod test;

use std::process::ExitCode;

const USAGE: &str = "\
cargo xtask e2e [ID|SUITE...] [--device host|qemu]   reproduce and cure the rakes
cargo xtask test [NEXTEST ARGUMENTS]                 format, lints and tests
cargo xtask bench [PART...]                          the figures in docs/performance.md";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let result = match arguments.split_first().map(|(task, rest)| (task.as_str(), rest)) {
        Some(("e2e", rest)) => e2e::run(rest),
        Some(("test", rest)) => test::run(rest),
        Some(("bench", rest)) => bench::run(rest),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    result.map_or_else(shell::Failure::report, |()| ExitCode::SUCCESS)
}
