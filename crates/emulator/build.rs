//! Compiles the shim, so that it ships inside the binary. Cargo cannot yet depend on a `cdylib`.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    let variable = |name| env::var_os(name).expect("cargo sets it for build scripts");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args(["shim/lib.rs", "--crate-name=shim", "--crate-type=cdylib", "--edition=2024"])
        .args(["--cfg=feature=\"standalone\"", "--cap-lints=allow"])
        .args(["-Copt-level=3", "-Cpanic=abort", "-Clto", "-Cstrip=symbols"])
        // A musl target links statically unless told otherwise, and then cannot make a `cdylib`.
        .arg("-Ctarget-feature=-crt-static")
        .arg("--target")
        .arg(variable("TARGET"))
        .arg("-o")
        .arg(Path::new(&variable("OUT_DIR")).join("shim.so"));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    assert!(rustc.status().expect("rustc starts").success(), "the shim did not compile");
    println!("cargo::rerun-if-changed=shim");
}
