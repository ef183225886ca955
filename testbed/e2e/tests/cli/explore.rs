//! `grabli explore`.

use grabli_e2e::Project;

use crate::{device, ends};

#[test]
fn it_finds_a_defect_that_takes_two_faults_and_shrinks_it_to_them() {
    let (project, device) = (Project::default(), device());
    let faulty = ["--", &device, "defect=two-faults"];
    let said = ends(project.run(&[&["explore"][..], &faulty].concat()), 1, "shrinks to 2 faults");
    let file = said.stdout.split_whitespace().skip_while(|it| *it != "--scenario").nth(1).unwrap();
    let scenario = project.read(file);
    for step in ["- reply: { status: 429, attempts: 1 }", "- cut: { at: request, attempts: 1 }"] {
        assert!(scenario.contains(step), "{scenario}");
    }
    ends(
        project.check(&[&["--scenario", file][..], &faulty].concat()),
        1,
        "never reached the store",
    );
    ends(project.check(&["--scenario", file, "--", &device]), 0, "");
}

#[test]
fn it_finds_a_storm() {
    ends(
        Project::default().run(&["explore", "--", &device(), "defect=no-backoff"]),
        1,
        "shrinks to 1 fault,",
    );
}

#[test]
fn it_finds_nothing_in_a_correct_device() {
    for (seeds, options) in [("200", "transport=http"), ("20", "transport=mqtt")] {
        let said = Project::default().run(&["explore", "--seeds", seeds, "--", &device(), options]);
        ends(said, 0, &format!("No rake in {seeds} seeds"));
    }
}

#[test]
fn a_device_that_never_connects_gets_no_verdict() {
    ends(Project::default().run(&["explore", "--", "sleep", "infinity"]), 3, "never connected");
}
