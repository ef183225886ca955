//! Runs `grabli` as a user would, and watches it from outside.

use std::io::{self, BufRead, BufReader};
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

#[derive(Clone, Copy)]
pub(crate) enum Memory {
    Now,
    Peak,
}

impl Memory {
    /// In bytes. A process that has ended has none.
    pub(crate) fn of(self, process: u32) -> io::Result<f64> {
        let name = match self {
            Self::Now => "VmRSS:",
            Self::Peak => "VmHWM:",
        };
        let status = fs::read_to_string(format!("/proc/{process}/status"))?;
        let line = status.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"));
        let kibibytes = line.and_then(|it| it.trim().parse::<f64>().ok());
        Ok(1024.0 * kibibytes.ok_or(io::ErrorKind::NotFound)?)
    }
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
        peak_megabytes = Memory::Peak.of(child.id()).map_or(peak_megabytes, |it| it / 1e6);
        thread::sleep(Duration::from_millis(20));
    }
    let wall = started.elapsed();
    let failed =
        || Error::Testbed(format!("`grabli check {}` gave no verdict", arguments.join(" ")));
    let first_verdict = reader.join().ok().flatten().ok_or_else(failed)?;
    let results = project.results().ok_or_else(failed)?;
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
