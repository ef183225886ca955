//! Runs `grabli` as a user would, and watches it from outside.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, hint, thread};

use grabli::Error;
use grabli_e2e::{Project, built};
use grabli_report::Results;

pub(crate) struct Measured {
    pub results: Results,
    pub first_verdict: Duration,
    pub wall: Duration,
    pub peak_megabytes: f64,
}

/// A scenario in which nothing happens for this long.
pub(crate) fn quiet_for(time: &str) -> String {
    format!("title: Quiet\nsteps:\n  - wait: {{ time: {time} }}\nexpect: [steady]\n")
}

pub(crate) fn check(project: &Project, arguments: &[&str]) -> Result<Measured, Error> {
    let started = Instant::now();
    let mut command = project.command(&[&["check", "--json", "results.json"], arguments].concat());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
    let reader = thread::spawn(move || {
        let is_verdict =
            |line: &String| ["pass ", "FAIL "].iter().any(|word| line.starts_with(word));
        lines.map_while(Result::ok).filter(is_verdict).map(|_| started.elapsed()).min()
    });
    let mut peak_megabytes = 0.0_f64;
    while child.try_wait()?.is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kilobytes = status
            .split_once("VmHWM:")
            .and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<f64>().ok());
        peak_megabytes = peak_megabytes.max(kilobytes.unwrap_or(0.0) / 1000.0);
        thread::sleep(Duration::from_millis(20));
    }
    let wall = started.elapsed();
    let failed =
        || Error::Testbed(format!("`grabli check {}` gave no verdict", arguments.join(" ")));
    let first_verdict = reader.join().ok().flatten().ok_or_else(failed)?;
    let results = serde_json::from_str(&project.read("results.json")).map_err(|_| failed())?;
    Ok(Measured { results, first_verdict, wall, peak_megabytes })
}

/// The build that `cargo xtask e2e` runs.
pub(crate) fn e2e_program() -> PathBuf {
    built("e2e").with_file_name("../debug/e2e")
}

pub(crate) fn beside_busy_loops<T>(work: impl FnOnce() -> T) -> T {
    let done = Arc::new(AtomicBool::new(false));
    for done in [(); 4].map(|()| done.clone()) {
        thread::spawn(move || {
            while !done.load(Ordering::Relaxed) {
                hint::spin_loop()
            }
        });
    }
    let result = work();
    done.store(true, Ordering::Relaxed);
    result
}

pub(crate) fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
