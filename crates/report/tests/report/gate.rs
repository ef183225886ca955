use std::fs;
use std::path::Path;

use grabli_judge::Verdict;
use grabli_report::Standing::{Fixed, Known, LostCoverage, New};
use grabli_report::{Baseline, Comparison, Exit, Measure, Results, ScenarioResult, Traffic};
use grabli_scenario::InputError;

use crate::bench::*;

const MINIMAL: &str = r#"{"format": 1, "seed": 7, "scenarios": [
  {"id": "lost-on-429", "verdict": "fail", "device_seconds": 900.0, "wall_seconds": 0.2, "findings": []}]}"#;

fn read(bytes: impl AsRef<[u8]>) -> Result<Baseline, InputError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Baseline::read(file.path())
}

fn exit(before: &[ScenarioResult], now: &[ScenarioResult]) -> u8 {
    let (baseline, mut now) = (Baseline::from(results(before)), results(now));
    now.scenarios.iter_mut().for_each(|it| it.standing = baseline.standing(it));
    Exit::of(&now).code()
}

#[test]
fn each_pair_of_verdicts_has_its_standing() {
    let all = [passed("a"), failed("a", "recovers"), doubted("a", "?"), skipped("a", "-")];
    let table = [
        (&all[0], [None, Some(New), Some(LostCoverage), Some(LostCoverage)]),
        (&all[1], [Some(Fixed), Some(Known), Some(LostCoverage), Some(LostCoverage)]),
        (&all[2], [None, Some(New), Some(Known), None]),
        (&all[3], [None, Some(New), None, None]),
        (&failed("another", "recovers"), [None, Some(New), None, None]),
    ];
    for (before, expected) in table {
        let baseline = Baseline::from(results([before.clone()]));
        assert_eq!(all.each_ref().map(|now| baseline.standing(now)), expected, "{before:?}");
    }
}

#[test]
fn a_known_rake_does_not_hide_a_new_one_in_its_scenario() {
    let one = failed("a", "recovers");
    let mut both = one.clone();
    both.findings.extend(failed("a", "nothing-lost").findings);
    assert_eq!(Baseline::from(results([one.clone()])).standing(&both), Some(New));
    assert_eq!(Baseline::from(results([both])).standing(&one), Some(Known));
}

#[test]
fn exit_codes_follow_the_table() {
    let (pass, fail) = (|| passed("p"), || failed("f", "recovers"));
    let (doubt, skip) = (|| doubted("d", "?"), || skipped("s", "-"));
    assert_eq!(exit(&[], &[pass(), skip()]), 0);
    assert_eq!(exit(&[], &[pass(), fail(), doubt()]), 1);
    assert_eq!(exit(&[], &[pass(), doubt()]), 3);
    assert_eq!(exit(&[], &[skip()]), 3);
    assert_eq!(exit(&[], &[]), 3);

    assert_eq!(exit(&[], &[waived(fail()), waived(doubt())]), 0);
    assert_eq!(exit(&[fail(), doubt()], &[fail(), doubt()]), 0);
    assert_eq!(exit(&[doubt()], &[doubt()]), 3, "nothing was judged");
    assert_eq!(exit(&[passed("s")], &[pass(), skip()]), 1);
    assert_eq!(exit(&[passed("d")], &[pass(), doubt()]), 1);
    assert_eq!(exit(&[passed("s")], &[pass(), waived(skip())]), 0);
}

#[test]
fn what_was_not_selected_is_not_lost() {
    let baseline = Baseline::from(results([passed("a"), passed("b"), failed("c", "recovers")]));
    assert_eq!(baseline.compare(&results([passed("a")])), Comparison::default());
}

#[test]
fn noise_is_no_change() {
    let run = |requests_per_day, recovery, stack| {
        let mut run = results([ScenarioResult { recovery_seconds: Some(recovery), ..passed("a") }]);
        run.traffic = Some(Traffic { requests_per_day, bytes_per_day: 0.0 });
        run.device.peak_stack_bytes = stack;
        run
    };
    let baseline = Baseline::from(run(1000.0, 20.0, Some(800)));
    let changed =
        |now| Vec::from_iter(baseline.compare(&now).changes.into_iter().map(|it| it.measure));
    assert_eq!(changed(run(1040.0, 35.0, None)), []);
    assert_eq!(
        changed(run(900.0, 45.0, Some(808))),
        [Measure::RequestsPerDay, Measure::PeakStack, Measure::Recovery(passed("a").id)]
    );
}

#[test]
fn a_baseline_opens_however_it_was_saved() {
    let marked = format!("\u{feff}{}", MINIMAL.replace('\n', "\r\n"));
    let utf_16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
    let extended = MINIMAL.replace("\"seed\"", "\"added_later\": [1], \"seed\"");
    let files: [Vec<u8>; 5] = [
        MINIMAL.into(),
        extended.into(),
        marked.clone().into(),
        utf_16(u16::to_le_bytes),
        utf_16(u16::to_be_bytes),
    ];
    for file in files {
        assert_eq!(read(file).unwrap().standing(&failed("lost-on-429", "any")), Some(Known));
    }
}

#[test]
fn what_is_no_baseline_is_refused_with_the_cause() {
    let cases = [
        (read(""), "it is empty"),
        (read("<?xml version=\"1.0\"?>"), "expected value at line 1 column 1"),
        (read(&MINIMAL[..60]), "EOF while parsing"),
        (read(r#"{"name": "app"}"#), "missing field `format`"),
        (read(MINIMAL.replace("fail", "bad")), "unknown variant `bad`"),
        (
            read(r#"{"format": 2, "runs": {}}"#),
            "has format 2, and this grabli reads up to format 1",
        ),
        (Baseline::read(Path::new("/dev/zero")), "larger than 32 MiB"),
        (Baseline::read(Path::new("no-such.json")), "cannot read no-such.json"),
    ];
    for (outcome, cause) in cases {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

/// Users keep such files. Never edit the sample: add one for each new format.
#[test]
fn a_stored_file_of_format_1_opens_and_loses_no_field() {
    let path = Path::new("tests/samples/format-1.json");
    let baseline = Baseline::read(path).unwrap();
    assert_eq!(baseline.standing(&failed("lost-on-429", "nothing-lost")), Some(Known));
    assert_eq!(baseline.standing(&result("lost-on-5xx", Verdict::Skipped)), Some(LostCoverage));

    let stored: serde_json::Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let results: Results = serde_json::from_value(stored.clone()).unwrap();
    assert_holds(&serde_json::to_value(results).unwrap(), &stored);
}

fn assert_holds(whole: &serde_json::Value, part: &serde_json::Value) {
    match (part.as_object(), part.as_array()) {
        (Some(fields), _) => fields.iter().for_each(|(key, it)| assert_holds(&whole[key], it)),
        (_, Some(items)) => (0..).zip(items).for_each(|(at, it)| assert_holds(&whole[at], it)),
        _ => assert_eq!(whole, part),
    }
}
