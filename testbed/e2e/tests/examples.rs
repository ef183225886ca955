//! The verdicts on devices that share no code with ours. `testbed/devices/README.md` says why each
//! failure is real.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use grabli_e2e::{Project, tools};
use grabli_judge::Verdict;

/// A 1 kHz tick makes hours dear, so the long outages are left to the host programs.
const QUICK: &str =
    "duplicates,unescaped-quote,lost-on-429,retry-after,power-cut,port-reuse,stale-dns";

/// A copy of the example's folder, with its firmware built.
fn example(name: &str) -> Project {
    let project = Project::default();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../devices").join(name);
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|it| it.path().is_file())
    {
        fs::copy(entry.path(), project.folder().join(entry.file_name())).unwrap();
    }
    std::os::unix::fs::symlink(tools().join("firmware"), project.folder().join("build")).unwrap();
    project
}

fn edit_profile(project: &Project, old: &str, new: &str) {
    let profile = project.read("grabli.yaml");
    assert!(profile.contains(old), "{profile}");
    project.write("grabli.yaml", profile.replace(old, new));
}

/// A line for each scenario that applied, with the checks that failed or doubted.
fn verdicts(project: &Project, only: Option<&str>) -> String {
    let tools = tools();
    let own = ["venv/bin", "collectd/usr/sbin"].map(|folder| tools.join(folder));
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(own.into_iter().chain(env::split_paths(&inherited))).unwrap();
    let libraries = tools.join(format!("collectd/usr/lib/{}-linux-gnu", env::consts::ARCH));
    let mut command = project.command(&["check", "--seed", "1", "--json", "results.json"]);
    command.args(only.into_iter().flat_map(|only| ["--only", only]));
    let output = command.env("PATH", path).env("LD_LIBRARY_PATH", libraries).output().unwrap();
    print!(
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );

    let results = project.results().unwrap();
    let mut lines = Vec::new();
    for result in results.scenarios.iter().filter(|it| it.verdict != Verdict::Skipped) {
        let checks = BTreeSet::from_iter(result.findings.iter().map(|it| &*it.check));
        let (id, checks) = (&result.id.0, Vec::from_iter(checks).join(", "));
        lines.push(format!("{id:24}{:14}{checks}", result.verdict).trim_end().to_owned());
    }
    lines.sort();
    format!("{}\n\n{}", output.status, lines.join("\n"))
}

#[test]
fn curl() {
    insta::assert_snapshot!(verdicts(&example("curl"), None));
}

#[test]
fn urllib3() {
    insta::assert_snapshot!(verdicts(&example("urllib3"), None));
}

#[test]
fn paho() {
    insta::assert_snapshot!(verdicts(&example("paho"), None));
}

#[test]
fn collectd() {
    let project = example("collectd");
    edit_profile(&project, r#"ROOT: """#, &format!("ROOT: {:?}", tools().join("collectd")));
    insta::assert_snapshot!(verdicts(&project, None));
}

#[test]
fn lwip() {
    insta::assert_snapshot!(verdicts(&example("lwip"), Some(QUICK)));
}

#[test]
fn lwip_on_the_other_board() {
    let project = example("lwip");
    edit_profile(&project, "mps2-an385", "lm3s6965evb");
    insta::assert_snapshot!(verdicts(&project, Some("lost-on-429,retry-after")));
}

#[test]
fn lwip_as_a_raw_image_with_no_symbols() {
    let project = example("lwip");
    project
        .write("grabli.yaml", "device: { firmware: build/lwip-mps2-an385.bin, board: mps2-an385 }");
    insta::assert_snapshot!(verdicts(&project, Some("lost-on-429,power-cut")));
}

#[test]
fn mbedtls() {
    let only = "cert-expired,cert-untrusted,cert-wrong-name,tls-large,lost-on-429";
    insta::assert_snapshot!(verdicts(&example("mbedtls"), Some(only)));
}
