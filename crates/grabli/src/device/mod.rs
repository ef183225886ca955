//! The three kinds of device, from a profile to something that boots.

mod board;
mod firmware;
mod program;
mod variables;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use grabli_history::{Sensor, Shipped};
use grabli_host::{BoardDevice, Ports};
use grabli_link::Boot;
use grabli_report::DeviceInfo;
use grabli_scenario::profile::Kind;
use grabli_scenario::{InputError, Profile};
use grabli_tap::Servers;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub(crate) use variables::Variables;

use crate::session::read;
use crate::{Error, Session};

pub(crate) struct Device {
    spec: Spec,
    /// The files that go out with every unit. The first is the image itself.
    pub image: Vec<Shipped>,
}

enum Spec {
    Program(program::Spec),
    Firmware(Box<firmware::Spec>),
    Board(board::Spec),
}

/// What one unit keeps through its power cuts.
pub(crate) struct Unit {
    pub id: String,
    pub name: String,
    pub sensor: Sensor,
    pub retained: Option<Vec<u8>>,
    ports: Option<Ports>,
    folder: TempDir,
    _dns: Option<board::Dns>,
}

impl Device {
    pub(crate) fn new(profile: &Profile) -> Result<Self, Error> {
        let device = &profile.device;
        let (spec, mut files) = match (&device.command, &device.firmware, device.listen) {
            (Some(command), ..) => {
                let spec = program::Spec::new(profile, &command.0)?;
                let files = spec.files();
                (Spec::Program(spec), files)
            }
            (_, Some(file), _) => (
                Spec::Firmware(Box::new(firmware::Spec::new(profile, file)?)),
                vec![profile.path(file)],
            ),
            (.., Some(address)) => (Spec::Board(board::Spec::new(profile, address)?), Vec::new()),
            _ => {
                let help = "name one: `grabli check -- PROGRAM`, `grabli check --firmware app.elf`, or `device` in grabli.yaml";
                return Err(InputError::new("there is no device to check").help(help).into());
            }
        };
        files.extend(device.ships.0.iter().map(|file| profile.path(file)));
        let shipped = |path: PathBuf| {
            let name = path.file_name().unwrap_or_default().display().to_string();
            Ok::<_, Error>(Shipped { name, bytes: read(&path)?.into() })
        };
        Ok(Self { spec, image: files.into_iter().map(shipped).collect::<Result<_, _>>()? })
    }

    pub(crate) fn kind(&self) -> Kind {
        match self.spec {
            Spec::Program(_) => Kind::Program,
            Spec::Firmware(_) => Kind::Firmware,
            Spec::Board(_) => Kind::Board,
        }
    }

    pub(crate) fn is_unwarpable(&self) -> bool {
        matches!(&self.spec, Spec::Program(program) if program.is_unwarpable)
    }

    pub(crate) fn units_differ(&self) -> bool {
        !matches!(&self.spec, Spec::Firmware(firmware) if !firmware.units_differ())
    }

    pub(crate) fn has_storage(&self) -> bool {
        !matches!(&self.spec, Spec::Firmware(spec) if spec.firmware.retained.is_none())
    }

    pub(crate) fn info(&self) -> DeviceInfo {
        let hash =
            self.image.iter().fold(Sha256::new(), |hash, file| hash.chain_update(&file.bytes));
        let image_sha256 = (!self.image.is_empty()).then(|| hex::encode(hash.finalize()));
        let names = Vec::from_iter(self.image.iter().map(|file| &*file.name)).join(" ");
        let info = DeviceInfo { image_sha256, ..DeviceInfo::default() };
        match &self.spec {
            Spec::Program(program) => DeviceInfo { description: program.name(), ..info },
            Spec::Board(board) => DeviceInfo {
                description: format!("a board that dials {}", board.addresses()),
                ..info
            },
            Spec::Firmware(spec) => {
                let (image, description) =
                    (&spec.firmware.image, format!("{names} on {}", spec.firmware.board));
                DeviceInfo {
                    description,
                    flash_bytes: Some(image.flash_bytes()),
                    ram_bytes: image.ram_bytes(),
                    ..info
                }
            }
        }
    }

    /// The hint for a device that never connected.
    pub(crate) fn how_to_connect(&self) -> String {
        match &self.spec {
            Spec::Program(_) => "A program finds the testbed in GRABLI_HTTP_URL, or GRABLI_MQTT_HOST and GRABLI_MQTT_PORT; \
                 `device.command` and `device.files` can pass them on".into(),
            Spec::Firmware(spec) => format!(
                "Firmware must drive the Ethernet controller of {}, and speak TCP over IPv4 to any name or address",
                spec.firmware.board
            ),
            Spec::Board(board) => format!("The board must dial {}, and this host's firewall must let it in", board.addresses()),
        }
    }
}

impl Session {
    /// A unit as it leaves the factory.
    pub(crate) fn new_unit(
        &self,
        instance: u32,
        name: Option<&str>,
        sensor: Sensor,
    ) -> Result<Unit, Error> {
        let mut name = name.unwrap_or("grabli-unit");
        let (ports, dns) = match &self.device.spec {
            Spec::Program(_) => (Some(Ports::bind(Ipv4Addr::LOCALHOST.into(), &[0; 4])?), None),
            Spec::Board(board) => board.listen().map(|(ports, dns)| (Some(ports), dns))?,
            Spec::Firmware(firmware) => {
                name = &name[..name.floor_char_boundary(firmware.room_for_name)];
                (None, None)
            }
        };
        let folder = tempfile::Builder::new().prefix("unit-").tempdir_in(&self.scratch)?;
        let id = format!("grabli-{:04}", instance + 1);
        Ok(Unit { id, name: name.into(), sensor, retained: None, ports, folder, _dns: dns })
    }

    /// `life` counts the run's boots, so that each draws other entropy.
    pub(crate) fn power_on(
        &self,
        unit: &Unit,
        life: u32,
        boot: &Boot,
        servers: &mut Servers,
    ) -> Result<Box<dyn grabli_link::Device>, Error> {
        let variables =
            Variables::of(self, unit, &self.derive(&format!("entropy {} {life}", boot.seed)));
        let ports =
            || unit.ports.clone().ok_or_else(|| Error::Testbed("the unit has no ports".into()));
        Ok(match &self.device.spec {
            Spec::Program(program) => Box::new(program.boot(&variables, unit, ports()?, boot)?),
            Spec::Firmware(firmware) => {
                Box::new(firmware.boot(&variables, unit, &servers.emulators()?, boot)?)
            }
            Spec::Board(board) => Box::new(BoardDevice::boot(&board.commands, ports()?, boot)?),
        })
    }
}

impl Unit {
    /// Another origin that still leads to the testbed.
    pub(crate) fn elsewhere(&self, tls: bool) -> String {
        match self.addresses().last() {
            None => "elsewhere.grabli.test".into(),
            Some(last) if last.ip().is_loopback() && !tls => format!("localhost:{}", last.port()),
            Some(last) => last.to_string(),
        }
    }

    fn addresses(&self) -> Vec<SocketAddr> {
        self.ports.as_ref().map(Ports::addresses).unwrap_or_default()
    }

    fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }
}
