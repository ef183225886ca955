use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

pub(crate) struct Failure {
    message: Option<String>,
    code: u8,
}

impl Failure {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), code: 3 }
    }

    /// For a program that has said what is wrong itself.
    pub(crate) fn quiet(self) -> Self {
        Self { message: None, ..self }
    }

    pub(crate) fn report(self) -> ExitCode {
        self.message.inspect(|message| eprintln!("error: {message}"));
        ExitCode::from(self.code)
    }
}

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

/// Where cargo builds: two folders above this program.
pub(crate) fn target() -> PathBuf {
    let own = std::env::current_exe().expect("a running program has a path");
    own.ancestors().nth(2).expect("cargo runs it from its target folder").into()
}

/// The words of `line`, run in the workspace.
pub(crate) fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words).current_dir(root());
    // `cargo run` sets these for xtask. Build scripts that watch them would run again and again.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            command.env_remove(name);
        }
    }
    command
}

pub(crate) fn run(command: &mut Command) -> Outcome {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = Vec::from_iter(words.map(|word| word.display().to_string())).join(" ");
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Failure {
            message: Some(format!("`{line}` failed")),
            code: status.code().unwrap_or(1) as u8,
        }),
        Err(error) => Err(Failure::new(format!("cannot run `{line}`: {error}"))),
    }
}

/// What it prints, if it succeeds.
pub(crate) fn output(line: &str) -> Option<String> {
    let output =
        command(line).stderr(Stdio::null()).output().ok().filter(|it| it.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}
