//! `grabli check`: the release gate.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use clap::Args;
use grabli_history::Habits;
use grabli_judge::{Case, Redactor};
use grabli_link::Timekeeping;
use grabli_report::{Baseline, ClockUsed, Exit, Plan, Results, Shard, Terminal, Timeline, Traffic};
use grabli_scenario::{Profile, Scenario, Subject, Suite};

use super::outputs::{CLEAN_RUN, Outputs, PAGE};
use super::target::{Jobs, Target};
use crate::{Error, Pool, Session, Watched, inferred, open_lab};

#[derive(Args)]
pub(super) struct Arguments {
    /// Only these scenarios and suites
    #[arg(long, value_name = "ID|SUITE,...", value_delimiter = ',')]
    only: Vec<String>,
    /// A scenario of your own. It runs alone, unless --only names more
    #[arg(long, value_name = "FILE")]
    scenario: Vec<PathBuf>,
    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// The last release's JSON: fail only on new rakes and on lost coverage
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Run part I of N, for a CI matrix
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<Shard>,
    /// Where the HTML report, the pcaps and the console logs go
    #[arg(long, value_name = "FOLDER", default_value = "grabli-out")]
    out: PathBuf,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    target: Target,
}

pub(super) fn run(arguments: Arguments) -> Result<u8, Error> {
    let outputs = Outputs {
        folder: &arguments.out,
        json: arguments.json.as_deref(),
        junit: arguments.junit.as_deref(),
    };
    outputs.forget_earlier(arguments.baseline.as_deref())?;
    let profile = arguments.target.apply(arguments.target.file.read()?)?;
    let scenarios = arguments.select(&profile)?;
    let baseline = arguments.baseline.as_deref().map(Baseline::read).transpose()?;
    let session = arguments.target.session(profile)?;
    outputs.prepare(scenarios.iter().map(|(_, scenario)| &scenario.id))?;

    // The clean run shows which of the arguments are credentials, so `again` is known only then.
    let (early, late) = (Arc::new(Terminal::new(String::new())), Arc::new(OnceLock::new()));
    let terminals = (early.clone(), late.clone());
    let lab = open_lab(move |text| terminals.1.get().unwrap_or(&*terminals.0).status(text))?;
    let session = session.working_in(lab.0.folder());
    let jobs = arguments.jobs.of(&session);
    let mut pool = Pool::new(&lab.0, jobs.min(scenarios.len()))?;

    early.status(&format!("watching a clean run of {}", session.device_info().description));
    let watched = session.watch(pool.first());
    early.clear();
    let watched = watched?;
    let terminal = late.get_or_init(|| outputs.terminal(arguments.again(&watched)));
    let unknown = Habits::default();
    let habits = watched.habits.as_ref().unwrap_or(&unknown);
    grabli_report::write_run(
        &Case::new(&watched.history, habits, &session.terms),
        &arguments.out,
        CLEAN_RUN,
    )?;
    let mut results = Results { shard: arguments.shard, ..preamble(&session, &watched) };
    let estimate = session.wall_time(&watched, scenarios.iter().map(|(_, it)| it), jobs);
    terminal.begin(&results, &Plan { scenarios: scenarios.len(), estimate });

    let length = |(_, scenario): &(_, _)| session.device_time(scenario, habits);
    let finished = pool.map_by_length(&scenarios, length, |servers, (suite, scenario)| {
        terminal.started(&scenario.id);
        let outcome = session.run(servers, &watched, scenario)?;
        let mut result = outcome.result(*suite, scenario);
        result.waiver = session.profile.waiver(&scenario.id).map(Into::into);
        result.standing = baseline.as_ref().and_then(|baseline| baseline.standing(&result));
        let case =
            outcome.history.as_ref().map(|history| Case::new(history, habits, &session.terms));
        case.iter()
            .try_for_each(|case| grabli_report::write_run(case, &arguments.out, &scenario.id.0))?;
        terminal.finished(&result);
        Ok((result, case.as_ref().map(Timeline::of), outcome.peak_stack))
    });
    let mut timelines = BTreeMap::new();
    for run in finished.into_iter().flatten() {
        let (result, timeline, peak_stack) = run.inspect_err(|_| terminal.clear())?;
        timelines.extend(timeline.map(|timeline| (result.id.clone(), timeline)));
        results.device.peak_stack_bytes = results.device.peak_stack_bytes.max(peak_stack);
        results.scenarios.push(result);
    }
    results.servers = pool.first().versions()?;

    let comparison = baseline.map(|baseline| baseline.compare(&results));
    grabli_report::write_html(
        &results,
        &timelines,
        comparison.as_ref(),
        &arguments.out.join(PAGE),
    )?;
    outputs.write(&results)?;
    terminal.end(&results, comparison.as_ref(), &arguments.out);
    Ok(Exit::of(&results).code())
}

impl Arguments {
    fn select(&self, profile: &Profile) -> Result<Vec<(Suite, Scenario)>, Error> {
        let catalogue = profile.catalogue(&self.scenario)?;
        let mut names = self.only.clone();
        if names.is_empty() {
            names.extend(self.scenario.iter().map(|file| grabli_scenario::ScenarioId::of(file).0));
        }
        let is_named =
            |id: &_| names.iter().any(|name| catalogue.get(name).is_ok_and(|it| it.id() == id));
        let mut entries = catalogue.select(&names)?;
        entries.retain(|entry| entry.scenario.subject == Subject::Device || is_named(entry.id()));
        let Shard { index, of } = self.shard.unwrap_or(Shard { index: 1, of: 1 });
        if entries.len() < index as usize {
            return Err(Error::input(format!(
                "there are only {} scenarios to run, so part {index} is empty",
                entries.len()
            )));
        }
        let shard = entries.into_iter().skip(index as usize - 1).step_by(of as usize);
        shard.map(|entry| Ok((entry.suite, profile.fit(entry)?))).collect()
    }

    /// The command that runs the scenario `{id}` alone.
    fn again(&self, watched: &Watched) -> String {
        let own = self
            .scenario
            .iter()
            .map(|file| format!("--scenario {} ", shell_words::quote(&file.to_string_lossy())));
        let target = self.target.spelt(&Redactor::new(&watched.history));
        format!("grabli check --only {{id}} {}{target}", String::from_iter(own))
    }
}

fn shard(text: &str) -> Result<Shard, String> {
    let numbers = text
        .split_once('/')
        .and_then(|(index, of)| index.trim().parse().ok().zip(of.trim().parse().ok()));
    let shard = numbers
        .filter(|(index, of)| (1..=*of).contains(index))
        .map(|(index, of)| Shard { index, of });
    shard.ok_or_else(|| "write I/N with I from 1 to N, such as 2/4".into())
}

fn heading(session: &Session) -> Results {
    Results {
        format: Results::FORMAT,
        seed: session.seed,
        grabli: env!("CARGO_PKG_VERSION").into(),
        device: session.device_info(),
        ..Results::default()
    }
}

/// The results before any scenario has run.
fn preamble(session: &Session, watched: &Watched) -> Results {
    let (clock, clock_note) = match &watched.history.setup.timekeeping {
        Timekeeping::Warped => (ClockUsed::Warp, None),
        Timekeeping::WarpedExcept(timer) => {
            (ClockUsed::Warp, Some(format!("{timer} does not follow device time")))
        }
        Timekeeping::Real { unwarpable, .. } => {
            (ClockUsed::Real, unwarpable.as_ref().map(|why| format!("it cannot be warped: {why}")))
        }
    };
    let (habits, redactor) = (watched.habits.as_ref().ok(), Redactor::new(&watched.history));
    Results {
        clock,
        clock_note,
        inferred: habits
            .into_iter()
            .flat_map(inferred::sentences)
            .map(|it| redactor.redact(&it).into())
            .collect(),
        traffic: habits.map(|it| Traffic {
            requests_per_day: it.requests_per_day.round(),
            bytes_per_day: it.bytes_per_day.round(),
        }),
        ..heading(session)
    }
}
