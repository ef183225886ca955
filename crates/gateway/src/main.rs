//! The gateway as a program of its own, on the real clock.

use std::process::ExitCode;

use grabli_gateway::{Addresses, Clock, Error, Hosted, Settings};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const USAGE: &str = "usage: grabli-gateway SETTINGS.yaml";

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    let file = match &arguments[..] {
        [flag] if flag == "-h" || flag == "--help" => {
            println!("{USAGE}");
            return ExitCode::SUCCESS;
        }
        [file] => file,
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    let own = Targets::new().with_target("grabli_gateway", Level::WARN);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    tracing_subscriber::registry().with(lines).with(own).init();
    let start = || {
        let settings = Settings::parse(&std::fs::read_to_string(file)?)?;
        let hosted = Hosted::start(settings, Clock::real())?;
        Ok::<_, Error>((hosted.listen()?, hosted))
    };
    match start() {
        // Whatever ends it loses nothing that was acknowledged, so it has no shutdown.
        Ok((Addresses { rest, mqtt, admin }, _hosted)) => {
            println!("rest={rest} mqtt={mqtt} admin={admin}");
            loop {
                std::thread::park();
            }
        }
        Err(error) => {
            eprintln!("error: {}: {error}", file.display());
            ExitCode::from(2)
        }
    }
}
