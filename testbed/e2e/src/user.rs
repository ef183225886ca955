//! The `grabli` binary, run as a user would run it: in a project folder of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use grabli_judge::Verdict;
use grabli_report::{Results, ScenarioResult};
use tempfile::TempDir;

use crate::{Reference, built};

pub struct Project(TempDir);

/// What a command printed, and how it ended.
#[derive(Debug)]
pub struct Said {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Only from [`Project::check`], and only if it got that far.
    pub results: Option<Results>,
}

impl Default for Project {
    fn default() -> Self {
        Self(tempfile::Builder::new().prefix("мой project ").tempdir().expect("a temporary folder"))
    }
}

impl Project {
    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder().join(name);
        fs::write(&path, content).expect("the project's folder is writable");
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder().join(name))
            .unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(built("grabli"));
        command.args(arguments).current_dir(self.folder());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Said {
        self.command(arguments).output().expect("grabli starts").into()
    }

    pub fn run_without_engine(&self, arguments: &[&str]) -> Said {
        let mut command = self.command(arguments);
        command.env("DOCKER_HOST", "unix:///nowhere").output().expect("grabli starts").into()
    }

    /// `grabli check --json results.json ARGUMENTS`.
    pub fn check(&self, arguments: &[&str]) -> Said {
        let _ = fs::remove_file(self.folder().join("results.json"));
        let said = self.run(&[&["check", "--json", "results.json"], arguments].concat());
        Said { results: self.results(), ..said }
    }

    /// What is in `results.json`, if that is there.
    pub fn results(&self) -> Option<Results> {
        let json = fs::read(self.folder().join("results.json")).ok()?;
        Some(serde_json::from_slice(&json).expect("the results parse"))
    }
}

impl From<Output> for Said {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code(), stdout, stderr, results: None }
    }
}

impl Said {
    #[track_caller]
    pub fn scenario(&self, id: &str) -> &ScenarioResult {
        let found =
            self.results.iter().flat_map(|results| &results.scenarios).find(|it| it.id.0 == id);
        found.unwrap_or_else(|| panic!("no result for {id}:\n{}{}", self.stdout, self.stderr))
    }

    #[track_caller]
    pub fn verdict(&self, id: &str) -> Verdict {
        self.scenario(id).verdict
    }
}

impl Reference {
    /// A project whose profile describes this device, followed by `more`.
    pub fn project(&self, more: &str) -> Result<Project, grabli::Error> {
        let project = Project::default();
        project.write("grabli.yaml", self.profile(project.folder())? + more);
        Ok(project)
    }
}
