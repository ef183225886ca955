use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use grabli_host::{HostDevice, Ports, Program};
use grabli_link::Boot;
use grabli_scenario::{Profile, Source};

use super::variables::{CA_FILE, CA_PEM, STATE_DIR};
use super::{Unit, Variables};
use crate::Error;

const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "ash"];
/// What is installed here is the system's, and no part of the device.
const SYSTEM: [&str; 4] = ["/usr", "/bin", "/sbin", "/nix"];

pub(super) struct Spec {
    argv: Vec<String>,
    env: BTreeMap<String, String>,
    /// Each name in the state folder, with its template.
    files: Vec<(String, String)>,
    dir: PathBuf,
    pub is_unwarpable: bool,
}

impl Spec {
    pub(super) fn new(profile: &Profile, argv: &[String]) -> Result<Self, Error> {
        let device = &profile.device;
        let templates = argv.iter().chain(device.env.values());
        // A command from the command line is in no file.
        templates
            .filter(|it| profile.source.text().contains(*it))
            .try_for_each(|it| Variables::check(it, &profile.source))?;
        let mut files = Vec::new();
        for (name, path) in &device.files {
            let template = Source::read_template(&profile.path(path))?;
            Variables::check(template.text(), &template)?;
            files.push((name.clone(), template.text().to_owned()));
        }
        let dir =
            device.dir.as_ref().map_or_else(|| profile.folder.clone(), |dir| profile.path(dir));
        let spec =
            Self { argv: argv.into(), env: device.env.clone(), files, dir, is_unwarpable: false };
        let program = spec.program(&Variables::default());
        program.check()?;
        Ok(Self { is_unwarpable: grabli_host::unwarpable(&program).is_some(), ..spec })
    }

    /// The program and its script, but not its options, which may hold a password.
    pub(super) fn name(&self) -> String {
        let files = self.argv.iter().skip(1).filter(|word| self.dir.join(word).is_file()).take(1);
        let names = self
            .argv
            .iter()
            .take(1)
            .chain(files)
            .map(|word| Path::new(word).file_name().unwrap_or_default());
        Vec::from_iter(names.map(|name| name.display().to_string())).join(" ")
    }

    /// The files that the command names: the program, and a script that it runs.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        let named = self
            .argv
            .iter()
            .take(2)
            .filter(|word| !word.starts_with('-'))
            .map(|word| self.dir.join(word));
        let is_own = |path: &PathBuf| {
            path.canonicalize()
                .is_ok_and(|path| path.is_file() && !SYSTEM.iter().any(|it| path.starts_with(it)))
        };
        named.filter(is_own).collect()
    }

    pub(super) fn boot(
        &self,
        variables: &Variables,
        unit: &Unit,
        ports: Ports,
        boot: &Boot,
    ) -> Result<HostDevice, Error> {
        fs::create_dir_all(&variables.0[STATE_DIR])?;
        fs::write(&variables.0[CA_FILE], &variables.0[CA_PEM])?;
        let mut known = variables.clone();
        known.0.extend(self.env.iter().map(|(name, value)| (name.clone(), variables.fill(value))));
        for (name, template) in &self.files {
            fs::write(unit.file("state").join(name), known.fill(template))?;
        }
        Ok(HostDevice::boot(&self.program(variables), ports, boot)?)
    }

    fn program(&self, variables: &Variables) -> Program {
        let is_shell = Path::new(&self.argv[0])
            .file_name()
            .is_some_and(|name| SHELLS.iter().any(|shell| name == *shell));
        // A shell expands its own script from the environment. Filled in here, a name would be code.
        let is_script = |at: usize| {
            is_shell
                && at > 0
                && self.argv[at - 1].starts_with('-')
                && self.argv[at - 1].ends_with('c')
        };
        let fill = |(at, word): (usize, &String)| {
            if is_script(at) { word.into() } else { variables.fill(word).into() }
        };
        let own = self.env.iter().map(|(name, value)| (name.clone(), variables.fill(value)));
        Program {
            argv: self.argv.iter().enumerate().map(fill).collect(),
            env: variables
                .0
                .clone()
                .into_iter()
                .chain(own)
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            dir: Some(self.dir.clone()),
        }
    }
}
