use std::fs;
use std::os::unix::fs::PermissionsExt;

use grabli_e2e::{Project, Said};

use crate::python;

fn check(project: &Project, only: &str, misdeed: &str) -> Said {
    let [python, script] = python("hostile.py");
    project.check(&["--only", only, "--junit", "junit.xml", "--", &python, &script, misdeed])
}

#[test]
fn a_device_that_misbehaves_gets_a_finding() {
    for (misdeed, code, finding) in [
        ("garbage", 1, "it is not HTTP"),
        ("endless_head", 1, "headers pass 64 KiB"),
        ("endless_body", 1, "body passes 8 MiB"),
        ("malformed_mqtt", 1, "it is not MQTT"),
        ("publish_flood", 1, "without a pause"),
        ("connections", 1, "more than 200 connections"),
        ("console_flood", 3, "hangs or spins"),
    ] {
        let said = check(&Project::default(), "duplicates", misdeed);
        assert_eq!(said.code, Some(code), "{misdeed}: {said:?}");
        assert!(
            said.scenario("duplicates").findings[0].summary.contains(finding),
            "{misdeed}: {said:?}"
        );
    }
}

#[test]
fn markup_stays_text_and_credentials_stay_out_of_every_report_but_the_private_capture() {
    let project = Project::default();
    let said = check(&project, "lost-on-429,token-sniffed", "markup");
    assert_eq!(said.code, Some(1), "{said:?}");
    assert!(
        said.stdout.contains("<script>")
            && project.read("grabli-out/report.html").contains("script&")
    );
    let files =
        ["junit.xml", "grabli-out/report.html", "grabli-out/lost-on-429.log", "results.json"];
    for (name, text) in
        files.map(|name| (name, project.read(name))).into_iter().chain([("stdout", said.stdout)])
    {
        assert!(!text.contains(['\x1b', '\x07']) && !text.contains("hunter2"), "{name}");
        assert!(!name.ends_with("ml") || !text.contains("<script"), "{name}");
    }
    let capture = project.folder().join("grabli-out/lost-on-429.pcap");
    assert!(String::from_utf8_lossy(&fs::read(&capture).unwrap()).contains("hunter2"));
    assert_eq!(fs::metadata(capture).unwrap().permissions().mode() & 0o777, 0o600);
}
