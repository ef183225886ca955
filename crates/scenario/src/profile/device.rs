use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;

use grabli_history::{Field, Sensor};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::values::{List, Words};
use crate::{InputError, Pattern, Source};

/// One of `command`, `firmware` and `listen` says which kind of device it is.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Device {
    /// A host program and its arguments, with `${GRABLI_...}` filled in.
    pub command: Option<Words>,
    /// Its working folder. By default, the profile's.
    pub dir: Option<PathBuf>,
    /// More of its environment, with `${GRABLI_...}` filled in.
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub env: BTreeMap<String, String>,
    /// Files to write into `GRABLI_STATE_DIR` before each boot, each from a template.
    pub files: BTreeMap<String, PathBuf>,

    /// An ELF file or a raw image.
    pub firmware: Option<PathBuf>,
    /// `mps2-an385` or `lm3s6965evb`.
    pub board: Option<String>,
    /// Added to QEMU's command line.
    pub qemu_args: Option<Words>,
    /// Whether semihosting calls work. They do by default.
    pub semihosting: Option<bool>,
    /// Values to put into the image before each boot.
    pub memory: Vec<Memory>,
    /// Memory that survives a power cut.
    pub retained: Option<Place>,

    /// The address on which to wait for a real board.
    pub listen: Option<IpAddr>,
    /// By default 8080, 8443, 1883 and 8883. Each takes any protocol.
    pub ports: Vec<u16>,
    /// The UDP port on which to answer every name with `listen`.
    pub dns_port: Option<u16>,
    /// A shell command that resets the board.
    pub reset: Option<String>,
    /// A shell command that prints the board's console.
    pub console: Option<String>,

    /// More files that go out with every unit, for `token-in-image` to search.
    pub ships: List,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Program,
    Firmware,
    Board,
}

/// A symbol, or an address and a size.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Place {
    pub symbol: Option<String>,
    pub address: Option<u32>,
    pub size: Option<u32>,
}

/// A place, and one of `text`, `int` and `float`. Each may use `${GRABLI_...}`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Memory {
    pub symbol: Option<String>,
    pub address: Option<u32>,
    pub size: Option<u32>,
    /// The rest of the place is filled with zeros.
    pub text: Option<String>,
    /// Little-endian, as wide as the place.
    #[schemars(with = "Option<serde_json::Value>")]
    pub int: Option<String>,
    #[schemars(with = "Option<serde_json::Value>")]
    pub float: Option<String>,
}

/// Regular expressions for lines of the console.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Console {
    /// A reading was taken. A group that is named after a field of the body says which.
    pub reading: Option<Pattern>,
    /// A command was carried out.
    pub command: Option<Pattern>,
    /// A download was accepted.
    pub download: Option<Pattern>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SensorValues {
    /// Where the value arrives in a reading.
    pub field: Field,
    /// By default `21.50`.
    #[schemars(with = "Option<serde_json::Value>")]
    pub normal: Option<String>,
    /// By default `-0.50`.
    #[schemars(with = "Option<serde_json::Value>")]
    pub negative: Option<String>,
    /// By default `-2147483648`.
    #[schemars(with = "Option<serde_json::Value>")]
    pub lowest: Option<String>,
    /// By default `nan`.
    #[schemars(with = "Option<serde_json::Value>")]
    pub failed: Option<String>,
}

impl SensorValues {
    pub fn value(values: Option<&Self>, sensor: Sensor) -> &str {
        let (own, usual) = match sensor {
            Sensor::Normal => (values.map(|it| &it.normal), "21.50"),
            Sensor::Negative => (values.map(|it| &it.negative), "-0.50"),
            Sensor::Lowest => (values.map(|it| &it.lowest), "-2147483648"),
            Sensor::Failed => (values.map(|it| &it.failed), "nan"),
        };
        own.and_then(Option::as_deref).unwrap_or(usual)
    }
}

impl Memory {
    pub fn place(&self) -> Place {
        Place { symbol: self.symbol.clone(), address: self.address, size: self.size }
    }

    pub fn template(&self) -> &str {
        [&self.text, &self.int, &self.float]
            .into_iter()
            .find_map(Option::as_deref)
            .unwrap_or_default()
    }
}

impl Device {
    pub fn kind(&self) -> Option<Kind> {
        let program = self.command.as_ref().map(|_| Kind::Program);
        program
            .or(self.firmware.as_ref().map(|_| Kind::Firmware))
            .or(self.listen.map(|_| Kind::Board))
    }

    pub(super) fn check(&self, source: &Source) -> Result<(), InputError> {
        let refuse = |key: &str, message: &str| Err(source.error_at(&["device", key], message));
        if count([self.command.is_some(), self.firmware.is_some(), self.listen.is_some()]) > 1 {
            return refuse("", "a device has only one of `command`, `firmware` and `listen`");
        }
        if self.command.as_ref().is_some_and(|words| words.0.is_empty()) {
            return refuse("command", "`command` is empty");
        }
        if let Some(name) =
            self.files.keys().find(|name| name.contains('/') || name.starts_with(".."))
        {
            return refuse(name, "this is a name in GRABLI_STATE_DIR, and cannot be a path");
        }
        let places = self.memory.iter().map(|it| ("memory", it.place()));
        for (key, place) in places.chain(self.retained.clone().map(|it| ("retained", it))) {
            let by_address = [place.address.is_some(), place.size.is_some()];
            if by_address != [place.symbol.is_none(); 2] {
                return refuse(key, "a place is a `symbol`, or an `address` with a `size`");
            }
        }
        let values = |it: &Memory| count([&it.text, &it.int, &it.float].map(Option::is_some));
        if self.memory.iter().any(|it| values(it) != 1) {
            return refuse("memory", "each entry needs one of `text`, `int` and `float`");
        }
        Ok(())
    }
}

fn count(given: [bool; 3]) -> usize {
    given.into_iter().filter(|it| *it).count()
}
