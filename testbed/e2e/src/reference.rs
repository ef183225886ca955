//! The reference device, described by an ordinary profile, as a user's would be.

use std::fs;
use std::path::{Path, PathBuf};

use grabli::{Error, Session};
use grabli_link::Clock;
use grabli_scenario::{DeviceKind, Profile, Source};
use object::{Object, ObjectSection, ObjectSymbol};

use crate::{built, firmware};

/// What is the same for both shells. The calendar is fixed, since a token's claims hold a date.
const COMMON: &str = r"
date: 2030-01-01
console:
  reading: 'reading \d+ uptime=(?<uptime>\d+)'
  command: 'command \S+ done'
  download: download accepted
download: { path: /v1/firmware }
";

const SENSOR: &str = "sensor: { field: temp, normal: 2150, negative: -50, failed: failed }\n";
const MQTT_OK: &str = "commands: { ok: { wire: '^devices/[^/]+/ok (?<id>.+)' } }\n";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub kind: DeviceKind,
    /// `key=value` words.
    pub options: String,
    /// `tickless`, `ticking` or `spinning`.
    pub image: &'static str,
}

impl Reference {
    pub fn new(kind: DeviceKind, options: &str) -> Self {
        Self { kind, options: options.into(), image: "tickless" }
    }

    pub fn session(&self, folder: &Path, clock: Clock, seed: u64) -> Result<Session, Error> {
        let source = Source::new("grabli.yaml", self.profile(folder)?.as_bytes())?;
        Ok(Session::new(Profile::parse(source, folder)?, clock, seed)?.working_in(folder))
    }

    /// The text of its `grabli.yaml`. What that names goes into `folder`.
    pub fn profile(&self, folder: &Path) -> Result<String, Error> {
        let options = &self.options;
        let token = options.contains("compiled-token").then(|| grabli_cloud::forge("whole-fleet"));
        let device = match (self.kind, token) {
            (DeviceKind::Host, None) => {
                format!("command: \"'{}' {options}\"", built("reference-device").display())
            }
            (DeviceKind::Host, Some(token)) => {
                fs::write(folder.join("token"), token)?;
                format!(
                    "command: \"'{}' {options} token-file=token\"\n  ships: token",
                    built("reference-device").display()
                )
            }
            (DeviceKind::Qemu, token) => format!(
                r#"firmware: "{}"
  retained: {{ symbol: DEVICE_STORAGE }}
  memory:
    - {{ symbol: DEVICE_OPTIONS, text: "{options}" }}
    - {{ symbol: DEVICE_ID, text: "${{GRABLI_DEVICE_ID}}" }}
    - {{ symbol: DEVICE_NAME, text: "${{GRABLI_DEVICE_NAME}}" }}
    - {{ symbol: DEVICE_CA, text: "${{GRABLI_CA_PEM}}" }}
    - {{ symbol: DEVICE_ENTROPY, text: "${{GRABLI_ENTROPY}}" }}"#,
                self.firmware(folder, token)?.display()
            ),
        };
        // Its backend knows a message by its number, as most that take MQTT do.
        let backend = if options.contains("transport=mqtt") {
            "backend: { deduplicate: { field: seq } }"
        } else {
            ""
        };
        let commands =
            if options.contains("commands=hub") && !backend.is_empty() { MQTT_OK } else { "" };
        let sensor = if options.contains("GRABLI_SENSOR") { SENSOR } else { "" };
        Ok(format!("device:\n  {device}\n{backend}{COMMON}{commands}{sensor}"))
    }

    /// A token goes into a copy of the file itself, as a compiler would put it there.
    fn firmware(&self, folder: &Path, token: Option<String>) -> Result<PathBuf, Error> {
        let image = firmware(self.image);
        let Some(token) = token else { return Ok(image) };
        let mut bytes = fs::read(&image)?;
        let offset = object::File::parse(&*bytes).ok().and_then(|elf| {
            let symbol = elf.symbol_by_name("DEVICE_TOKEN")?;
            let section = elf.section_by_index(symbol.section_index()?).ok()?;
            Some((section.file_range()?.0 + symbol.address() - section.address()) as usize)
        });
        let offset = offset.ok_or_else(|| Error::input("the firmware has no DEVICE_TOKEN"))?;
        bytes[offset..][..token.len()].copy_from_slice(token.as_bytes());
        fs::write(folder.join(self.image), bytes)?;
        Ok(folder.join(self.image))
    }
}
