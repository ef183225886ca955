//! The page as a real browser sees it. The last pages stay in `target/tmp`, to be looked at.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use grabli_report::{Baseline, Comparison, Results, Timeline, write_html};
use grabli_scenario::ScenarioId;
use serde::Deserialize;

use crate::bench::*;

/// What `probe.html` writes down.
#[derive(Deserialize)]
struct Seen {
    title: String,
    heading: String,
    checklist: Vec<String>,
    inferred: Vec<String>,
    baseline: Vec<String>,
    scenarios: Vec<Section>,
    /// Elements that run or load something.
    active: usize,
    dead_links: usize,
    overflows: bool,
}

#[derive(Deserialize)]
struct Section {
    id: String,
    open: bool,
    evidence: Vec<String>,
    lanes: Vec<String>,
    tips: Vec<String>,
    captions: Vec<String>,
    points: Vec<usize>,
    bars: usize,
}

fn write(name: &str, results: &Results, runs: &[Run], comparison: Option<&Comparison>) -> PathBuf {
    let ids = results.scenarios.iter().map(|it| ScenarioId::clone(&it.id));
    let timelines = ids.zip(runs.iter().map(|run| Timeline::of(&run.case()))).collect();
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name).join("report.html");
    write_html(results, &timelines, comparison, &path).unwrap();
    path
}

fn open(page: &Path) -> Seen {
    let probe = page.with_file_name("probe.html");
    fs::write(&probe, include_str!("probe.html")).unwrap();
    let profile = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let run = |browser| {
        Command::new(browser)
            // Its sandbox does not start as root, or in most containers.
            .args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"])
            .args(["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"])
            .args(["--allow-file-access-from-files", "--dump-dom"])
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .arg(&probe)
            .output()
    };
    let browsers = ["chromium", "chromium-browser", "google-chrome"];
    let output = browsers.into_iter().find_map(|it| run(it).ok()).expect("install chromium");
    let dom = String::from_utf8_lossy(&output.stdout);
    let json = dom.split_once("<pre>").and_then(|(_, rest)| rest.split_once("</pre>"));
    serde_json::from_str(json.unwrap_or_default().0)
        .unwrap_or_else(|error| panic!("{error}: {}", String::from_utf8_lossy(&output.stderr)))
}

/// Readings 11 and 12 are dropped, 20 is stored twice, and 30 is cut off by the end of the run.
fn lossy(path: &str, fault: &str) -> Run {
    let mut run = Run::new(1, 900.0);
    run.path = path.into();
    run.fault(fault, 310.0, 370.0);
    for seq in 1..=30 {
        run.post(
            0,
            30.0 * f64::from(seq),
            seq,
            if [11, 12, 30].contains(&seq) { 429 } else { 201 },
        );
        if seq == 20 {
            run.post(0, 610.0, seq, 201);
        }
    }
    run
}

/// Each device tries seven times in an outage, with waits that double, and once after it.
fn outage(instances: u32, jitter: f64) -> Run {
    let mut random = fastrand::Rng::with_seed(1);
    let mut posts = Vec::new();
    for instance in 0..instances {
        let mut seconds = 20.0;
        for attempt in 0..7 {
            posts.push((seconds, instance, 503));
            seconds += f64::from(2 << attempt) * (1.0 - jitter * random.f64());
        }
        posts.push((seconds.max(150.0), instance, 201));
    }
    posts.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut run = Run::new(instances, 300.0);
    run.fault("answer 503", 15.0, 150.0);
    posts
        .into_iter()
        .for_each(|(seconds, instance, status)| run.post(instance, seconds, 1, status));
    run
}

#[test]
fn the_page_shows_the_checklist_and_each_run() {
    let now = results([
        passed("jittered"),
        failed("lost-on-429", "nothing-lost"),
        failed("in-step", "retries-spread"),
        failed("fleet", "retries-spread"),
        doubted("свой-сценарий", "the fault never bit"),
        skipped("mqtt-session", "the device speaks no MQTT"),
    ]);
    let runs =
        [outage(4, 0.5), lossy("/v1/readings", "answer 429"), outage(4, 0.0), outage(1000, 0.5)];
    let mut before = results([failed("jittered", "retries-spread")]);
    before.device.flash_bytes = Some(40_000);
    let comparison = Baseline::from(before).compare(&now);
    let seen = open(&write("page", &now, &runs, Some(&comparison)));

    assert_eq!(seen.heading, "Rakes in 3 scenarios");
    assert_eq!(seen.checklist[..2], ["pass jittered", "fail lost-on-429"]);
    assert_eq!(seen.inferred, now.inferred);
    assert_eq!(seen.baseline[2..], ["fixed", "jittered", "flash", "40,000 B -> 48,200 B (+20.5%)"]);
    assert_eq!((seen.active, seen.dead_links, seen.overflows), (0, 0, false));

    let [lossy, in_step, fleet, _, jittered, _] = &seen.scenarios[..] else { panic!("not six") };
    assert_eq!((&*lossy.id, lossy.open), ("lost-on-429", true));
    assert_eq!((&*jittered.id, jittered.open), ("jittered", false));
    assert_eq!(
        lossy.lanes.join("; "),
        "fault: 1: answer 429; answered 201: 28; answered 429: 3; \
         stored: 26; duplicated: 1; lost: 2; still on its way: 1"
    );
    assert!(lossy.tips.contains(&"05:30.0  POST /v1/readings  seq=11  -> 429".into()));
    assert!(lossy.tips.contains(&"10:00.0  seq=20, sent 2 times, stored at 10:00.0".into()));
    assert_eq!(
        in_step.captions,
        ["The wait after each attempt, during “answer 503”, is the same for all 4 devices"]
    );
    assert_eq!(jittered.captions, ["The wait after each attempt, during “answer 503”"]);
    assert_eq!(in_step.lanes.last().unwrap(), "stored on a retry: 4");
    assert!(in_step.open && !fleet.open, "a finding that is shared is opened once");
    assert_eq!((&in_step.points[..], in_step.bars), (&[6; 4][..], 0));
    assert_eq!(
        fleet.captions,
        ["Arrivals per second from 1,000 devices: the peak is 1,000, at 00:20.0"]
    );
    assert!(fleet.points.is_empty() && fleet.bars > 100);
}

#[test]
fn hostile_text_stays_text_and_secrets_stay_out() {
    let mut results = results([hostile(), skipped(HOSTILE, &"wide".repeat(500))]);
    results.device.description = HOSTILE.into();
    results.inferred = vec![HOSTILE.into()];
    let run = lossy(&format!("/{TOKEN}/</title><img src=x>\u{202e}"), HOSTILE);
    let page = write("hostile", &results, &[run], None);
    assert!(!fs::read_to_string(&page).unwrap().contains(TOKEN));

    let seen = open(&page);
    assert_eq!((seen.active, seen.overflows), (0, false));
    assert_eq!(seen.title, format!("grabli: {HOSTILE_AS_TEXT}"));
    assert_eq!(seen.inferred, [HOSTILE_AS_TEXT]);
    let section = &seen.scenarios[0];
    assert_eq!(section.evidence[0], HOSTILE_AS_TEXT);
    let tip = r"00:30.0  POST /[redacted]/</title><img src=x>\u{202e}  seq=1  -> 201";
    assert!(section.tips.contains(&tip.into()), "{:?}", section.tips);
}

#[test]
fn waits_are_plotted_only_if_they_are_not_the_usual_interval() {
    for (gap, is_plotted) in [(30.0, false), (2.0, true)] {
        let mut run = Run::new(1, 300.0);
        run.fault("answer 503", 0.0, 300.0);
        (0..6).for_each(|number| run.post(0, gap * f64::from(number), number, 503));
        let page = write("waits", &results([passed("a")]), &[run], None);
        assert_eq!(fs::read_to_string(page).unwrap().contains("<polyline"), is_plotted);
    }
}

#[test]
fn the_page_does_not_grow_with_the_run() {
    let mut restless = Run::new(1, 20_000.0);
    for number in 0..20_000 {
        let seconds = f64::from(number);
        restless.fault(&format!("fault {number}"), seconds, seconds + 1.0);
        restless.post(0, seconds, number, 201 + (number % 300) as u16);
    }
    for (name, run) in [("restless", restless), ("fleet", outage(10_000, 1.0))] {
        let page = write(name, &results([passed(name)]), &[run], None);
        let size = page.metadata().unwrap().len();
        assert!(size < 250_000, "{name} takes {size} bytes");
    }
}
