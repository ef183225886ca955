//! The command line, with one file a command.

mod check;
mod clean;
mod doctor;
mod explain;
mod explore;
mod init;
mod list;
mod outputs;
mod target;
mod up;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use grabli_report::{Terminal, plain};

use crate::schema::Document;
use crate::{Error, OpenLab, Pool, Session, Watched, open_lab};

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
    /// Watch a clean run of a device, and write grabli.yaml from what it shows
    Init(Box<init::Arguments>),
    /// Try seeded random mixes of faults, and shrink one that fails to a scenario file
    #[command(after_help = EXIT_CODES)]
    Explore(Box<explore::Arguments>),
    /// List the scenarios
    List(list::Arguments),
    /// Say what a rake is, why it happens, and how to cure it
    Explain(explain::Arguments),
    /// Hold the testbed open, for curl and mosquitto_pub
    Up(up::Arguments),
    /// Say whether this host can run the testbed, and what it cannot do
    Doctor(target::ProfileFile),
    /// Remove what killed runs have left behind
    Clean(clean::Arguments),
    /// Print the completion script for a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    /// Print the JSON Schema of a kind of file
    Schema {
        #[arg(ignore_case = true)]
        document: Document,
    },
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
        Command::Init(arguments) => init::run(&arguments),
        Command::Explore(arguments) => explore::run(*arguments),
        Command::Up(arguments) => up::run(&arguments),
        Command::Doctor(file) => doctor::run(&file),
        Command::Clean(arguments) => clean::run(&arguments),
        Command::Completions { shell } => print(&completions(shell)),
        Command::Schema { document } => print(&document.schema()),
    };
    ExitCode::from(code.unwrap_or_else(Error::report))
}

fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "grabli", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// A reader that has left, as `head` does, is no error.
fn print(text: &str) -> Result<u8, Error> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(0),
    }
}

/// A lab whose image builds show as progress on the terminal that comes with it.
fn open_lab_with_progress() -> Result<(OpenLab, Arc<Terminal>), Error> {
    let terminal = Arc::new(Terminal::new(String::new()));
    let progress = terminal.clone();
    Ok((open_lab(move |text| progress.status(text))?, terminal))
}

/// The clean run. What keeps it from teaching anything is printed.
fn watch(session: &Session, pool: &mut Pool, terminal: &Terminal) -> Result<Watched, Error> {
    terminal.status(&format!("watching a clean run of {}", session.device_info().description));
    let watched = session.watch(pool.first());
    terminal.clear();
    let watched = watched?;
    for finding in watched.habits.as_ref().err().iter().flat_map(|it| &it.findings) {
        eprintln!("error: {}", plain(&finding.summary));
        for evidence in &finding.evidence {
            eprintln!("    {}  {}", evidence.at(), plain(&evidence.text));
        }
    }
    Ok(watched)
}
