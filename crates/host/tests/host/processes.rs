//! Nothing outlives a device, and none of it needs root.

use std::io::{BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use grabli_link::{Device, Timekeeping};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, geteuid, pidfd_open};

use crate::bench::{Bench, seconds};

const INNER: &str = "GRABLI_TEST_IS_THE_TESTBED";
const NOBODY: u32 = 65_534;

/// Boots a shell with a child and a daemon, and gives the ids of all three.
fn family() -> (Bench, Vec<String>) {
    let script = "trap '' TERM HUP; sleep 60; echo $$; sleep 999 & echo $!
        (setsid sleep 999 & echo $!); wait";
    let mut bench = Bench::shell(script);
    bench.run(seconds(61));
    assert_eq!(bench.device.timekeeping(), Timekeeping::Warped);
    let ids: Vec<_> =
        bench.console().iter().map(|it| it.strip_prefix("60 ").unwrap().into()).collect();
    assert_eq!(ids.len(), 3);
    (bench, ids)
}

fn watch(id: &str) -> OwnedFd {
    pidfd_open(Pid::from_raw(id.parse().unwrap()).unwrap(), PidfdFlags::empty()).unwrap()
}

fn ends_within(process: &OwnedFd, tv_sec: i64) -> bool {
    let patience = Timespec { tv_sec, tv_nsec: 0 };
    poll(&mut [PollFd::new(process, PollFlags::IN)], Some(&patience)).unwrap() == 1
}

#[test]
fn dropping_a_device_ends_its_whole_tree() {
    let (bench, ids) = family();
    let processes: Vec<_> = ids.iter().map(|id| watch(id)).collect();
    assert!(!processes.iter().any(|it| ends_within(it, 0)));
    drop(bench);
    assert!(processes.iter().all(|it| ends_within(it, 0)));
}

/// Runs a copy of itself as the testbed.
#[test]
fn an_ordinary_user_can_warp_and_killing_the_testbed_ends_the_tree() {
    if env::var_os(INNER).is_some() {
        let (_bench, ids) = family();
        println!("\nfamily {}", ids.join(" "));
        // Holds the device until this process is killed, or the outer test has gone.
        return drop(std::io::stdin().read_line(&mut String::new()));
    }
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    let copy = folder.path().join("test bed");
    // Another thread's fork could hold a file that this process wrote, and make it "busy".
    assert!(
        Command::new("cp").arg(env::current_exe().unwrap()).arg(&copy).status().unwrap().success()
    );
    let mut command = Command::new(copy);
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
    command.env_clear().env(INNER, "1").current_dir(&folder);
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    let mut testbed = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(testbed.stdout.take().unwrap()).lines().map(Result::unwrap);
    let ids = lines.find(|line| line.starts_with("family ")).unwrap();
    let processes: Vec<_> = ids.split(' ').skip(1).map(watch).collect();
    testbed.kill().unwrap();
    testbed.wait().unwrap();
    assert!(processes.iter().all(|it| ends_within(it, 30)));
}
