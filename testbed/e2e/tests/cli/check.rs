//! The inputs and outputs of `grabli check`.

use std::fs;

use grabli_e2e::Project;
use grabli_judge::Verdict;

use crate::{device, ends, has};

#[test]
fn a_profile_that_was_copied_from_a_web_page_is_read_or_diagnosed() {
    let (project, profile) = (Project::default(), "thresholds:\n  no-backoff:\n    gap: 7s\n");
    project.write("grabli.yaml", profile.replace(' ', "\u{a0}"));
    ends(project.run(&["explain", "no-backoff"]), 0, "gap: 7s");
    project.write("grabli.yaml", format!("```yaml\n{profile}```\n"));
    ends(project.run(&["explain", "no-backoff"]), 2, "Markdown");
}

#[test]
fn nothing_of_an_earlier_run_passes_for_this_one() {
    let (project, device) = (Project::default(), device());
    ends(project.check(&["--only", "duplicates", "--junit", "junit.xml", "--", &device]), 0, "");
    project.write("grabli-out/mine.log", "not grabli's");
    let baseline = project.read("results.json");
    let broken = |more: &[&str]| {
        let arguments =
            ["check", "--only", "lost-on-429", "--json", "results.json", "--junit", "junit.xml"];
        ends(
            project.run_without_engine(&[&arguments, more, &["--", &device]].concat()),
            3,
            "Docker",
        );
    };

    assert!(has(&project, "grabli-out/duplicates.pcap"));
    broken(&["--baseline", "./results.json"]);
    assert_eq!(project.read("results.json"), baseline);
    let left = fs::read_dir(project.folder().join("grabli-out"))
        .unwrap()
        .map(|it| it.unwrap().file_name());
    assert_eq!(Vec::from_iter(left.filter(|name| name != ".grabli-runs")), ["mine.log"]);
    assert!(!has(&project, "junit.xml"));
    broken(&[]);
    assert!(!has(&project, "results.json"));
}

#[test]
fn a_shard_with_nothing_to_judge_is_no_pass() {
    let (project, device) = (Project::default(), device());
    let shard = |part| project.check(&["--only", "mqtt-keepalive", "--shard", part, "--", &device]);
    ends(shard("2/2"), 2, "is empty");
    assert_eq!(ends(shard("1/2"), 3, "").verdict("mqtt-keepalive"), Verdict::Skipped);
}
