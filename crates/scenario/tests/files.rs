use std::path::Path;
use std::time::Duration;

use grabli_scenario::{
    Catalogue, InputError, Params, Profile, Scenario, ScenarioId, Source, Span, Step, Store, Suite,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const SCENARIO: &str = "\
title: Busy
params: { pause: 20s }
steps:
  - wait: { stored: 3 }
  - reply: { status: 429, retry_after: $pause, for: 5m }
  - recover: { within: 15m }
expect: [nothing-lost]
";

fn scenario(bytes: impl AsRef<[u8]>) -> Result<Scenario, InputError> {
    Scenario::parse(
        ScenarioId::default(),
        &Source::new("busy.yaml", bytes.as_ref())?,
        &Params::new(),
    )
}

fn profile(text: &str) -> Result<Profile, InputError> {
    let profile = Profile::parse(Source::new("grabli.yaml", text.as_bytes())?, Path::new(""))?;
    profile.catalogue(&[])?;
    Ok(profile)
}

#[test]
fn every_built_in_scenario_explains_itself_and_parses_in_each_variant() {
    for entry in Catalogue::built_in().unwrap().entries() {
        let Scenario { symptom, cause, fix, reproduce, .. } = &entry.scenario;
        assert!([symptom, cause, fix].iter().all(|text| text.ends_with('.')), "{}", entry.id());
        for (_, _, variant) in reproduce.as_ref().unwrap().variants() {
            entry.with(&variant.params).unwrap();
        }
    }
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let utf16 = format!("\u{feff}{SCENARIO}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 7] = [
        format!("\u{feff}{SCENARIO}").into(),
        SCENARIO.replace('\n', "\r\n").into(),
        SCENARIO.replace('\n', "  \n\n").into(),
        utf16,
        SCENARIO.replace("5m }\n  - rec", "5 Min }\n  - rec").into(),
        SCENARIO.replace("retry_after", "Retry-After").replace("steps", "STEPS").into(),
        SCENARIO.replace("nothing-lost", "Nothing_Lost").replace("- wait", "- Wait").into(),
    ];
    let clean = format!("{:?}", scenario(SCENARIO).unwrap());
    for variant in variants {
        assert_eq!(format!("{:?}", scenario(&variant).unwrap()), clean);
    }
}

#[test]
fn a_mistake_gets_its_line_and_a_suggestion() {
    let mistakes = [
        ("retry_after", "retry_aftr"),
        ("- recover", "- recovr"),
        ("nothing-lost", "nothing-lots"),
        ("for: 5m", "for: 5"),
        ("for: 5m", "for: 5M"),
        ("429", "42"),
        ("  - wait", "\t- wait"),
        ("stored: 3 }", "stored: 3"),
        ("expect: [nothing-lost]", "expect: []"),
        ("expect:", "title: Again\nexpect:"),
        ("title: Busy\n", ""),
    ];
    let error = |(right, wrong)| scenario(SCENARIO.replace(right, wrong)).unwrap_err().to_string();
    insta::assert_snapshot!(mistakes.map(error).join("\n\n"));
}

#[test]
fn a_mistake_in_a_profile_gets_its_line_and_a_suggestion() {
    let mistakes = [
        "device:\n  comand: ./app",
        "device:\n  command: ./app | tee log",
        "device:\n  command: ./app\n  firmware: app.elf",
        "device:\n  memory:\n    - { address: 0x100, text: a }",
        "waivers:\n  duplicate: The backend copes.",
        "waivers:\n  duplicates:",
        "thresholds:\n  no-backoff:\n    gapp: 10s",
        "thresholds:\n  all:\n    recovery: soon",
        "thresholds:\n  no-backoff:\n    gap: \"1s }\"",
        "console:\n  reading: 'seq=(\\d+'",
        "tls:\n  ca: ca.pem",
    ];
    insta::assert_snapshot!(
        mistakes.map(|text| profile(text).unwrap_err().to_string()).join("\n\n")
    );
}

#[test]
fn kafka_and_s3_are_for_the_suite_pipeline_alone() {
    let catalogue = Catalogue::built_in().unwrap();
    for entry in catalogue.entries() {
        let Scenario { store, steps, .. } = entry.with(&Params::new()).unwrap();
        let needs_them = store == Store::Pipeline || matches!(steps[0], Step::Gateway(_));
        assert_eq!(needs_them, entry.suite == Suite::Pipeline, "{}", entry.id());
    }
    assert!(catalogue.select(&[]).unwrap().iter().all(|it| it.suite != Suite::Pipeline));
}

#[test]
fn a_scenario_drives_the_gateway_or_a_device_and_not_both() {
    let error =
        |step| scenario(SCENARIO.replace("wait: { stored: 3 }", step)).unwrap_err().to_string();
    assert!(error("gateway: {}").contains("there is no device"));
    assert!(error("kill-gateway").contains("need `gateway` as the first step"));
}

#[test]
fn an_empty_profile_and_empty_sections_are_the_defaults() {
    for text in ["", "# nothing yet\n", "device:\ntelemetry:\n  paths:\nwaivers:\n"] {
        assert_eq!(profile(text).unwrap().device.kind(), None);
    }
}

#[test]
fn a_threshold_for_one_scenario_beats_one_for_all() {
    let profile =
        profile("thresholds:\n  No_Backoff: { recovery: 1h }\n  all: { recovery: 30 min }")
            .unwrap();
    let catalogue = Catalogue::built_in().unwrap();
    let recovery = |id| profile.fit(catalogue.get(id).unwrap()).unwrap().defaults.recovery;
    assert_eq!(recovery("no-backoff"), Duration::from_hours(1));
    assert_eq!(recovery("duplicates"), Duration::from_mins(30));
}

#[test]
fn an_unknown_id_lists_the_near_ones() {
    let error = Catalogue::built_in().unwrap().select(&["lost-on-42".into()]).unwrap_err();
    assert!(error.to_string().contains("did you mean `lost-on-429`"), "{error}");
}

#[test]
fn bombs_are_refused_before_they_are_parsed() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    let aliases = "a0: &a0 x\n".to_owned() + &String::from_iter((1..10).map(level));
    for (text, limit) in [
        (aliases, "12 aliases"),
        ("[".repeat(100_000), "64 deep"),
        ("#".repeat(300_000), "256 KiB"),
    ] {
        let error = Source::new("bomb.yaml", text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(limit), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_scenario_is_read_or_refused_with_its_file(at in 0..SCENARIO.len(), cut in 0..4_usize, text in "\\PC{0,4}") {
        let mut damaged = SCENARIO.to_owned();
        damaged.replace_range(at..(at + cut).min(SCENARIO.len()), &text);
        if let Err(error) = scenario(damaged) {
            prop_assert!(error.to_string().contains("--> busy.yaml:"));
        }
    }

    #[test]
    fn a_time_is_the_same_in_any_spelling(n in 1..500_u64, unit in "(m|min|mins|Min|MIN|minutes)", gap in " ?") {
        prop_assert_eq!(format!("{n}{gap}{unit}").parse(), Ok(Span(Duration::from_mins(n))));
    }
}
