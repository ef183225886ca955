//! `cargo xtask bench`: the figures in `docs/performance.md`, as rows of its tables.

mod clock;
mod hub;
mod measure;
mod pipeline;
mod scale;
mod steady;
mod tap;
mod verdict;

use std::process::ExitCode;

use grabli::{Error, open_lab};
use grabli_lab::Lab;

type Part = fn(&Lab) -> Result<(), Error>;

/// It takes most of an hour.
const ONLY_BY_NAME: &str = "steady";
const PARTS: &[(&str, Part)] = &[
    ("clock", clock::speeds),
    ("timeouts", clock::false_timeouts),
    ("e2e", verdict::e2e),
    ("check", verdict::check),
    ("tap", tap::overhead),
    ("hub", hub::subscribers),
    ("pipeline", pipeline::run),
    ("scale", scale::run),
    ("judge", scale::judging),
    (ONLY_BY_NAME, steady::repeats),
];

fn main() -> ExitCode {
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    let run = || {
        if let Some(unknown) = wanted.iter().find(|name| PARTS.iter().all(|(part, _)| part != name))
        {
            let error =
                grabli_scenario::InputError::new(format!("the benchmark has no part `{unknown}`"));
            return Err(error.suggesting(unknown, PARTS.iter().map(|(part, _)| *part)).into());
        }
        let lab = open_lab(|text| eprintln!("{text}"))?;
        for image in ["nginx", "mosquitto", "qemu"] {
            lab.0.image(image)?;
        }
        let is_wanted = |name: &str| {
            wanted.is_empty() && name != ONLY_BY_NAME || wanted.iter().any(|it| it == name)
        };
        for (name, part) in PARTS.iter().filter(|(name, _)| is_wanted(name)) {
            println!("\n## {name}\n");
            part(&lab.0)?;
        }
        Ok(0)
    };
    hub::serve_as_cloud().unwrap_or_else(run).unwrap_or_else(Error::report).into()
}
