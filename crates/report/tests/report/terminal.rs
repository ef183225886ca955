use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use grabli_report::{Baseline, Plan, Results, ScenarioResult, Shard, Terminal, plain, render};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::bench::*;

const AGAIN: &str = "grabli check --only {id} --seed 7";

fn show(terminal: Terminal, mut results: Results, baseline: Option<Baseline>, minutes: u64) {
    let estimate = Some(Duration::from_secs(60 * minutes));
    terminal.begin(&results, &Plan { scenarios: results.scenarios.len(), estimate });
    for result in &mut results.scenarios {
        result.standing = baseline.as_ref().and_then(|it| it.standing(result));
        terminal.started(&result.id);
        terminal.finished(result);
    }
    let comparison = baseline.map(|it| it.compare(&results));
    terminal.end(&results, comparison.as_ref(), Path::new("grabli-out"));
}

fn transcript(results: Results, baseline: Option<Results>, minutes: u64) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    let terminal = Terminal::writing_to(File::create(&file).unwrap(), AGAIN.into());
    show(terminal, results, baseline.map(Baseline::from), minutes);
    fs::read_to_string(file).unwrap()
}

#[test]
fn a_run_with_each_verdict() {
    let mut twice = failed("lost-on-429", "nothing-lost");
    twice.findings.extend(failed("", "backlog-kept").findings);
    let mut results = results([
        passed("lost-on-5xx"),
        skipped("mqtt-session", "the device speaks no MQTT"),
        twice,
        doubted("retry-after", "the fault \"answer 429\" never bit"),
        waived(failed("long-outage", "backlog-kept")),
        passed("lost-on-408"),
        waived(passed("duplicates")),
        skipped("mqtt-keepalive", "the device speaks no MQTT"),
        skipped("cert-expired", "the device does not use TLS"),
    ]);
    results.shard = Some(Shard { index: 2, of: 3 });
    results.clock_note = Some("timer_create does not follow it".into());
    insta::assert_snapshot!(transcript(results, None, 4));
}

#[test]
fn a_run_against_a_baseline() {
    let recovering = |seconds| ScenarioResult { recovery_seconds: Some(seconds), ..passed("slow") };
    let before = results([
        failed("was-mended", "recovers"),
        failed("still-fails", "nothing-lost"),
        passed("broke"),
        passed("dropped-out"),
        recovering(20.0),
    ]);
    let mut now = results([
        passed("was-mended"),
        failed("still-fails", "nothing-lost"),
        failed("broke", "nothing-lost"),
        skipped("dropped-out", "the device does not use TLS"),
        recovering(300.0),
    ]);
    now.device.flash_bytes = Some(51_000);
    now.traffic.as_mut().unwrap().requests_per_day = 8640.0;
    insta::assert_snapshot!(transcript(now, Some(before), 0));
}

#[test]
fn a_finding_that_all_share_is_told_once() {
    let silent = |number| ScenarioResult {
        device_seconds: 0.0,
        ..doubted(&format!("scenario-{number}"), "the device never connected")
    };
    insta::assert_snapshot!(transcript(results(Vec::from_iter((1..=12).map(silent))), None, 0));
}

#[test]
fn a_scenario_that_never_ran_offers_no_fix() {
    let ran = failed("a", "run");
    assert!(render(&ran, AGAIN).contains("fix:"));
    assert!(!render(&ScenarioResult { device_seconds: 0.0, ..ran }, AGAIN).contains("fix:"));
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    show(Terminal::writing_to(writer, AGAIN.into()), results([passed("a"), hostile()]), None, 0);
}

#[test]
fn device_text_stays_text() {
    let text = render(&hostile(), AGAIN);
    assert_eq!(text.matches(HOSTILE_AS_TEXT).count(), 3, "{text}");
    assert_eq!(plain("Датчик «кухня» 23 °C \\ 温度"), "Датчик «кухня» 23 °C \\ 温度");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn plain_text_has_no_controls(text in r"[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}a-z]*") {
        let safe = plain(&text);
        prop_assert!(safe.chars().all(|it| it == ' ' || it.is_ascii_graphic()));
        prop_assert_eq!(plain(&safe), safe);
    }
}
