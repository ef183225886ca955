//! `grabli check`, through the binary, as a release gate and under abuse.

mod board;
mod breakage;
mod clock;
mod fleet;
mod hostile;
mod release;
mod tls;

use std::path::Path;

use grabli_e2e::{Project, Reference};
use grabli_scenario::DeviceKind;

fn project(kind: DeviceKind, options: &str, more: &str) -> Project {
    Reference::new(kind, options).project(more).unwrap()
}

/// The command for one of the small devices beside these tests.
fn python(script: &str) -> [String; 2] {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/gate/devices");
    ["/usr/bin/python3".into(), folder.join(script).display().to_string()]
}
