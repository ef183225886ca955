//! Builds folders of `testbed/images` unless the engine has them, and prints their tags.

use grabli::{Error, open_lab};

fn main() -> std::process::ExitCode {
    let build = || {
        let lab = open_lab(|text| eprintln!("{text}"))?;
        std::env::args()
            .skip(1)
            .try_for_each(|name| lab.0.image(&name).map(|tag| println!("{tag}")))?;
        Ok::<_, Error>(0)
    };
    build().unwrap_or_else(Error::report).into()
}
