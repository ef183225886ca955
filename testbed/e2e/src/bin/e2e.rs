//! `cargo xtask e2e`: all the proofs, side by side on shared servers, as a checklist.

use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use clap::Parser;
use grabli::{Error, Pool, open_lab};
use grabli_e2e::{Proof, Prover, Ran, proofs};
use grabli_report::Terminal;
use grabli_scenario::{Catalogue, DeviceKind, Expected, Span};

/// Reproduces each rake on the reference device, and shows its cure.
#[derive(Parser)]
#[command(name = "cargo xtask e2e")]
struct Arguments {
    /// By default, every suite but `pipeline` and `soak`
    #[arg(value_name = "ID|SUITE", value_delimiter = ',')]
    names: Vec<String>,
    /// By default, both
    #[arg(long, value_name = "host|qemu")]
    device: Option<DeviceKind>,
    /// Show the evidence and the time of every run
    #[arg(long, short)]
    verbose: bool,
}

fn main() -> ExitCode {
    // insta shows a snapshot's diff, and then panics. The checklist says the rest.
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.payload_as_str().is_some_and(|text| text.starts_with("snapshot assertion")) {
            usual(panic);
        }
    }));
    ExitCode::from(run(&Arguments::parse()).unwrap_or_else(Error::report))
}

fn run(arguments: &Arguments) -> Result<u8, Error> {
    let (started, catalogue) = (Instant::now(), Catalogue::built_in()?);
    let proofs = proofs(&catalogue.select(&arguments.names)?, arguments.device)?;
    if proofs.is_empty() {
        return Err(Error::input("none of these scenarios runs on that device"));
    }
    let terminal = Terminal::new(String::new());
    let lab = open_lab(move |text| {
        terminal.status(text);
        if text.starts_with("built") {
            terminal.clear();
        }
    })?;

    let checklist = Mutex::new(Checklist {
        proofs: &proofs,
        ran: proofs.iter().map(|_| None).collect(),
        printed: 0,
        verbose: arguments.verbose,
    });
    let prover = Prover::new(lab.0.folder());
    let numbered: Vec<_> = proofs.iter().enumerate().collect();
    // Short runs often wait for the engine, so one more fills the gaps.
    let outcomes =
        Pool::new(&lab.0, Pool::usual_size() + 1)?.map(&numbered, |servers, (at, proof)| {
            let ran = proof.verify(prover.run(proof, servers)?);
            checklist.lock().expect("printing does not panic").add(*at, ran);
            Ok(())
        });
    outcomes.into_iter().flatten().collect::<Result<(), _>>()?;

    let ran: Vec<_> = checklist
        .into_inner()
        .expect("printing does not panic")
        .ran
        .into_iter()
        .flatten()
        .collect();
    let wrong = ran.iter().filter(|it| it.problem.is_some()).count();
    let device_time =
        Span(Duration::from_secs_f64(ran.iter().map(|it| it.result.device_seconds).sum()));
    println!(
        "\n{} runs, {wrong} wrong: {device_time} of device time in {}",
        ran.len(),
        Span(started.elapsed())
    );
    Ok(u8::from(wrong > 0))
}

/// Prints each scenario once all its runs, and all before it, have ended.
struct Checklist<'a> {
    proofs: &'a [Proof],
    ran: Vec<Option<Ran>>,
    printed: usize,
    verbose: bool,
}

impl Checklist<'_> {
    fn add(&mut self, at: usize, ran: Ran) {
        self.ran[at] = Some(ran);
        for group in self.proofs[self.printed..].chunk_by(|a, b| a.scenario.id == b.scenario.id) {
            let ran = self.ran[self.printed..][..group.len()].iter().map(Option::as_ref);
            let Some(ran) = ran.collect::<Option<Vec<_>>>() else { return };
            if self.printed == 0 || self.proofs[self.printed - 1].suite != group[0].suite {
                println!("\n{}", group[0].suite);
            }
            self.print(&group.iter().zip(ran).collect::<Vec<_>>());
            self.printed += group.len();
        }
    }

    fn print(&self, runs: &[(&Proof, &Ran)]) {
        let mark = |expected, done: &str| match runs
            .iter()
            .all(|(proof, ran)| proof.expected != expected || ran.problem.is_none())
        {
            true => format!("✓ {done}"),
            false => format!("✗ {}", done.to_uppercase()),
        };
        let scenario = &runs[0].0.scenario;
        let rake = scenario.rake.map(|number| format!("{number}.")).unwrap_or_default();
        println!(
            "{rake:>4} {:23} {}  {}  {}",
            scenario.id,
            mark(Expected::Faulty, "reproduced"),
            mark(Expected::Cured, "cured"),
            scenario.title
        );
        for (proof, ran) in runs.iter().filter(|(_, ran)| self.verbose || ran.problem.is_some()) {
            println!(
                "\n{} {} ({:.2} s)",
                proof.name(),
                ran.problem.as_deref().unwrap_or_default(),
                ran.result.wall_seconds
            );
            println!("{}", grabli_report::render(&ran.result, "cargo xtask e2e {id}"));
        }
    }
}
