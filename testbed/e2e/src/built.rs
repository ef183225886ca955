//! Where `cargo xtask` has put what it built.

use std::path::PathBuf;

/// A program of the workspace.
pub fn built(name: &str) -> PathBuf {
    let own = std::env::current_exe().unwrap_or_default();
    let found =
        own.ancestors().skip(1).take(2).map(|folder| folder.join(name)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{name} is not built; run this through `cargo xtask`"))
}

/// `tickless`, `ticking` or `spinning`.
pub fn firmware(image: &str) -> PathBuf {
    folder("GRABLI_FIRMWARE_DIR").join(image)
}

/// The folder with what the example devices need.
pub fn tools() -> PathBuf {
    folder("GRABLI_TOOLS")
}

fn folder(variable: &str) -> PathBuf {
    let missing = || panic!("{variable} is not set; run this through `cargo xtask`");
    std::env::var_os(variable).unwrap_or_else(missing).into()
}
