//! One device under test: a watched run first, and then its scenarios.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use grabli_cloud::Settings;
use grabli_history::{Habits, History, Setup};
use grabli_judge::{Case, Judgement, Terms, Verdict, judge, learn};
use grabli_link::{Clock, Timekeeping};
use grabli_report::{DeviceInfo, ScenarioResult};
use grabli_scenario::profile::Kind;
use grabli_scenario::{Profile, Scenario, Suite};
use grabli_tap::{Authority, Servers};
use sha2::{Digest, Sha256};

use crate::device::Device;
use crate::run::{Run, fleet_ids};
use crate::{Error, authority, disk};

const DAY: u64 = 86_400;
const DOWNLOAD_SIZE: usize = 16 << 10;

pub struct Session {
    pub(crate) profile: Profile,
    pub(crate) device: Device,
    pub(crate) authority: Authority,
    pub(crate) clock: Clock,
    pub(crate) seed: u64,
    /// Where runs keep their files.
    pub(crate) scratch: PathBuf,
    pub terms: Terms,
    download: Option<(String, Arc<[u8]>)>,
    started: SystemTime,
}

/// The clean run.
pub struct Watched {
    pub habits: Result<Habits, Judgement>,
    pub history: History,
    /// Without the start of the servers.
    pub wall: Duration,
}

pub struct Outcome {
    pub judgement: Judgement,
    /// None if nothing ran.
    pub history: Option<History>,
    pub skipped_because: Option<String>,
    pub peak_stack: Option<u32>,
    pub wall: Duration,
}

impl Session {
    /// Finds each mistake in the input that can be found with no container.
    pub fn new(profile: Profile, clock: Clock, seed: u64) -> Result<Self, Error> {
        let (device, authority) = (Device::new(&profile)?, authority::load(&profile)?);
        let download = profile.download.as_ref().map(|download| {
            let filler = || Ok((0..DOWNLOAD_SIZE).map(|at| (at * 31 % 251) as u8).collect());
            let file = download.file.as_ref().map_or_else(filler, |file| read(&profile.path(file)));
            Ok::<_, Error>((download.path.clone(), file?.into()))
        });
        let clock = if device.kind() == Kind::Board { Clock::Real } else { clock };
        let (terms, download, scratch) =
            (Terms::from(&profile), download.transpose()?, std::env::temp_dir());
        Ok(Self {
            profile,
            device,
            authority,
            clock,
            seed,
            scratch,
            terms,
            download,
            started: SystemTime::now(),
        })
    }

    /// Runs keep their files in this folder, which the lab removes even after a crash.
    pub fn working_in(self, scratch: &Path) -> Self {
        Self { scratch: scratch.into(), ..self }
    }

    pub fn device_info(&self) -> DeviceInfo {
        self.device.info()
    }

    pub fn watch(&self, servers: &mut Servers) -> Result<Watched, Error> {
        let (started, starting) = (Instant::now(), servers.starting);
        let unknown = Habits { telemetry: self.profile.telemetry.described(), ..Habits::default() };
        let (history, _) = self.play(servers, &unknown, None)?;
        let mut habits = learn(&history, &unknown.telemetry, &self.terms);
        if let Some(doubt) = habits
            .as_mut()
            .err()
            .filter(|_| {
                history.connections.is_empty() && history.boots.iter().all(|it| it.halt.is_none())
            })
            .and_then(|it| it.findings.first_mut())
        {
            doubt.summary = format!("{}. {}", doubt.summary, self.device.how_to_connect());
        }
        Ok(Watched { habits, history, wall: started.elapsed() - (servers.starting - starting) })
    }

    pub fn run(
        &self,
        servers: &mut Servers,
        watched: &Watched,
        scenario: &Scenario,
    ) -> Result<Outcome, Error> {
        let started = Instant::now();
        let unrun = |judgement, skipped_because| Outcome {
            judgement,
            history: None,
            skipped_because,
            peak_stack: None,
            wall: Duration::ZERO,
        };
        let habits = match &watched.habits {
            Ok(habits) => habits,
            Err(judgement) => return Ok(unrun(judgement.clone(), None)),
        };
        if let Some(reason) = self.misfit(scenario, habits) {
            let skipped = Judgement {
                verdict: Verdict::Skipped,
                findings: Vec::new(),
                facts: Vec::new(),
                recovery: None,
            };
            return Ok(unrun(skipped, Some(reason)));
        }
        let (history, peak_stack) = self.play(servers, habits, Some(scenario))?;
        let judgement = judge(&Case::new(&history, habits, &self.terms), &scenario.expect);
        Ok(Outcome {
            judgement,
            history: Some(history),
            skipped_because: None,
            peak_stack,
            wall: started.elapsed(),
        })
    }

    /// With no scenario, the run that is watched. A full disk, and then a server that died, outrank
    /// whatever else went wrong.
    fn play(
        &self,
        servers: &mut Servers,
        habits: &Habits,
        scenario: Option<&Scenario>,
    ) -> Result<(History, Option<u32>), Error> {
        let _span = tracing::info_span!("run", scenario = scenario.map(|it| &it.id.0)).entered();
        disk::with_room(&self.scratch, || {
            servers.prepare(scenario.and_then(|scenario| scenario.balancer))?;
            let ids = fleet_ids(scenario.map_or(&[], |it| &it.steps), self.seed);
            let played = Run::new(self, servers, habits, scenario, &ids).and_then(|mut run| {
                match scenario {
                    Some(scenario) => run.perform(&scenario.steps)?,
                    None => run.watch()?,
                }
                run.finish()
            });
            match played {
                Err(Error::Testbed(_)) => servers.check_health_after_failure()?,
                _ => servers.check_health()?,
            }
            played
        })
    }

    /// Whether runs take real time: by choice, or because the program cannot be warped.
    pub(crate) fn is_on_real_clock(&self) -> bool {
        self.clock == Clock::Real || self.device.is_unwarpable()
    }

    /// A number that depends on the user's seed and on these words alone.
    pub(crate) fn derive(&self, words: &str) -> [u8; 32] {
        Sha256::digest(format!("{} {words}", self.seed)).into()
    }

    pub(crate) fn setup(&self) -> Setup {
        let today =
            self.started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs() / DAY;
        // Nothing can give a program on the real clock, or a real board, another calendar.
        let epoch = match self.profile.date {
            _ if self.is_on_real_clock() && self.device.kind() != Kind::Firmware => {
                SystemTime::now()
            }
            Some(date) => date.0,
            None => SystemTime::UNIX_EPOCH + Duration::from_secs((today + 1) * DAY),
        };
        Setup {
            epoch,
            timekeeping: Timekeeping::Warped,
            units_differ: self.device.units_differ(),
            has_storage: self.device.has_storage(),
            elsewhere: String::new(),
            image: self.device.image.clone(),
            fleet_size: self.profile.fleet.map_or(Setup::default().fleet_size, |count| count.0),
        }
    }

    pub(crate) fn cloud_settings(&self, habits: &Habits, epoch: SystemTime, seed: u64) -> Settings {
        Settings {
            telemetry: habits.telemetry.clone(),
            backend: self.profile.backend.clone(),
            own_paths: habits.own_paths,
            login: self.profile.login.clone().unwrap_or_default(),
            demands_token: self.profile.login.is_some() || habits.uses_token,
            commands: self.profile.commands.clone(),
            download: self.download.clone(),
            epoch,
            seed,
        }
    }
}

impl Outcome {
    pub fn result(&self, suite: Suite, scenario: &Scenario) -> ScenarioResult {
        let Judgement { verdict, findings, facts, recovery } = self.judgement.clone();
        let doubt = findings
            .first()
            .filter(|_| verdict == Verdict::Inconclusive)
            .map(|it| it.summary.clone());
        ScenarioResult {
            id: scenario.id.clone(),
            verdict,
            device_seconds: self
                .history
                .as_ref()
                .map_or(0.0, |it| it.end.since_start().as_secs_f64()),
            wall_seconds: self.wall.as_secs_f64(),
            findings,
            suite,
            title: scenario.title.clone(),
            fix: scenario.fix.clone(),
            reason: self.skipped_because.clone().or(doubt),
            facts,
            recovery_seconds: recovery.map(|it| it.as_secs_f64()),
            waiver: None,
            standing: None,
        }
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Error> {
    fs::read(path).map_err(|error| Error::input(format!("cannot read {}: {error}", path.display())))
}
