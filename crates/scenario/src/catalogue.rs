use std::path::Path;

use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::{InputError, Params, Scenario, ScenarioId, Source, Store};

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Suite {
    Checklist,
    Mqtt,
    Field,
    Commands,
    Pipeline,
    Soak,
    /// The user's own scenarios.
    #[default]
    Own,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub suite: Suite,
    /// With the file's own parameters.
    pub scenario: Scenario,
    pub source: Source,
}

/// In the order of suites, with the nine rakes first.
#[derive(Clone, Debug)]
pub struct Catalogue(Vec<Entry>);

impl Suite {
    pub fn runs_by_default(self) -> bool {
        !matches!(self, Self::Pipeline | Self::Soak)
    }
}

impl Entry {
    fn new(suite: Suite, path: &Path, source: Source) -> Result<Self, InputError> {
        let scenario = Scenario::parse(ScenarioId::of(path), &source, &Params::new())?;
        Ok(Self { suite, scenario, source })
    }

    pub fn id(&self) -> &ScenarioId {
        &self.scenario.id
    }

    pub fn with(&self, overrides: &Params) -> Result<Scenario, InputError> {
        let Scenario { store, rake, .. } = self.scenario;
        Ok(Scenario { store, rake, ..Scenario::parse(self.id().clone(), &self.source, overrides)? })
    }

    fn on_pipeline(&self) -> Self {
        let id = ScenarioId(format!("{}-on-pipeline", self.id()));
        let scenario = Scenario { id, store: Store::Pipeline, rake: None, ..self.scenario.clone() };
        Self { suite: Suite::Pipeline, scenario, source: self.source.clone() }
    }
}

impl Catalogue {
    pub fn built_in() -> Result<Self, InputError> {
        let mut entries = Vec::new();
        for &suite in Suite::VARIANTS {
            for file in BUILT_IN.get_dir(suite.to_string()).into_iter().flat_map(Dir::files) {
                let source =
                    Source::new(format!("scenarios/{}", file.path().display()), file.contents())?;
                let entry = Entry::new(suite, file.path(), source)?;
                entries.extend(entry.scenario.also_on_pipeline.then(|| entry.on_pipeline()));
                entries.push(entry);
            }
        }
        entries.sort_by_key(|it| (it.suite, it.scenario.rake.unwrap_or(u8::MAX), it.id().clone()));
        Ok(Self(entries))
    }

    /// Adds a user's file, whose name is its id. It takes the place of a scenario with that id.
    pub fn add(&mut self, path: &Path) -> Result<ScenarioId, InputError> {
        let entry = Entry::new(Suite::Own, path, Source::read(path)?)?;
        let id = entry.id().clone();
        match self.0.iter_mut().find(|known| *known.id() == id) {
            Some(known)
                if known.suite == Suite::Own && known.source.text() != entry.source.text() =>
            {
                let (first, second) = (known.source.name(), entry.source.name());
                return Err(InputError::new(format!(
                    "{first} and {second} would both have the id `{id}`"
                )));
            }
            Some(known) => *known = Entry { suite: known.suite, ..entry },
            None => self.0.push(entry),
        }
        Ok(id)
    }

    pub fn entries(&self) -> &[Entry] {
        &self.0
    }

    pub fn get(&self, id: &str) -> Result<&Entry, InputError> {
        let wanted = normal(id);
        self.0.iter().find(|entry| normal(&entry.id().0) == wanted).ok_or_else(|| self.unknown(id))
    }

    /// The scenarios that these ids and suites name, or with no names, those that run by default.
    pub fn select(&self, names: &[String]) -> Result<Vec<&Entry>, InputError> {
        let names: Vec<_> =
            names.iter().map(|name| normal(name)).filter(|it| !it.is_empty()).collect();
        let is_suite = |name: &str| Suite::VARIANTS.iter().any(|suite| suite.to_string() == name);
        for name in names.iter().filter(|name| !is_suite(name)) {
            self.get(name)?;
        }
        let wanted = |entry: &&Entry| match &names[..] {
            [] => entry.suite.runs_by_default(),
            names => {
                names.contains(&normal(&entry.id().0)) || names.contains(&entry.suite.to_string())
            }
        };
        Ok(self.0.iter().filter(wanted).collect())
    }

    fn unknown(&self, name: &str) -> InputError {
        let error = InputError::new(format!("there is no scenario or suite `{name}`"));
        let suites = Suite::VARIANTS.iter().map(|suite| -> &str { suite.into() });
        match &crate::near(name, self.0.iter().map(|entry| &*entry.id().0).chain(suites))[..] {
            [] => error.help("`grabli list` shows them all"),
            near => error.suggesting(name, near.iter().copied()),
        }
    }
}

fn normal(name: &str) -> String {
    name.trim().to_lowercase().replace('_', "-")
}
