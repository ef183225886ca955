//! `grabli init`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use grabli_e2e::{Project, Said, firmware};
use grabli_judge::Verdict;

use crate::{device, ends, has};

/// As a user would, who takes every suggestion.
fn uncommented(profile: &str) -> String {
    let lines = profile.lines().skip(1).map(|line| line.strip_prefix("# ").unwrap_or(line));
    Vec::from_iter(lines).join("\n")
}

#[test]
fn the_profile_changes_no_verdict_and_its_suggestions_work() {
    let (project, device) = (Project::default(), device());
    let program = ["--", &device, "defect=gives-up-on-4xx", "method=put"];
    let only = ["--only", "duplicates,lost-on-429,long-outage,mqtt-keepalive"];
    let verdicts = |said: Said| {
        Vec::from_iter(said.results.unwrap().scenarios.into_iter().map(|it| (it.id, it.verdict)))
    };
    let before = verdicts(ends(project.check(&[&only[..], &program].concat()), 1, ""));

    ends(project.run(&[&["init"][..], &program].concat()), 0, "grabli-ca/ca.pem");
    let key = fs::metadata(project.folder().join("grabli-ca/ca.key")).unwrap();
    assert_eq!(key.permissions().mode() & 0o777, 0o600);
    assert!(has(&project, "grabli-ca/.gitignore"));
    let profile = project.read("grabli.yaml");
    assert!(profile.starts_with("# yaml-language-server: $schema=grabli.schema.json\n"));
    assert_eq!(project.read("grabli.schema.json"), project.run(&["schema", "profile"]).stdout);
    assert!(
        profile.contains("'/v1/devices/*/readings/*'") && profile.contains("uptime=(?<uptime>"),
        "{profile}"
    );
    assert_eq!(verdicts(project.check(&only)), before);

    project.write("grabli.yaml", uncommented(&profile));
    assert_eq!(verdicts(project.check(&only)), before);
}

#[test]
fn firmware_gets_its_symbols_suggested() {
    let project = Project::default();
    project.write("app.elf", fs::read(firmware("tickless")).unwrap());
    ends(project.run(&["init", "--firmware", "app.elf"]), 0, "Next: grabli check");
    project.write("grabli.yaml", uncommented(&project.read("grabli.yaml")));
    // These need an id, a name and retained memory.
    let only = ["thundering-herd", "unescaped-quote", "power-cut"];
    let said = project.check(&["--only", &only.join(",")]);
    assert_eq!(only.map(|id| said.verdict(id)), [Verdict::Pass; 3], "{}", said.stdout);
}

#[test]
fn it_takes_force_to_rewrite_and_then_all_is_kept() {
    let project = Project::default();
    let own =
        "# ours\ndevice:\n  command: old\n  env: { V: 1.10 }\nwaivers:\n  polling: by design\n";
    project.write("grabli.yaml", own);
    ends(project.run(&["init", "--", &device()]), 2, "--force");
    assert_eq!(project.read("grabli.yaml"), own);

    ends(project.run(&["init", "--force", "--", &device()]), 0, "");
    let (profile, ca) = (project.read("grabli.yaml"), project.read("grabli-ca/ca.pem"));
    assert!(own.lines().all(|line| profile.contains(line.trim())), "{profile}");
    ends(project.run(&["init", "--force"]), 0, "");
    assert_eq!((project.read("grabli.yaml"), project.read("grabli-ca/ca.pem")), (profile, ca));
}

#[test]
fn a_profile_in_another_folder_holds_no_path_of_this_checkout() {
    let project = Project::default();
    std::os::unix::fs::symlink(device(), project.folder().join("device")).unwrap();
    ends(project.run(&["init", "--profile", "ci/a.yaml", "--", "./device"]), 0, "ci/grabli-ca");
    assert!(project.read("ci/a.yaml").contains("dir: '..'\n"));
    ends(project.check(&["--profile", "ci/a.yaml", "--only", "duplicates"]), 0, "");
}

#[test]
fn a_device_that_never_connects_gets_a_hint_and_no_profile() {
    let project = Project::default();
    ends(project.run(&["init", "--", "sleep", "infinity"]), 3, "GRABLI_HTTP_URL");
    assert!(!has(&project, "grabli.yaml") && has(&project, "grabli-ca/ca.pem"));
}

#[test]
fn a_credential_reaches_neither_the_profile_nor_again() {
    let project = Project::default();
    // Only the wire shows that the argument is a secret.
    let script = "n=0; while sleep 60; do n=$((n+1)); \
                  curl -s -H \"X-Api-Key: $1\" -d n=$n \"$GRABLI_HTTP_URL/in/$1\"; done";
    project.write("device.sh", script);
    let program = ["--", "sh", "device.sh", "opensesame", "--password", "hunter2"];
    let init = ends(project.run(&[&["init"][..], &program].concat()), 0, "credential");
    let check = project.run(&[&["check", "--only", "lost-on-5xx"][..], &program].concat());
    let check = ends(check, 1, "-- sh device.sh '[redacted]' --password '[redacted]'");
    let all = [init.stdout, init.stderr, project.read("grabli.yaml"), check.stdout].concat();
    assert!(!all.contains("opensesame") && !all.contains("hunter2"), "{all}");
}
