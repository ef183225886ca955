//! Compiles the shim, so that the binary carries it. Cargo cannot depend on a shared library, and
//! every process of a device loads this one, so it is small and optimised whatever the profile.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=shim");
    let variable = |name| env::var(name).expect("cargo sets this for build scripts");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args([
        "shim/lib.rs",
        "--crate-name=grabli_shim",
        "--crate-type=cdylib",
        "--edition=2024",
    ]);
    // A musl build of the testbed still runs glibc programs.
    rustc.arg("--target").arg(variable("TARGET").replace("-musl", "-gnu"));
    rustc.args(["-Copt-level=2", "-Cpanic=abort", "-Clto", "-Ccodegen-units=1", "-Cstrip=symbols"]);
    // Thread cancellation unwinds through the shim's frames.
    rustc.arg("-Cforce-unwind-tables");
    rustc.args(["-Clink-arg=-Wl,-z,defs", "-Clink-arg=-Wl,-Bsymbolic"]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg("-o").arg(Path::new(&variable("OUT_DIR")).join("shim.so"));
    assert!(rustc.status().expect("rustc starts").success(), "the shim did not compile");
}
