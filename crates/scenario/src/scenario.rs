use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::source::pattern;
use crate::values::{Count, List, Span};
use crate::{Check, InputError, Need, Source, Step, Store};

/// The name of a scenario's file, without `.yaml`.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct ScenarioId(pub String);

/// Values for `$name`. They are text until they stand in their place.
pub type Params = BTreeMap<String, String>;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    #[serde(skip)]
    pub id: ScenarioId,
    #[serde(skip)]
    pub defaults: Defaults,
    /// The rake, in one line.
    pub title: String,
    /// Its place among the nine classic rakes.
    pub rake: Option<u8>,
    /// What is seen in the field.
    #[serde(default)]
    pub symptom: String,
    #[serde(default)]
    pub cause: String,
    /// Printed under a failure.
    #[serde(default)]
    pub fix: String,
    /// Who is judged.
    #[serde(default)]
    pub subject: Subject,
    /// It is skipped for a device that lacks one of these.
    #[serde(default)]
    pub needs: Vec<Need>,
    /// Each `$name` in this file is replaced by its value, which a profile can override.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub params: Params,
    /// The run gets a fresh `lb`, set up like this.
    pub balancer: Option<Balancer>,
    #[serde(default)]
    pub store: Store,
    /// For a built-in scenario: the suite `pipeline` has it too, as `ID-on-pipeline`.
    #[serde(default)]
    pub also_on_pipeline: bool,
    pub steps: Vec<Step>,
    pub expect: Vec<Check>,
    /// How `cargo xtask e2e` proves the scenario on the reference device.
    pub reproduce: Option<Reproduce>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Subject {
    #[default]
    Device,
    /// `grabli check` runs it only when it is named.
    Servers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Balancer {
    Zone,
    NoZone,
}

/// The parameters that every scenario has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Defaults {
    pub recovery: Duration,
    /// A short fault lasts this long, or for `attempts` if that is longer.
    pub fault: Duration,
    pub attempts: u32,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Reproduce {
    /// The reference device's options, in every run.
    pub options: String,
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub params: Params,
    /// Defects of the reference device, a run each.
    pub defect: List,
    /// Other runs that must fail, by name.
    pub faulty: BTreeMap<String, Variant>,
    /// Runs that must pass. By default there is one, named `correct`.
    pub cured: BTreeMap<String, Variant>,
    /// Only on this kind of device.
    pub device: Option<DeviceKind>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Variant {
    pub options: String,
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub params: Params,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum DeviceKind {
    Host,
    Qemu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    Faulty,
    Cured,
}

static PARAMETER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$([a-z][a-z_]*)"));
static PLAIN_VALUE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\w[\w .%-]*$"));

impl Scenario {
    /// The parameters that a file has, with their own values.
    pub fn params_of(source: &Source) -> Result<Params, InputError> {
        #[derive(Deserialize)]
        struct OnlyParams {
            #[serde(default, alias = "Params", alias = "PARAMS")]
            params: Params,
        }
        let common = [("recovery", "15m"), ("fault", "2m"), ("attempts", "3")];
        let mut params = Params::from_iter(common.map(|(name, value)| (name.into(), value.into())));
        params.extend(source.parse::<OnlyParams>()?.params);
        Ok(params)
    }

    /// Overrides that the file has no parameter for are ignored.
    pub fn parse(id: ScenarioId, source: &Source, overrides: &Params) -> Result<Self, InputError> {
        let mut params = Self::params_of(source)?;
        for (name, value) in &mut params {
            value.clone_from(overrides.get(name).unwrap_or(&value.clone()));
            if !PLAIN_VALUE.is_match(value) {
                let problem = format!("`{name}` must be a plain value, such as `30s`");
                return Err(source.error_at(&["params", name], problem));
            }
        }
        let text = PARAMETER.replace_all(source.text(), |found: &regex::Captures<'_>| {
            params.get(&found[1]).map_or_else(|| found[0].to_owned(), Clone::clone)
        });
        let scenario: Self = source.with_text(text.into_owned()).parse()?;
        if scenario.expect.is_empty() {
            return Err(source.error_at(&["expect"], "a scenario that expects nothing cannot fail"));
        }
        if let Some(problem) = crate::pipeline::misplaced(&scenario.steps) {
            return Err(source.error_at(&["steps"], problem));
        }
        let bad = |name: &'static str| move |problem| source.error_at(&["params", name], problem);
        let defaults = Defaults {
            recovery: params["recovery"].parse::<Span>().map_err(bad("recovery"))?.0,
            fault: params["fault"].parse::<Span>().map_err(bad("fault"))?.0,
            attempts: params["attempts"].parse::<Count<1000>>().map_err(bad("attempts"))?.0,
        };
        Ok(Self { id, defaults, params, ..scenario })
    }
}

impl Default for Defaults {
    fn default() -> Self {
        Self { recovery: Duration::from_mins(15), fault: Duration::from_mins(2), attempts: 3 }
    }
}

impl Reproduce {
    /// Every run, by name, with the common options and parameters folded in.
    pub fn variants(&self) -> Vec<(String, Expected, Variant)> {
        let defects = self.defect.0.iter().map(|name| {
            (name.clone(), Variant { options: format!("defect={name}"), ..Variant::default() })
        });
        let faulty = defects.chain(self.faulty.clone()).map(|run| (Expected::Faulty, run));
        let correct = self.cured.is_empty().then(|| ("correct".to_owned(), Variant::default()));
        let cured = self.cured.clone().into_iter().chain(correct).map(|run| (Expected::Cured, run));
        let complete = |(expected, (name, own)): (Expected, (String, Variant))| {
            let options = format!("{} {}", self.options, own.options).trim().to_owned();
            let params = self.params.clone().into_iter().chain(own.params).collect();
            (name, expected, Variant { options, params })
        };
        faulty.chain(cured).map(complete).collect()
    }
}

impl ScenarioId {
    pub fn of(file: &std::path::Path) -> Self {
        let name = file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        Self(name.replace(|it: char| !it.is_alphanumeric(), "-"))
    }
}

impl std::fmt::Display for ScenarioId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.0)
    }
}
