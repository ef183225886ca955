//! What ten times the work costs.

use std::hint::black_box;
use std::time::{Duration, Instant};

use grabli::{Error, Outcome};
use grabli_e2e::Reference;
use grabli_judge::{Case, Terms, Verdict, judge};
use grabli_lab::Lab;
use grabli_report::{Results, Timeline, write_html};
use grabli_scenario::{Catalogue, Check, DeviceKind};

use crate::measure::{check, median, quiet_for};

pub(crate) fn run(_: &Lab) -> Result<(), Error> {
    println!(
        "| Work | Wall time | Peak memory | Ten times as much | Ratios |\n|---|---|---|---|---|"
    );
    let host = |options: &str| Reference::new(DeviceKind::Host, options);
    let quiet = |options: &str, time: &str| {
        let project = Reference::project(&host(options), "")?;
        project.write(
            "quiet.yaml",
            quiet_for(time).replace("[steady]", "[backlog-kept, nothing-duplicated]"),
        );
        check(&project, &["--scenario", "quiet.yaml"])
    };
    let fleet = |devices: u32| {
        let (per_second, queue) = (devices / 10, devices / 5);
        let thresholds = format!(
            "thresholds: {{ fleet-herd: {{ devices: {devices}, per_second: {per_second}, queue: {queue} }} }}"
        );
        check(&Reference::project(&host(""), &thresholds)?, &["--only", "fleet-herd"])
    };
    let rows = [
        ("A herd of 10,000 devices", fleet(10_000)?, fleet(100_000)?),
        ("5 days at a reading a minute", quiet("", "5d")?, quiet("", "50d")?),
        ("A day at a reading in 10 s", quiet("interval=10s", "1d")?, quiet("interval=1s", "1d")?),
    ];
    for (work, small, large) in rows {
        let [(time, memory), (more_time, more_memory)] =
            [small, large].map(|it| (it.wall.as_secs_f64(), it.peak_megabytes));
        let ratios = format!("{:.1}× and {:.1}×", more_time / time, more_memory / memory);
        println!(
            "| {work} | {time:.1} s | {memory:.0} MB | {more_time:.1} s, {more_memory:.0} MB | {ratios} |"
        );
    }
    Ok(())
}

pub(crate) fn judging(lab: &Lab) -> Result<(), Error> {
    println!("| Exchanges | Time to judge | Size of the HTML report |\n|---|---|---|");
    let catalogue = Catalogue::built_in()?;
    let entry = catalogue.get("lost-on-5xx")?;
    for exchanges in [100_000, 1_000_000] {
        let ((history, habits), terms) = (grabli_e2e::sample(exchanges), Terms::default());
        let checks = [Check::NothingLost, Check::NothingDuplicated, Check::Recovers];
        let time = || {
            let (case, started) = (Case::new(&history, &habits, &terms), Instant::now());
            black_box(judge(&case, &checks));
            started.elapsed()
        };
        let seconds = median(Vec::from_iter((0..5).map(|_| time()))).as_secs_f64();

        let case = Case::new(&history, &habits, &terms);
        let (judgement, wall) = (judge(&case, &checks), Duration::ZERO);
        assert_eq!(judgement.verdict, Verdict::Pass);
        let outcome =
            Outcome { judgement, history: None, skipped_because: None, peak_stack: None, wall };
        let result = outcome.result(entry.suite, &entry.scenario);
        let timelines = [(result.id.clone(), Timeline::of(&case))];
        let results = Results { scenarios: vec![result], ..Results::default() };
        let page = lab.folder().join("report.html");
        write_html(&results, &timelines.into(), None, &page)?;
        println!("| {exchanges} | {seconds:.2} s | {} KB |", page.metadata()?.len() / 1000);
    }
    Ok(())
}
