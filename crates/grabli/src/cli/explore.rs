//! `grabli explore`: seeded random mixes of faults.

use std::path::{Path, PathBuf};

use clap::Args;
use grabli_history::Habits;
use grabli_judge::counted;
use grabli_judge::{Case, Redactor, Verdict};
use grabli_report::{Exit, plain};
use grabli_scenario::{Span, Suite};

use super::outputs::{make_folder, unwritable};
use super::print;
use super::target::{Jobs, Target, USUAL_SEED};
use crate::explore::{Explorer, Trial};
use crate::{Error, Pool, Session};

/// Seeds that are named for one doubt, and doubts that are shown.
const SHOWN: usize = 5;

#[derive(Args)]
#[command(mut_arg("seed", |seed| seed.help("The first seed")))]
pub(super) struct Arguments {
    /// How many mixes to try
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    seeds: u32,
    /// The most faults in one mix
    #[arg(long, value_name = "K", default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..=12))]
    faults: u8,
    /// Where a failure's scenario file, pcap and console log go
    #[arg(long, value_name = "FOLDER", default_value = "grabli-out")]
    out: PathBuf,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    target: Target,
}

pub(super) fn run(mut arguments: Arguments) -> Result<u8, Error> {
    // The runs have the seed of a plain `check`, so that it repeats them exactly.
    let first = std::mem::replace(&mut arguments.target.seed, USUAL_SEED);
    let last = first.saturating_add(u64::from(arguments.seeds) - 1);
    let profile = arguments.target.apply(arguments.target.file.read()?)?;
    profile.catalogue(&[])?;
    let session = arguments.target.session(profile)?;
    make_folder(&arguments.out)?;

    let (lab, terminal) = super::open_lab_with_progress()?;
    let session = session.working_in(lab.0.folder());
    let mut pool = Pool::new(&lab.0, arguments.jobs.of(&session))?;
    let watched = super::watch(&session, &mut pool, &terminal)?;
    let habits = match &watched.habits {
        Ok(habits) => habits,
        Err(why) if why.verdict == Verdict::Fail => return Ok(Exit::RakeFound.code()),
        Err(_) => return Ok(Exit::NoVerdict.code()),
    };
    let explorer = Explorer::new(&session, &watched, habits);
    let device = plain(&session.device_info().description);
    let most = counted(arguments.faults.into(), "fault");
    print(&format!(
        "Exploring {device} with seeds {first} to {last}, and up to {most} in each.\n"
    ))?;
    if !explorer.fitted.owes_delivery {
        print("It publishes at QoS 0, which promises no delivery, so losses do not count.\n")?;
    }

    let began = std::time::Instant::now();
    let progress = |seed: u64| {
        let left = (seed > first)
            .then(|| began.elapsed().mul_f64((last - seed) as f64 / (seed - first) as f64));
        let left = left.map(|it| format!(", about {} left", Span(it))).unwrap_or_default();
        terminal.status(&format!("seed {seed} of {last}{left}"));
    };
    let trials = explorer.search(&mut pool, first..=last, arguments.faults.into(), progress);
    terminal.clear();
    let mut trials = trials?;
    let Some(failed) = trials.pop_if(|it| it.judgement.verdict == Verdict::Fail) else {
        return conclude(&trials, Span(began.elapsed()));
    };

    print(&format!(
        "Seed {} fails, with {}.\n",
        failed.seed,
        counted(failed.mix.0.len(), "fault")
    ))?;
    terminal.status("shrinking");
    let shrunk = explorer.shrink(&mut pool, failed);
    terminal.clear();
    let target = arguments.target.spelt(&Redactor::new(&watched.history));
    Find { explorer, session: &session, habits, shrunk: shrunk? }.hand_over(
        &mut pool,
        &arguments.out,
        &target,
    )
}

struct Find<'a> {
    explorer: Explorer<'a>,
    session: &'a Session,
    habits: &'a Habits,
    shrunk: Trial,
}

impl Find<'_> {
    /// Runs it once more, for its capture and to see that it repeats.
    fn hand_over(self, pool: &mut Pool, folder: &Path, target: &str) -> Result<u8, Error> {
        let Trial { seed, mix, judgement } = self.shrunk;
        let (mut scenario, mut outcome) = self.explorer.run(pool.first(), seed, &mix)?;
        let repeats = outcome.judgement.verdict == Verdict::Fail;
        outcome.judgement = judgement;
        let history = outcome.history.clone().unwrap_or_default();
        let faults =
            Vec::from_iter(history.faults.iter().map(|it| &*it.description)).join(", then ");
        scenario.title = format!("The device does not survive this: {faults}");

        let file = folder.join(format!("{}.yaml", scenario.id));
        std::fs::write(&file, self.explorer.file(seed, &mix, &scenario.title))
            .map_err(|error| unwritable(&file, &error))?;
        grabli_report::write_run(
            &Case::new(&history, self.habits, &self.session.terms),
            folder,
            &scenario.id.0,
        )?;
        let file = plain(&file.to_string_lossy());
        let again = format!("grabli check --scenario {} {target}", shell_words::quote(&file));
        let failure = grabli_report::render(&outcome.result(Suite::Own, &scenario), &again);
        let script = self.explorer.fitted.script(&mix);
        print(&format!(
            "It shrinks to {}, in {file}:\n\n{script}\n{failure}",
            counted(mix.0.len(), "fault")
        ))?;
        if !repeats {
            print(
                "A second run of it did not fail: the device has randomness or races of its own.\n",
            )?;
        }
        Ok(Exit::RakeFound.code())
    }
}

fn conclude(trials: &[Trial], took: Span) -> Result<u8, Error> {
    let mut doubts: Vec<(&str, Vec<String>)> = Vec::new();
    for trial in trials.iter().filter(|it| it.judgement.verdict != Verdict::Pass) {
        let why = trial.judgement.findings.first().map_or("it did not apply", |it| &it.summary);
        match doubts.iter_mut().find(|(known, _)| *known == why) {
            Some((_, seeds)) => seeds.push(trial.seed.to_string()),
            None => doubts.push((why, vec![trial.seed.to_string()])),
        }
    }
    for (why, seeds) in doubts.iter().take(SHOWN) {
        let more = if seeds.len() > SHOWN { ", …" } else { "" };
        print(&format!(
            "INCONCLUSIVE seed {}{more}: {}\n",
            seeds[..seeds.len().min(SHOWN)].join(", "),
            plain(why)
        ))?;
    }
    let inconclusive: usize = doubts.iter().map(|(_, seeds)| seeds.len()).sum();
    let tried = counted(trials.len(), "seed");
    if inconclusive > 0 {
        print(&format!("No rake in {tried}, but {inconclusive} of them gave no verdict.\n"))?;
        return Ok(Exit::NoVerdict.code());
    }
    print(&format!("No rake in {tried}, in {took}.\n"))
}
