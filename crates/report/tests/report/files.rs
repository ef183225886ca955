use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use grabli_report::{Results, ScenarioResult, Standing, write_json, write_junit};

use crate::bench::*;

fn descriptor(file: &impl AsRawFd) -> PathBuf {
    format!("/dev/fd/{}", file.as_raw_fd()).into()
}

fn parse(text: &str) -> Results {
    serde_json::from_str(text).unwrap()
}

#[test]
fn json_comes_back_as_it_was_and_its_folders_are_made() {
    let dir = tempfile::tempdir().unwrap();
    let (path, results) = (dir.path().join("отчёты 2/ci/out.json"), results([hostile()]));
    write_json(&results, &path).unwrap();
    assert_eq!(parse(&fs::read_to_string(&path).unwrap()), results);
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn a_file_is_replaced_in_one_step_and_a_link_to_it_stays() {
    let dir = tempfile::tempdir().unwrap();
    let (path, link) = (dir.path().join("out.json"), dir.path().join("latest.json"));
    fs::write(&path, "the old results").unwrap();
    std::os::unix::fs::symlink("out.json", &link).unwrap();
    let reader = File::open(&path).unwrap();

    write_json(&results([]), &link).unwrap();
    assert_eq!(io::read_to_string(reader).unwrap(), "the old results");
    assert_eq!(parse(&fs::read_to_string(path).unwrap()), results([]));
    assert!(link.is_symlink());
}

#[test]
fn a_pipe_is_written_to_and_may_be_closed() {
    let (mut reader, writer) = io::pipe().unwrap();
    write_json(&results([]), &descriptor(&writer)).unwrap();
    let mut start = [0; 1];
    reader.read_exact(&mut start).unwrap();
    assert_eq!(&start, b"{");
    drop(reader);
    write_json(&results([]), &descriptor(&writer)).unwrap();
}

/// As with `--json /dev/stdout >> log`.
#[test]
fn a_descriptor_keeps_its_file_and_what_was_in_it() {
    let mut log = tempfile::NamedTempFile::new().unwrap();
    log.write_all(b"earlier\n").unwrap();
    write_json(&results([]), &descriptor(&log)).unwrap();
    let text = fs::read_to_string(&log).unwrap();
    assert_eq!(parse(text.strip_prefix("earlier\n").unwrap()), results([]));
}

/// As with `--json /dev/stdout > log`. The test runs itself, to have a stdout of its own.
#[test]
fn what_is_printed_later_does_not_overwrite_a_report_on_stdout() {
    if std::env::var_os("IS_CHILD").is_some() {
        write_json(&results([]), Path::new("/dev/stdout")).unwrap();
        return io::stdout().write_all(b"later\n").unwrap();
    }
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    child.arg("does_not_overwrite_a_report").env("IS_CHILD", "1").stdout(log.reopen().unwrap());
    assert!(child.status().unwrap().success());
    let json = serde_json::to_string_pretty(&results([])).unwrap();
    assert!(fs::read_to_string(log).unwrap().contains(&format!("{json}\nlater\n")));
}

#[test]
fn an_error_names_the_file_and_the_cause() {
    let dir = tempfile::tempdir().unwrap();
    let error = |path| write_json(&results([]), path).unwrap_err();
    let full = error(Path::new("/dev/full"));
    assert_eq!(full.kind(), io::ErrorKind::StorageFull);
    assert!(full.to_string().starts_with("cannot write /dev/full: "));
    assert_eq!(error(dir.path()).kind(), io::ErrorKind::IsADirectory);
}

#[test]
fn junit_is_red_where_the_gate_is() {
    let with = |standing, result| ScenarioResult { standing: Some(standing), ..result };
    let results = results([
        passed("passes"),
        hostile(),
        doubted("unclear", "the fault never bit"),
        skipped("does-not-apply", "the device speaks no MQTT"),
        waived(failed("waived", "recovers")),
        with(Standing::Known, failed("known", "recovers")),
        with(Standing::LostCoverage, skipped("dropped-out", "the device does not use TLS")),
    ]);
    let file = tempfile::NamedTempFile::new().unwrap();
    write_junit(&results, file.path()).unwrap();
    insta::assert_snapshot!(fs::read_to_string(file.path()).unwrap());
}
