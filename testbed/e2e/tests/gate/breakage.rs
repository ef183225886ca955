//! When the testbed is what breaks: never a pass, never the device's fault, and nothing left behind.

use std::io::{BufRead, BufReader};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use grabli_e2e::{Project, Said, built};
use grabli_scenario::DeviceKind::{self, Host, Qemu};

use crate::project;

/// A check that would go on for hours, caught in its scenario.
struct Running {
    child: Child,
    project: Project,
    /// The lab's folder, which also labels its containers.
    lab: PathBuf,
    temporary: tempfile::TempDir,
}

impl Running {
    fn start(kind: DeviceKind, options: &str, prepare: impl FnOnce(&mut Command)) -> Self {
        let (project, temporary) =
            (project(kind, &format!("interval=1s {options}"), ""), tempfile::tempdir().unwrap());
        project.write("year.yaml", "title: Long\nsteps: [wait: { time: 30d }]\nexpect: [steady]");
        let mut command =
            project.command(&["check", "--scenario", "year.yaml", "--json", "results.json"]);
        command.env("TMPDIR", temporary.path()).stdout(Stdio::piped()).stderr(Stdio::piped());
        prepare(&mut command);
        let mut child = command.spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains("told apart")), "the clean run failed");
        let lab = fs::read_dir(temporary.path()).unwrap().next().unwrap().unwrap().path();
        Self { child, project, lab, temporary }
    }

    fn labelled(&self, list: &[&str]) -> String {
        docker(
            &[list, &["--quiet", "--filter", &format!("label=grabli.lab={}", self.lab.display())]]
                .concat(),
        )
    }

    fn container(&self, service: &str) -> String {
        format!("{}-0-{service}", self.lab.file_name().unwrap().display())
    }

    /// Host programs that have this run's folder in their environment.
    fn devices(&self) -> usize {
        let environments = fs::read_dir("/proc")
            .unwrap()
            .filter_map(|it| fs::read(it.ok()?.path().join("environ")).ok());
        let mark = format!("GRABLI_STATE_DIR={}", self.lab.display());
        environments.filter(|it| String::from_utf8_lossy(it).contains(&mark)).count()
    }

    fn signal(&self, signal: &str) {
        assert!(
            Command::new("kill")
                .args([signal, &self.child.id().to_string()])
                .status()
                .unwrap()
                .success()
        );
    }

    fn ends_without_verdict(self, cause: &str) {
        let said = Said::from(self.child.wait_with_output().unwrap());
        assert_eq!(said.code, Some(3), "{said:?}");
        assert!(
            said.stderr.to_lowercase().contains(cause) && !said.stdout.contains("FAIL"),
            "{said:?}"
        );
        assert!(!self.project.folder().join("results.json").exists());
    }
}

fn docker(arguments: &[&str]) -> String {
    let output = Command::new("docker").args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// For what other processes do in their own time. The limit only guards against a hang.
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never came true that {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn ctrl_c_leaves_nothing_behind() {
    for kind in [Host, Qemu] {
        let mut run = Running::start(kind, "", |_| ());
        assert_ne!(run.labelled(&["ps"]), "");
        run.signal("-INT");
        assert_eq!(run.child.wait().unwrap().code(), Some(130));
        assert_eq!(run.labelled(&["ps", "--all"]) + &run.labelled(&["network", "ls"]), "");
        assert_eq!(fs::read_dir(run.temporary.path()).unwrap().count(), 0);
        eventually("the device is gone", || run.devices() == 0);
    }
}

#[test]
fn after_sigkill_no_device_lives_on_and_the_next_run_sweeps_the_rest() {
    let mut run = Running::start(Host, "", |_| ());
    eventually("the device runs", || run.devices() > 0);
    run.signal("-KILL");
    run.child.wait().unwrap();
    eventually("the device is gone", || run.devices() == 0);
    eventually("the containers are gone", || run.labelled(&["ps", "--all"]).is_empty());

    let next = run
        .project
        .command(&["check", "--only", "duplicates"])
        .env("TMPDIR", run.temporary.path())
        .output();
    assert!(next.unwrap().status.success());
    assert_eq!(run.labelled(&["network", "ls"]), "");
    assert!(!run.lab.exists());
}

#[test]
fn a_server_that_dies_unasked_is_named() {
    for (kind, options, service, cause) in [
        (Host, "", "b2", "`b2` died"),
        (Host, "", "lb", "`lb` died"),
        (Host, "transport=mqtt", "mosquitto", "mosquitto"),
        (Qemu, "", "qemu", "qemu"),
    ] {
        let run = Running::start(kind, options, |_| ());
        docker(&["kill", &run.container(service)]);
        run.ends_without_verdict(cause);
    }
}

#[test]
fn no_engine_is_exit_3_with_the_cause() {
    let said = project(Host, "", "").run_without_engine(&["check"]);
    assert_eq!(said.code, Some(3));
    assert!(
        said.stderr.contains("cannot reach a Docker engine") && said.stderr.contains("/nowhere"),
        "{said:?}"
    );
}

#[test]
fn an_engine_that_is_lost_midway_is_exit_3() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("engine.sock");
    let links = relay_to_engine(&socket);
    let run = Running::start(Host, "", |command| {
        _ = command.env("DOCKER_HOST", format!("unix://{}", socket.display()))
    });
    fs::remove_file(&socket).unwrap();
    links.lock().unwrap().iter().for_each(|link| _ = link.shutdown(std::net::Shutdown::Both));
    run.ends_without_verdict("docker engine");
    // It could not clean up, so this does.
    grabli_lab::Lab::open(|_| ()).unwrap();
}

/// Passes a socket of the test's own on to the engine's, and gives the connections, to be cut.
fn relay_to_engine(socket: &Path) -> Arc<Mutex<Vec<UnixStream>>> {
    let engine = std::env::var("DOCKER_HOST")
        .map_or("/var/run/docker.sock".into(), |it| it.replace("unix://", ""));
    let (listener, links) = (UnixListener::bind(socket).unwrap(), Arc::<Mutex<Vec<_>>>::default());
    let kept = links.clone();
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let far = UnixStream::connect(&engine).unwrap();
            for (from, to) in [(&near, &far), (&far, &near)] {
                let [mut from, mut to, link] = [from, to, to].map(|it| it.try_clone().unwrap());
                kept.lock().unwrap().push(link);
                thread::spawn(move || {
                    (io::copy(&mut from, &mut to), to.shutdown(std::net::Shutdown::Write))
                });
            }
        }
    });
    links
}

/// Runs a script that has grabli as `$0`, and a disk of 1 MiB in `disk`.
fn with_small_disk(project: &Project, script: &str) -> Said {
    let script = format!("mkdir disk && mount -t tmpfs -o size=1m none disk || exit\n{script}");
    let mut unshare = Command::new("unshare");
    unshare
        .args(["--user", "--map-root-user", "--mount", "sh", "-c", &script])
        .arg(built("grabli"));
    unshare.current_dir(project.folder()).output().unwrap().into()
}

#[test]
fn a_full_disk_is_exit_3_and_leaves_no_half_result() {
    let script = r#"head -c 1M /dev/zero > disk/filler
        "$0" check --only duplicates --json disk/results.json; code=$?; ls -A disk; exit $code"#;
    let said = with_small_disk(&project(Host, "", ""), script);
    assert_eq!(said.code, Some(3), "{said:?}");
    assert!(
        said.stderr.contains("No space left") && said.stdout.ends_with("\nfiller\n"),
        "{said:?}"
    );
}

/// The engine cannot see this disk, so the device is one that needs no server.
#[test]
fn a_disk_that_was_full_for_a_while_is_the_cause_and_the_device_is_not() {
    let project = Project::default();
    // It spins, since its sleep would take no wall time.
    project.write("device.sh", ": > started; until [ -e freed ]; do :; done; exit 1");
    let script = r#"TMPDIR="$PWD/disk" "$0" check -- sh device.sh &
        timeout 60 sh -c 'until [ -e started ]; do sleep 0.1; done'
        for _ in 1 2 3 4; do cat /dev/zero >> disk/filler; sleep 0.5; done
        rm disk/filler; : > freed; wait $!"#;
    let said = with_small_disk(&project, script);
    assert_eq!(said.code, Some(3), "{said:?}");
    assert!(said.stderr.contains("the disk was full") && !said.stdout.contains("exit"), "{said:?}");
}

#[test]
fn four_at_once_disturb_neither_each_other_nor_a_strangers_container() {
    let image = grabli_lab::Lab::open(|_| ()).unwrap().image("nginx").unwrap();
    let stranger =
        docker(&["run", "--detach", "--rm", "--network", "none", &image, "sleep", "300"]);
    let runs = [
        (Host, "", 0),
        (Qemu, "defect=no-request-key", 1),
        (Host, "transport=mqtt", 0),
        (Host, "defect=gives-up-on-5xx", 1),
    ];
    let codes = thread::scope(|scope| {
        let only = ["--only", "duplicates,backend-loss,mqtt-lost-on-restart"];
        runs.map(|(kind, options, _)| {
            scope.spawn(move || project(kind, options, "").check(&only).code)
        })
        .map(|it| it.join().unwrap())
    });
    // This fails if it has gone.
    docker(&["kill", stranger.trim()]);
    assert_eq!(codes, runs.map(|(.., code)| Some(code)));
}
