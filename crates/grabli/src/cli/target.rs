//! The arguments that name a device and its profile.

use std::path::{self, Path, PathBuf};

use clap::{Args, ValueEnum};
use grabli_judge::Redactor;
use grabli_link::Clock;
use grabli_scenario::Profile;
use grabli_scenario::profile::{Kind, Words};

use crate::{Error, Pool, Session, secrets};

pub(super) const PROFILE: &str = "grabli.yaml";
pub(super) const USUAL_SEED: u64 = 1;
/// Runs on the real clock mostly wait, so more of them fit side by side.
const REAL_CLOCK_JOBS: usize = 8;

#[derive(Args)]
pub(super) struct ProfileFile {
    /// How the system differs from the defaults [default: ./grabli.yaml, if it is there]
    #[arg(long, value_name = "FILE")]
    pub profile: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Target {
    #[command(flatten)]
    pub file: ProfileFile,
    /// An ELF file or a raw image, to run in QEMU
    #[arg(long, value_name = "FILE", conflicts_with = "program")]
    pub firmware: Option<PathBuf>,
    /// The emulated board: mps2-an385 (the default) or lm3s6965evb
    #[arg(long, conflicts_with = "program")]
    pub board: Option<String>,
    /// Chooses everything random on the testbed's side
    #[arg(long, value_name = "N", default_value_t = USUAL_SEED)]
    pub seed: u64,
    /// Whether device time jumps while everyone waits
    #[arg(long, value_enum, ignore_case = true, default_value_t = ClockChoice::Warp)]
    pub clock: ClockChoice,
    /// A host program and its arguments
    #[arg(last = true, value_name = "PROGRAM")]
    pub program: Vec<String>,
}

#[derive(Args)]
pub(super) struct Jobs {
    /// How many runs go side by side [default: by the cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=16))]
    jobs: Option<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum ClockChoice {
    Warp,
    Real,
}

impl ProfileFile {
    pub(super) fn path(&self) -> Option<&Path> {
        let usual = [PROFILE, "grabli.yml"].map(Path::new).into_iter().find(|path| path.exists());
        self.profile.as_deref().or(usual)
    }

    pub(super) fn read(&self) -> Result<Profile, Error> {
        Ok(self.path().map(Profile::read).transpose()?.unwrap_or_default())
    }
}

impl Jobs {
    pub(super) fn of(&self, session: &Session) -> usize {
        match session.device.kind() {
            Kind::Board => 1,
            _ if session.is_on_real_clock() => self.jobs.map_or(REAL_CLOCK_JOBS, usize::from),
            _ => self.jobs.map_or_else(Pool::usual_size, usize::from),
        }
    }
}

impl Target {
    /// A device on the command line takes the place of the profile's.
    pub(super) fn apply(&self, mut profile: Profile) -> Result<Profile, Error> {
        let device = &mut profile.device;
        if !self.program.is_empty() {
            (device.command, device.firmware, device.listen) =
                (Some(Words(self.program.clone())), None, None);
            device.dir = Some(path::absolute(".")?);
        }
        if let Some(file) = &self.firmware {
            let file = if profile.folder.as_os_str().is_empty() {
                file.clone()
            } else {
                path::absolute(file)?
            };
            (device.command, device.firmware, device.listen) = (None, Some(file), None);
        }
        if self.board.is_some() && device.firmware.is_none() {
            return Err(Error::input("--board needs an image: add --firmware FILE"));
        }
        device.board = self.board.clone().or(device.board.take());
        Ok(profile)
    }

    pub(super) fn session(&self, profile: Profile) -> Result<Session, Error> {
        Session::new(
            profile,
            if self.clock == ClockChoice::Real { Clock::Real } else { Clock::Warp },
            self.seed,
        )
    }

    /// These arguments again, less any credential, to follow a command and its own.
    pub(super) fn spelt(&self, seen: &Redactor) -> String {
        let path = |path: &PathBuf| path.display().to_string();
        let options = [
            ("--seed", Some(self.seed.to_string())),
            ("--clock", (self.clock == ClockChoice::Real).then(|| "real".into())),
            ("--profile", self.file.profile.as_ref().map(path)),
            ("--firmware", self.firmware.as_ref().map(path)),
            ("--board", self.board.clone()),
        ];
        let options = options
            .into_iter()
            .filter_map(|(name, value)| Some([name.to_owned(), value?]))
            .flatten();
        let program = (!self.program.is_empty())
            .then(|| "--".to_owned())
            .into_iter()
            .chain(secrets::mask(&self.program, seen));
        shell_words::join(options.chain(program))
    }
}
