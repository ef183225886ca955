//! `grabli.yaml`: how the user's system differs from the defaults. Every key is optional.

mod commands;
mod device;
mod servers;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use commands::{Commands, Poll, Sighting, Sign};
pub use device::{Console, Device, Kind, Memory, Place, SensorValues};
use grabli_history::{Field, Format, Identity};
use schemars::JsonSchema;
use serde::Deserialize;
pub use servers::{Backend, Canned, Deduplicate, Download, Login, Route, Tls};

pub use crate::values::{Count, Date, List, Words};
use crate::{Catalogue, Entry, InputError, Params, Scenario, ScenarioId, Source, Span};

const ALL: &str = "all";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Profile {
    #[serde(skip)]
    pub source: Source,
    /// What the paths in here are relative to.
    #[serde(skip)]
    pub folder: PathBuf,
    /// How to start the device.
    pub device: Device,
    pub telemetry: Telemetry,
    pub backend: Backend,
    /// How the device gets a token. With this, readings need one.
    pub login: Option<Login>,
    pub tls: Tls,
    pub console: Console,
    pub commands: Commands,
    /// What `${GRABLI_SENSOR}` holds. With this, the scenario `bad-number` applies.
    pub sensor: Option<SensorValues>,
    pub download: Option<Download>,
    /// The calendar when a run starts. By default it is the next midnight, UTC.
    pub date: Option<Date>,
    /// How many units are in the field, for projections.
    pub fleet: Option<Count<1_000_000_000>>,
    /// Parameters by scenario id, or for `all`.
    #[schemars(with = "BTreeMap<String, BTreeMap<String, serde_json::Value>>")]
    pub thresholds: BTreeMap<String, Params>,
    /// Scenarios whose result is shown and does not count, each with its reason.
    pub waivers: BTreeMap<ScenarioId, String>,
    /// Files with scenarios of your own.
    pub scenarios: List,
}

/// Which messages carry readings, and how to read them.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Telemetry {
    /// With `*` for any text. By default, any POST or PUT is telemetry.
    pub paths: List,
    /// MQTT filters. By default, any PUBLISH is telemetry.
    pub topics: List,
    pub format: Option<Format>,
    /// The field that holds a list of readings, or `.` for the whole body.
    pub batch: Option<Field>,
    /// The fields that tell one reading from another.
    pub identity: List,
    /// The field that grows by one with each reading.
    pub sequence: Option<Field>,
    /// The usual pause between messages, where the first comes too late to wait for.
    pub interval: Option<Span>,
    /// How many readings the device can hold. It may lose those that do not fit.
    pub buffer: Option<Count<1_000_000_000>>,
}

impl Profile {
    pub fn read(path: &Path) -> Result<Self, InputError> {
        Self::parse(Source::read(path)?, path.parent().unwrap_or(Path::new("")))
    }

    pub fn parse(source: Source, folder: &Path) -> Result<Self, InputError> {
        let profile = source.parse::<Option<Self>>()?.unwrap_or_default();
        let profile = Self { source, folder: folder.into(), ..profile };
        profile.device.check(&profile.source)?;
        profile.tls.check(&profile.source)?;
        profile.backend.check(&profile.source)?;
        Ok(profile)
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.folder.join(relative)
    }

    /// The built-in scenarios and this profile's own, with every id in here checked against them.
    pub fn catalogue(&self, more: &[PathBuf]) -> Result<Catalogue, InputError> {
        let mut catalogue = Catalogue::built_in()?;
        for file in self.scenarios.0.iter().map(|file| self.path(file)).chain(more.iter().cloned())
        {
            catalogue.add(&file)?;
        }
        let ids = || catalogue.entries().iter().map(|entry| &*entry.id().0);
        let unknown = |section, id: &str| {
            self.source
                .error_at(&[section, id], format!("there is no scenario `{id}`"))
                .suggesting(id, ids())
        };
        for (id, reason) in &self.waivers {
            catalogue.get(&id.0).map_err(|_| unknown("waivers", &id.0))?;
            if ["", "~", "null"].contains(&reason.trim()) {
                return Err(self.source.error_at(&["waivers", &id.0], "a waiver needs a reason"));
            }
        }
        for (id, params) in &self.thresholds {
            let entries = match id.eq_ignore_ascii_case(ALL) {
                true => catalogue.entries(),
                false => {
                    std::slice::from_ref(catalogue.get(id).map_err(|_| unknown("thresholds", id))?)
                }
            };
            self.check_thresholds(id, params, entries)?;
        }
        Ok(catalogue)
    }

    /// The scenario with this profile's thresholds.
    pub fn fit(&self, entry: &Entry) -> Result<Scenario, InputError> {
        let named = |wanted: &'_ str| {
            Vec::from_iter(self.thresholds.iter().filter(|(id, _)| same(id, wanted)))
        };
        let sections = named(ALL).into_iter().chain(named(&entry.id().0));
        let overrides = sections.flat_map(|(_, params)| params);
        entry.with(&overrides.map(|(name, value)| (parameter(name), value.clone())).collect())
    }

    pub fn waiver(&self, id: &ScenarioId) -> Option<&str> {
        self.waivers.iter().find(|(waived, _)| same(&waived.0, &id.0)).map(|(_, reason)| &**reason)
    }

    fn check_thresholds(
        &self,
        id: &str,
        params: &Params,
        entries: &[Entry],
    ) -> Result<(), InputError> {
        for (name, value) in params {
            let error = |message: String| self.source.error_at(&["thresholds", id, name], message);
            let known = || entries.iter().flat_map(|entry| entry.scenario.params.keys());
            let Some(entry) =
                entries.iter().find(|it| it.scenario.params.contains_key(&parameter(name)))
            else {
                let known = std::collections::BTreeSet::from_iter(known().map(String::as_str));
                return Err(
                    error(format!("`{id}` has no threshold `{name}`")).suggesting(name, known)
                );
            };
            if let Err(cause) = entry.with(&Params::from([(parameter(name), value.clone())])) {
                let cause = cause.to_string();
                let cause = cause.lines().next().unwrap_or_default();
                return Err(error(cause.rsplit_once(": ").map_or(cause, |(_, end)| end).into()));
            }
        }
        Ok(())
    }
}

impl Telemetry {
    /// As far as the profile goes. A watched run fills in the rest.
    pub fn described(&self) -> grabli_history::Telemetry {
        let named: Vec<_> = self.identity.0.iter().map(|name| Field::from(&**name)).collect();
        grabli_history::Telemetry {
            paths: self.paths.0.clone(),
            topics: self.topics.0.clone(),
            format: self.format,
            batch: self.batch.clone(),
            identity: if named.is_empty() { Identity::Unwatched } else { Identity::Named(named) },
            sequence: self.sequence.clone(),
            streams: Vec::new(),
        }
    }
}

fn parameter(name: &str) -> String {
    name.to_lowercase().replace('-', "_")
}

fn same(one: &str, other: &str) -> bool {
    parameter(one) == parameter(other)
}
