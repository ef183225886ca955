//! The part of the Compose format that the files in `compose/` use.

use std::collections::BTreeMap;
use std::path::PathBuf;

use include_dir::{Dir, include_dir};
use serde::Deserialize;

use crate::Error;

/// `compose/`, and the parts of `testbed/` that it refers to.
pub(crate) static ASSETS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/assets");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Service {
    Lb,
    B1,
    B2,
    Mosquitto,
    Qemu,
    Kafka,
    S3,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Topology {
    pub services: BTreeMap<Service, ServiceSpec>,
    #[serde(default)]
    pub networks: BTreeMap<String, NetworkSpec>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ServiceSpec {
    pub build: PathBuf,
    pub command: Vec<String>,
    pub user: String,
    pub read_only: bool,
    pub cap_drop: Vec<String>,
    pub tmpfs: Vec<String>,
    pub volumes: Vec<String>,
    pub network_mode: Option<String>,
    #[serde(default)]
    pub networks: Vec<String>,
    #[serde(default)]
    pub depends_on: Vec<Service>,
    #[serde(rename = "x-grabli")]
    pub hints: Hints,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hints {
    pub ready: Option<String>,
    pub socket: Option<String>,
    pub settle: Option<Vec<String>>,
    pub version: Option<Vec<String>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NetworkSpec {
    pub internal: bool,
}

impl Topology {
    pub(crate) fn built_in() -> Result<Self, Error> {
        let parse = |text| {
            let mut document: serde_yaml::Value = serde_yaml::from_str(text)?;
            document.apply_merge()?;
            serde_yaml::from_value::<Self>(document)
        };
        let read = |text| parse(text).map_err(|error| Error::Compose(error.to_string()));
        let mut all = read(include_str!("../assets/compose/testbed.yaml"))?;
        all.services.extend(read(include_str!("../assets/compose/pipeline.yaml"))?.services);
        Ok(all)
    }

    pub(crate) fn service(&self, service: Service) -> Result<&ServiceSpec, Error> {
        self.services.get(&service).ok_or_else(|| Error::Compose(format!("no service `{service}`")))
    }
}

/// Expands `${NAME:-default}` as Compose does, from `variables` alone.
pub(crate) fn interpolate(text: &str, variables: &[(&str, &str)]) -> String {
    let lookup = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, v)| *v);
    shellexpand::env_with_context_no_errors(text, lookup).into_owned()
}
