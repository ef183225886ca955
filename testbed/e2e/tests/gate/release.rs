use std::collections::BTreeSet;

use grabli_e2e::{Project, Reference, built};
use grabli_judge::Verdict::{Fail, Inconclusive, Pass, Skipped};
use grabli_report::Standing;
use grabli_scenario::DeviceKind::{Host, Qemu};

use crate::project;

#[test]
fn a_correct_program_passes_all_that_applies_with_no_profile() {
    let said = Project::default().check(&["--", built("reference-device").to_str().unwrap()]);
    assert_eq!(said.code, Some(0), "{}", said.stdout);
    assert_eq!(said.verdict("long-outage"), Pass);
    assert_eq!(said.verdict("mqtt-keepalive"), Skipped);
    assert_eq!(
        said.scenario("cert-expired").reason.as_deref(),
        Some("the device does not use TLS")
    );
}

#[test]
fn a_heartbeat_does_not_hide_what_a_retry_changes() {
    let [python, script] = crate::python("heartbeat.py");
    let said = Project::default().check(&["--only", "lost-on-5xx", "--", &python, &script]);
    assert!(said.stdout.contains("by `taken`; a retry changes `at`"), "{}", said.stdout);
    assert_eq!(said.verdict("lost-on-5xx"), Pass, "{}", said.stdout);
}

#[test]
fn heartbeats_are_not_taken_for_the_retries_of_a_slow_device() {
    let [python, script] = crate::python("slow.py");
    let ids = ["thundering-herd", "no-backoff"];
    for (retry, verdict) in [("jitter", Pass), ("never", Pass), ("constant", Fail)] {
        let said =
            Project::default().check(&["--only", &ids.join(","), "--", &python, &script, retry]);
        assert_eq!(ids.map(|id| said.verdict(id)), [verdict; 2], "{}", said.stdout);
    }
}

#[test]
fn results_carry_the_image_the_seed_and_the_servers() {
    let said = project(Qemu, "", "").check(&["--only", "duplicates", "--seed", "7"]);
    let results = said.results.unwrap();
    assert_eq!((results.format, results.seed), (1, 7));
    assert_eq!(results.device.image_sha256.unwrap().len(), 64);
    assert!(results.device.flash_bytes > results.device.peak_stack_bytes);
    assert!(results.device.peak_stack_bytes > Some(0));
    assert!(
        results.servers.iter().any(|it| it.starts_with("nginx version")),
        "{:?}",
        results.servers
    );
    assert!(results.servers.iter().any(|it| it.starts_with("QEMU emulator version 10")));
}

#[test]
fn a_baseline_lets_known_rakes_through_and_stops_new_ones_and_lost_coverage() {
    let only = ["--only", "duplicates,lost-on-429,lost-on-5xx"];
    let last = project(Host, "defect=no-request-key defect=gives-up-on-5xx", "");
    assert_eq!(last.check(&only).code, Some(1));
    let against_it = |options: &str| {
        let next = project(Host, options, "");
        next.write("last.json", last.read("results.json"));
        next.check(&[&only[..], &["--baseline", "last.json"]].concat())
    };

    let better = against_it("defect=no-request-key");
    assert_eq!(better.code, Some(0), "{}", better.stdout);
    assert_eq!(better.scenario("duplicates").standing, Some(Standing::Known));
    assert_eq!(better.scenario("lost-on-5xx").standing, Some(Standing::Fixed));
    let worse = against_it("defect=gives-up-on-4xx");
    assert_eq!(
        (worse.code, worse.scenario("lost-on-429").standing),
        (Some(1), Some(Standing::New))
    );
    let other = against_it("transport=mqtt");
    assert_eq!(
        (other.code, other.scenario("lost-on-429").standing),
        (Some(1), Some(Standing::LostCoverage))
    );
}

#[test]
fn a_waived_rake_is_shown_and_does_not_count() {
    let project =
        project(Host, "defect=no-request-key", "waivers: { duplicates: The backend copes. }");
    let said = project.check(&["--only", "duplicates,lost-on-429", "--junit", "junit.xml"]);
    assert_eq!((said.code, said.verdict("duplicates")), (Some(0), Fail));
    assert!(
        said.stdout.contains("The backend copes.")
            && project.read("junit.xml").contains("The backend copes.")
    );
}

#[test]
fn shards_share_out_the_scenarios_with_none_left_over() {
    let (project, only) = (project(Host, "", ""), "duplicates,lost-on-408,lost-on-429");
    let ids = |shard| {
        let results = project.check(&["--only", only, "--shard", shard]).results.unwrap();
        Vec::from_iter(results.scenarios.into_iter().map(|it| it.id.0))
    };
    let mut both = [ids("1/2"), ids("2/2")].concat();
    both.sort();
    assert_eq!(both.join(","), only);
}

#[test]
fn a_stated_buffer_excuses_what_does_not_fit_and_no_more() {
    // It holds 512, and the outage brings 720.
    let verdict = |more| {
        project(Host, "interval=30s", more).check(&["--only", "long-outage"]).verdict("long-outage")
    };
    let stated = ["", "telemetry: { buffer: 512 }", "telemetry: { buffer: 700 }"];
    assert_eq!(stated.map(verdict), [Fail, Pass, Fail]);
}

#[test]
fn an_outage_does_not_fall_between_the_readings_of_a_slow_device() {
    let id = "mqtt-lost-on-restart";
    let verdict = |defect| {
        let options = format!("transport=mqtt interval=45m {defect}");
        project(Host, &options, "").check(&["--only", id]).verdict(id)
    };
    assert_eq!(["", "defect=mqtt-fire-and-forget"].map(verdict), [Pass, Fail]);
}

#[test]
fn a_scenario_of_ones_own_can_compose_faults() {
    let scenario = "title: Mine
steps:
  - wait: { stored: 2 }
  - throttle: { bytes_per_second: 100, background: true }
  - cut: { at: { byte: 5 }, after: 1, attempts: 1 }
  - pause: { for: 1m, attempts: 1 }
  - recover
expect: [nothing-lost, nothing-duplicated]
";
    for (options, verdict) in
        [("", Pass), ("defect=no-request-key", Fail), ("transport=mqtt", Pass)]
    {
        let project = project(Host, options, "");
        project.write("mine.yaml", scenario);
        let said = project.check(&["--scenario", "mine.yaml"]);
        assert_eq!(said.verdict("mine"), verdict, "{}", said.stdout);
    }
}

#[test]
fn a_device_that_never_connects_is_inconclusive_with_a_hint() {
    let said = Project::default().check(&["--only", "duplicates", "--", "sleep", "infinity"]);
    assert_eq!((said.code, said.verdict("duplicates")), (Some(3), Inconclusive));
    assert!(
        said.stdout.contains("never connected") && said.stdout.contains("GRABLI_HTTP_URL"),
        "{}",
        said.stdout
    );
}

#[test]
fn a_device_that_exits_or_spins_ends_its_run_with_its_last_words() {
    for (script, cause) in [
        ("echo bye; exit 4", "exited with status 4"),
        ("echo bye; while :; do :; done", "hangs or spins"),
    ] {
        let said = Project::default().check(&["--only", "duplicates", "--", "sh", "-c", script]);
        assert_eq!(said.code, Some(3));
        assert!(
            said.stdout.contains(cause) && said.stdout.contains("console: bye"),
            "{}",
            said.stdout
        );
    }
}

#[test]
fn bad_input_is_exit_2_before_any_container_starts() {
    let project = Project::default();
    project.write("notes.txt", "no image");
    let mistakes: [(&[&str], &str); 5] = [
        (&[], "there is no device"),
        (&["--only", "lost-on-42", "--", "true"], "did you mean `lost-on-429`"),
        (&["--", "./missing"], "there is no such file"),
        (&["--firmware", "notes.txt"], "notes.txt"),
        (&["--firmware", "/bin/sh"], "x86"),
    ];
    for (arguments, cause) in mistakes {
        let said = project.run_without_engine(&[&["check"], arguments].concat());
        assert_eq!(said.code, Some(2), "{said:?}");
        assert!(said.stderr.contains(cause), "{said:?}");
    }
}

#[test]
fn firmware_is_judged_alike_however_it_waits() {
    let outcome = |image| {
        let project = Reference { image, ..Reference::new(Qemu, "defect=gives-up-on-4xx") }
            .project("")
            .unwrap();
        project.check(&["--only", "lost-on-429"]).scenario("lost-on-429").findings[0]
            .summary
            .clone()
    };
    let summaries = BTreeSet::from(["tickless", "ticking", "spinning"].map(outcome));
    assert_eq!(Vec::from_iter(summaries), ["3 readings never reached the store"]);
}
