//! The suite `commands` on a device that shares no code with ours.

use std::fs;
use std::path::Path;

use grabli_e2e::{Project, Reference, Said};
use grabli_judge::Verdict::{Fail, Inconclusive, Pass, Skipped};
use grabli_scenario::DeviceKind;

const DEVICE_SCENARIOS: [&str; 4] =
    ["command-lost", "command-repeated", "command-power-cut", "long-poll-cut"];

/// The example, with these replacements in its files.
fn lock(edits: &[(&str, &str)]) -> Project {
    let (project, mut made) = (Project::default(), 0);
    for name in ["device.py", "grabli.yaml"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../devices/lock").join(name);
        let mut text = fs::read_to_string(path).unwrap();
        for (old, new) in edits {
            made += usize::from(text.contains(old));
            text = text.replace(old, new);
        }
        project.write(name, text);
    }
    assert_eq!(made, edits.len());
    project
}

fn check(project: &Project, only: &str) -> Said {
    let said = project.check(&["--seed", "1", "--only", only]);
    print!("{}{}", said.stdout, said.stderr);
    said
}

#[test]
fn the_lock_fails_only_where_it_forgets_and_each_held_poll_counts_once() {
    let said = check(&lock(&[]), &format!("{},polling", DEVICE_SCENARIOS.join(",")));
    assert_eq!(DEVICE_SCENARIOS.map(|id| said.verdict(id)), [Pass, Pass, Fail, Pass]);
    let finding = &said.scenario("command-power-cut").findings[0];
    assert_eq!(finding.summary, "one command is carried out 2 times");

    // One in 25 s is 3,456 a day.
    let polls = &said.scenario("polling").findings[0].summary;
    assert!(polls.starts_with("3,4"), "{polls}");
}

#[test]
fn acting_may_show_on_the_wire_and_the_ok_on_the_console() {
    let signs = [
        (r"{ console: 'opened for (?<id>\w+)' }", r#"{ wire: '/rides .*"(?<id>d\d+)"' }"#),
        (r"{ wire: '/orders/(?<id>\w+)/receipt' }", "{ console: receipt sent }"),
    ];
    let careless = [signs[0], signs[1], (" and ref not in done", "")];
    for (edits, verdict) in [(&signs[..], Pass), (&careless, Fail)] {
        assert_eq!(check(&lock(edits), "command-repeated").verdict("command-repeated"), verdict);
    }
}

#[test]
fn a_body_that_the_lock_does_not_know_is_not_laid_on_the_lock() {
    let said = check(&lock(&[(r#""do":"open""#, r#""do":"unlock""#)]), "command-lost");
    assert_eq!(said.verdict("command-lost"), Inconclusive);
    assert!(said.stdout.contains("commands.body"));
}

#[test]
fn a_device_that_takes_no_commands_is_skipped() {
    let project = Reference::new(DeviceKind::Host, "commands=poll").project("").unwrap();
    let said = check(&project, "commands");
    assert_eq!(DEVICE_SCENARIOS.map(|id| said.verdict(id)), [Skipped; 4]);
}
