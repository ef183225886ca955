//! The commands of `grabli`, through the binary.

mod check;
mod explore;
mod host;
mod init;
mod published;
mod up;

use grabli_e2e::{Project, Said, built};

fn device() -> String {
    built("reference-device").display().to_string()
}

#[track_caller]
fn ends(said: Said, code: i32, words: &str) -> Said {
    let output = format!("{}{}", said.stdout, said.stderr);
    assert!(said.code == Some(code) && output.contains(words), "exit {:?}:\n{output}", said.code);
    said
}

fn has(project: &Project, name: &str) -> bool {
    project.folder().join(name).exists()
}
