use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use grabli_link::Error;
use rustix::fs::Access;

use crate::executable;

/// The kernel's limits on a `#!` line, and on scripts that name scripts.
const SHEBANG_LENGTH: u64 = 256;
const SHEBANG_DEPTH: usize = 5;

const PROXY_VARIABLES: [&str; 3] = ["http_proxy", "https_proxy", "all_proxy"];

/// How to start a host program.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    /// A first word with a slash is relative to `dir`; one without is looked up in `PATH`.
    pub argv: Vec<OsString>,
    /// Added to the testbed's own environment.
    pub env: Vec<(OsString, OsString)>,
    pub dir: Option<PathBuf>,
}

/// Why the program can run only on the real clock: "/opt/agent is statically linked".
///
/// `None` also for a program that cannot be found, which booting it reports.
pub fn unwarpable(program: &Program) -> Option<String> {
    let mut path = program.locate(program.argv.first()?).ok()?;
    for _ in 0..SHEBANG_DEPTH {
        match interpreter(&path) {
            Some(name) => path = program.locate(&name).ok()?,
            None => break,
        }
    }
    executable::obstacle(&path).map(|obstacle| format!("{} {obstacle}", path.display()))
}

impl Program {
    /// Finds, without starting it, a program that is missing or cannot be run.
    pub fn check(&self) -> Result<(), Error> {
        self.command().map(drop)
    }

    pub(crate) fn command(&self) -> Result<Command, Error> {
        let (name, arguments) = self
            .argv
            .split_first()
            .ok_or_else(|| Error::BadInput("no program was named".into()))?;
        let mut command = Command::new(self.locate(name)?);
        command.arg0(name).args(arguments).current_dir(self.folder()?);
        for variable in PROXY_VARIABLES {
            command.env_remove(variable).env_remove(variable.to_uppercase());
        }
        // The first two also overrule a proxy in a configuration file; the rest keep the console plain.
        command.envs([("no_proxy", "*"), ("NO_PROXY", "*"), ("TERM", "dumb"), ("NO_COLOR", "1")]);
        command.envs(self.env.iter().cloned());
        Ok(command)
    }

    /// The value that the program will see.
    pub(crate) fn variable(&self, name: &str) -> Option<OsString> {
        let own = self.env.iter().rfind(|(key, _)| key == name);
        own.map(|(_, value)| value.clone()).or_else(|| env::var_os(name))
    }

    fn folder(&self) -> Result<PathBuf, Error> {
        let folder = path::absolute(self.dir.as_deref().unwrap_or(Path::new("")).join("."))?;
        if folder.is_dir() {
            Ok(folder)
        } else {
            Err(Error::BadInput(format!("there is no folder {}", folder.display())))
        }
    }

    fn locate(&self, name: &OsStr) -> Result<PathBuf, Error> {
        let folder = self.folder()?;
        let runnable =
            |path: &PathBuf| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok();
        let beside = folder.join(name).components().collect();
        let problem = if !name.as_bytes().contains(&b'/') {
            let search = self.variable("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
            match env::split_paths(&search).map(|it| folder.join(it).join(name)).find(runnable) {
                Some(path) => return Ok(path),
                None if runnable(&beside) => {
                    format!("it is not in PATH; write ./{}", name.display())
                }
                None => "it is not in PATH".into(),
            }
        } else if runnable(&beside) {
            return Ok(beside);
        } else if beside.exists() {
            "it is not an executable file".into()
        } else {
            "there is no such file".into()
        };
        Err(Error::BadInput(format!("cannot run {}: {problem}", name.display())))
    }
}

/// The program that a script's `#!` line names, looking through `env`.
fn interpreter(script: &Path) -> Option<OsString> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(SHEBANG_LENGTH).read_to_end(&mut start).ok()?;
    let line = start.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?;
    let mut words = line.split(|byte| b" \t".contains(byte)).filter(|word| !word.is_empty());
    let mut name = words.next()?;
    if name.ends_with(b"/env") {
        name = words.find(|word| !word.starts_with(b"-") && !word.contains(&b'='))?;
    }
    Some(OsStr::from_bytes(name).into())
}
