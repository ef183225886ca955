use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::{env, fs, thread};

use crate::shell::{self, Failure, Outcome, command, output};
use crate::{e2e, examples, firmware};

const BROWSERS: [&str; 3] = ["chromium", "chromium-browser", "google-chrome"];

pub(crate) fn run(nextest: &[String]) -> Outcome {
    for (tool, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if output(&format!("cargo {tool} --version")).is_none() {
            shell::run(&mut command(&format!("rustup component add {component}")))?;
        }
    }
    shell::run(&mut command("cargo fmt --all --check"))?;
    shell::run(&mut firmware::cargo("fmt --check")?)?;

    // Now, so that tests which start side by side do not each build them. Installing packages keeps
    // only one core busy, and so does much of the broker's build.
    let mut slowest = e2e::program("image")?;
    let mut tests = thread::scope(|scope| {
        let pipeline = scope.spawn(move || shell::run(slowest.arg("pipeline")));
        let tests = prepare_tests();
        pipeline.join().expect("running a command does not panic").and(tests)
    })?;
    shell::run(tests.args(nextest))
}

/// Runs the linters, and gives nextest's command with all that it needs built.
fn prepare_tests() -> Outcome<Command> {
    shell::run(e2e::program("image")?.args(["nginx", "mosquitto", "qemu"]))?;
    shell::run(&mut command("cargo clippy --workspace --locked --all-targets -- -D warnings"))?;
    shell::run(&mut firmware::cargo("clippy --release --locked -- -D warnings")?)?;
    let tools = examples::prepare()?;
    examples::lint(&tools)?;

    let mut tests = command("cargo nextest run --workspace --locked --exclude xtask");
    // Tests often wait for the engine, so one more than there are cores fills the gaps.
    let threads = thread::available_parallelism().map_or(2, usize::from) + 1;
    tests
        .env("NEXTEST_TEST_THREADS", threads.to_string())
        .env("PATH", search_path()?)
        .env(firmware::VARIABLE, firmware::build()?)
        .env("GRABLI_TOOLS", tools);
    // rustdoc takes seconds for each crate, even one with no example.
    let with_examples = output("git grep -lE //[/!].``` -- crates");
    for file in with_examples.ok_or_else(|| Failure::new("git finds no doc test"))?.lines() {
        let name = file.split('/').nth(1).unwrap_or_default();
        shell::run(
            command("cargo test --doc --locked --manifest-path")
                .arg(format!("crates/{name}/Cargo.toml")),
        )?;
    }
    shell::run(&mut command("cargo test --no-run --workspace --locked --exclude xtask --quiet"))?;
    Ok(tests)
}

/// `PATH`, with nextest and a browser. What the machine lacks goes into the target folder.
fn search_path() -> Outcome<OsString> {
    let own = shell::target().join("own");
    let failed = |error: &dyn std::fmt::Display| {
        Failure::new(format!("cannot set up {}: {error}", own.display()))
    };
    if output("cargo nextest --version").is_none() && !own.join("bin/cargo-nextest").exists() {
        shell::run(command("cargo install --locked cargo-nextest --root").arg(&own))?;
    }
    if BROWSERS.iter().all(|browser| output(&format!("{browser} --version")).is_none()) {
        let built = e2e::program("image")?
            .arg("chromium")
            .stderr(std::process::Stdio::inherit())
            .output()
            .map_err(|error| failed(&error))?;
        let tag = String::from_utf8_lossy(&built.stdout);
        if !built.status.success() {
            return Err(Failure::new(
                "the report's test needs Chromium, and its image did not build",
            ));
        }
        let pages = shell::target().join("tmp");
        fs::create_dir_all(&pages).map_err(|error| failed(&error))?;
        let shared = format!("-v '{0}:{0}'", pages.display());
        let script = format!(
            "#!/bin/sh\nexec docker run --rm --network none -u \"$(id -u)\" -e HOME=/dev/shm {shared} {} chromium \"$@\"\n",
            tag.trim()
        );
        let file = own.join("bin/chromium");
        fs::create_dir_all(own.join("bin"))
            .and_then(|()| fs::write(&file, script))
            .and_then(|()| fs::set_permissions(&file, fs::Permissions::from_mode(0o755)))
            .map_err(|error| failed(&error))?;
    }
    let path = env::var_os("PATH").unwrap_or_default();
    env::join_paths([own.join("bin")].into_iter().chain(env::split_paths(&path)))
        .map_err(|error| failed(&error))
}
