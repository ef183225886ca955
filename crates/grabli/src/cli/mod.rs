//! The command line, with one file a command.

mod check;
mod explain;
mod list;
mod target;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::Error;

/// An end-to-end testbed for IoT firmware: real servers, field faults, and a day in seconds.
#[derive(Parser)]
#[command(name = "grabli", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_CODES: &str =
    "Exit codes: 0 all passed, 1 a rake was found, 2 bad usage or input, 3 no verdict.";

#[derive(Subcommand)]
enum Command {
    /// Run the scenarios against a device, and say which rakes it steps on
    #[command(after_help = EXIT_CODES)]
    Check(Box<check::Arguments>),
    /// List the scenarios
    List(list::Arguments),
    /// Say what a rake is, why it happens, and how to cure it
    Explain(explain::Arguments),
}

pub fn main() -> ExitCode {
    if let Some(level) =
        std::env::var("GRABLI_LOG").ok().and_then(|level| level.parse::<tracing::Level>().ok())
    {
        tracing_subscriber::fmt().with_max_level(level).with_writer(io::stderr).init();
    }
    let code = match Cli::parse().command {
        Command::Check(arguments) => check::run(*arguments),
        Command::List(arguments) => list::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
    };
    ExitCode::from(code.unwrap_or_else(Error::report))
}

/// A reader that has left, as `head` does, is no error.
fn print(text: &str) -> Result<u8, Error> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(0),
    }
}
