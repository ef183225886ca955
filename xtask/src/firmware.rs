//! Builds the reference firmware, with or without rustup's Cortex-M target.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::shell::{self, Failure, Outcome, command, output};

const TARGET: &str = "thumbv7m-none-eabi";
/// Tells the tests where the images are.
pub(crate) const VARIABLE: &str = "GRABLI_FIRMWARE_DIR";

/// Gives the folder of the images.
pub(crate) fn build() -> Outcome<PathBuf> {
    shell::run(&mut cargo("build --release --locked")?)?;
    Ok(shell::target().join("firmware").join(TARGET).join("release"))
}

/// Cargo, in the firmware's workspace and able to build `core` for it.
pub(crate) fn cargo(arguments: &str) -> Outcome<Command> {
    let sources = shell::target().join("rust-src").join(version());
    let library = sources.join("lib/rustlib/src/rust/library");
    let has_target = || {
        output(&format!("rustc --print target-libdir --target {TARGET}"))
            .is_some_and(|it| Path::new(&it).exists())
    };
    if !has_target()
        && !library.exists()
        && shell::run(&mut command(&format!("rustup target add {TARGET}"))).is_err()
    {
        eprintln!(
            "rustup cannot add {TARGET}, so `core` will be built from conda-forge's rust-src"
        );
        let mut fetch = command(&format!(
            "micromamba create --yes --quiet --no-deps --channel conda-forge rust-src={}",
            version()
        ));
        shell::run(fetch.arg("--prefix").arg(&sources)).map_err(|_| {
            Failure::new(format!(
                "the firmware needs the Rust target {TARGET}. Run `rustup target add {TARGET}`"
            ))
        })?;
    }

    let mut cargo = command("cargo");
    if !has_target() {
        cargo.envs([("RUSTC_BOOTSTRAP", "1"), ("CARGO_UNSTABLE_BUILD_STD", "core")]);
        cargo.env("__CARGO_TESTS_ONLY_SRC_ROOT", library);
    }
    cargo.args(arguments.split_whitespace()).current_dir(shell::root().join("testbed/firmware"));
    cargo.env("CARGO_TARGET_DIR", shell::target().join("firmware"));
    Ok(cargo)
}

fn version() -> String {
    output("rustc --version")
        .and_then(|line| line.split(' ').nth(1).map(Into::into))
        .unwrap_or_default()
}
