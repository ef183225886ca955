//! The suite `commands` on a device that shares no code with ours, and the hub by hand.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use grabli_e2e::{Project, Reference, Said};
use grabli_judge::Verdict::{Fail, Inconclusive, Pass, Skipped};
use grabli_scenario::DeviceKind;
use serde_json::Value;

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
    let project = Project::default();
    let profile = Reference::new(DeviceKind::Host, "commands=poll").profile(project.folder());
    project.write("grabli.yaml", profile.unwrap());
    let said = check(&project, "commands");
    assert_eq!(DEVICE_SCENARIOS.map(|id| said.verdict(id)), [Skipped; 4]);
}

/// Ends as on Ctrl-C, so that it removes its containers.
struct Up(Child);

impl Drop for Up {
    fn drop(&mut self) {
        let _ = Command::new("kill").arg(self.0.id().to_string()).status();
        let _ = self.0.wait();
    }
}

#[test]
fn the_hub_works_with_curl_on_the_real_clock() {
    let project = Project::default();
    let mut up =
        Up(project.command(&["up", "--ports", "0,0,0,0"]).stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(up.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let url = lines.find_map(|line| Some(line[line.find("http://127.0.0.1:")?..].to_owned()));
    let hub = format!("{}/.grabli/hub", url.unwrap().split([' ', '\'']).next().unwrap());
    let start = |path: &str, more: &[&str]| {
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--noproxy", "*", "-m", "60", &format!("{hub}/{path}")]).args(more);
        curl.stdout(Stdio::piped()).spawn().unwrap()
    };
    let finish = |curl: Child| {
        serde_json::from_slice::<Value>(&curl.wait_with_output().unwrap().stdout)
            .unwrap_or_default()
    };

    let device = start("events/bikes/7?wait=60", &[]);
    let user = start("events?wait=60", &["-d", r#"{"id":"bikes/7","type":"unlock","delay":1}"#]);
    assert_eq!(finish(device)["id"], "d1");
    finish(start("deliveries/d1/ok", &["-X", "POST"]));
    assert_eq!(finish(user)["deliveries"][0]["status"], "confirmed");

    let large = format!(r#"{{"id":"a","type":"t","data":"{}"}}"#, "x".repeat(2 << 20));
    let file = format!("@{}", project.write("large.json", large).display());
    let refusal = finish(start("events", &["-d", &file]));
    assert!(refusal["error"].as_str().unwrap().contains("the limit is 16384"), "{refusal}");
}
