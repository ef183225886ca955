//! `grabli doctor`: tries each thing that a run needs.

use std::net::Ipv4Addr;
use std::time::{Duration, SystemTime};

use grabli_host::{HostDevice, Ports, Program};
use grabli_lab::Lab;
use grabli_link::{Boot, Clock, Device, DeviceTime, Event, Halt, Timekeeping};
use grabli_report::{Exit, Terminal, plain};
use grabli_scenario::profile::Kind;
use grabli_tap::Servers;

use super::target::{ProfileFile, USUAL_SEED};
use crate::{Error, Session, authority};

const NAP: Duration = Duration::from_hours(1);
const NO_WARP: &str =
    "Host programs run on the real clock here, where a scenario takes minutes or hours.";

enum Health {
    Good(String),
    /// Runs work, with this limit.
    Limited(String),
}

#[derive(Default)]
struct Examination {
    failures: Vec<Exit>,
}

pub(super) fn run(file: &ProfileFile) -> Result<u8, Error> {
    let mut examination = Examination::default();
    let mut is_firmware = false;
    examination.note("profile", profile(file, &mut is_firmware))?;
    let no_warp = |why: Error| Ok(Health::Limited(format!("{why}\n{NO_WARP}")));
    examination.note("warp", warp().or_else(no_warp))?;
    match super::open_lab_with_progress() {
        Ok((lab, terminal)) => {
            let version = lab.0.engine_version().map(|it| Health::Good(format!("Docker {it}")));
            examination.note("engine", version.map_err(Into::into))?;
            let built = images(&lab.0, &terminal, is_firmware);
            if examination.note("images", built)? {
                examination.note("servers", servers(&lab.0, is_firmware))?;
            }
        }
        Err(error) => _ = examination.note("engine", Err(error))?,
    }
    let worst = examination.failures.iter().map(|it| it.code()).min();
    super::print(match worst {
        None => "\nThis host can run grabli.\n",
        Some(_) => "\nNo scenario can run until that is mended.\n",
    })?;
    Ok(worst.unwrap_or(0))
}

impl Examination {
    /// False if it failed.
    fn note(&mut self, part: &str, health: Result<Health, Error>) -> Result<bool, Error> {
        let is_sound = health.is_ok();
        let (label, text) = match health {
            Ok(Health::Good(text)) => ("ok", text),
            Ok(Health::Limited(text)) => ("note", text),
            Err(error) => {
                let is_input = matches!(error, Error::Input(_));
                self.failures.push(if is_input { Exit::BadInput } else { Exit::NoVerdict });
                ("FAIL", error.to_string())
            }
        };
        let text = Vec::from_iter(text.lines().map(plain)).join("\n               ");
        super::print(&format!("{label:6}{part:9}{text}\n"))?;
        Ok(is_sound)
    }
}

fn profile(file: &ProfileFile, is_firmware: &mut bool) -> Result<Health, Error> {
    let Some(name) = file.path().map(|path| path.display()) else {
        return Ok(Health::Good(
            "there is none, so the defaults hold; `grabli init` writes one".into(),
        ));
    };
    let profile = file.read()?;
    profile.catalogue(&[])?;
    let Some(kind) = profile.device.kind() else {
        authority::load(&profile)?;
        return Ok(Health::Good(format!("{name} names no device")));
    };
    *is_firmware = kind == Kind::Firmware;
    let session = Session::new(profile, Clock::Warp, USUAL_SEED)?;
    let text = format!("{name} names {}", session.device_info().description);
    Ok(match session.is_on_real_clock() {
        true => Health::Limited(format!("{text}, which can run only on the real clock")),
        false => Health::Good(text),
    })
}

/// Lets a real program sleep for an hour of device time.
fn warp() -> Result<Health, Error> {
    let argv = vec!["sleep".into(), NAP.as_secs().to_string().into()];
    let boot = Boot {
        clock: Clock::Warp,
        at: DeviceTime::START,
        epoch: SystemTime::now(),
        instance: 0,
        seed: USUAL_SEED,
        wall_guard: Duration::from_secs(15),
    };
    let ports = Ports::bind(Ipv4Addr::LOCALHOST.into(), &[0])?;
    let mut sleeper =
        HostDevice::boot(&Program { argv, env: Vec::new(), dir: None }, ports, &boot)?;
    let (mut now, mut events) = (DeviceTime::START, Vec::new());
    loop {
        if let Timekeeping::Real { unwarpable, .. } = sleeper.timekeeping() {
            return Err(Error::Testbed(unwarpable.unwrap_or_default()));
        }
        match events.last() {
            Some(Event::Halted(Halt::Exited(0))) if now.since_start() >= NAP => {
                return Ok(Health::Good("host programs run on device time".into()));
            }
            Some(Event::Halted(halt)) => return Err(Error::Testbed(format!("`sleep`: {halt}"))),
            // In short steps, lest one is waited out on the real clock.
            _ => now = sleeper.run(now + Duration::from_secs(5), &mut events)?,
        }
    }
}

/// Builds those that a run of this project would.
fn images(lab: &Lab, terminal: &Terminal, is_firmware: bool) -> Result<Health, Error> {
    let names = ["nginx", "mosquitto"].into_iter().chain(is_firmware.then_some("qemu"));
    let tags: Result<Vec<_>, _> = names.map(|name| lab.image(name)).collect();
    terminal.clear();
    let has_qemu = lab.built_images()?.iter().any(|tag| tag.starts_with("grabli-qemu:"));
    let later = if has_qemu { "" } else { "; QEMU's is built when firmware first runs" };
    Ok(Health::Good(format!("{}{later}", tags?.join(", "))))
}

/// A server counts as started only once its socket has appeared on this host.
fn servers(lab: &Lab, is_firmware: bool) -> Result<Health, Error> {
    let mut servers = Servers::new(lab)?;
    servers.start_all()?;
    if is_firmware {
        servers.emulators()?;
    }
    let versions = servers.versions()?.join("\n");
    Ok(Health::Good(format!("they start, and share their sockets with this host\n{versions}")))
}
