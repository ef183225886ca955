//! What `--json` writes and `--baseline` reads. Users store these files, so a later release must
//! open each earlier format: add fields with defaults, and change the meaning of none.

use std::io;
use std::path::Path;

use grabli_judge::{Finding, Verdict};
use grabli_scenario::{ScenarioId, Suite};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::file::{self, Access};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Results {
    pub format: u32,
    pub seed: u64,
    /// The version that wrote this.
    #[serde(default)]
    pub grabli: String,
    #[serde(default)]
    pub clock: ClockUsed,
    /// Why the clock is not the one that was asked for, or what it left out.
    #[serde(default)]
    pub clock_note: Option<String>,
    #[serde(default)]
    pub device: DeviceInfo,
    /// What each server says of its version.
    #[serde(default)]
    pub servers: Vec<String>,
    /// What the clean run showed, a sentence each.
    #[serde(default)]
    pub inferred: Vec<String>,
    #[serde(default)]
    pub traffic: Option<Traffic>,
    #[serde(default)]
    pub shard: Option<Shard>,
    pub scenarios: Vec<ScenarioResult>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ClockUsed {
    #[default]
    Warp,
    Real,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DeviceInfo {
    /// The program's name, the image and its board, or the address listened on.
    pub description: String,
    pub image_sha256: Option<String>,
    pub flash_bytes: Option<u32>,
    pub ram_bytes: Option<u32>,
    pub peak_stack_bytes: Option<u32>,
}

/// Of the clean run, scaled to a day.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Traffic {
    pub requests_per_day: f64,
    pub bytes_per_day: f64,
}

/// `index` counts from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    pub index: u32,
    pub of: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScenarioResult {
    pub id: ScenarioId,
    pub verdict: Verdict,
    pub device_seconds: f64,
    pub wall_seconds: f64,
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub suite: Suite,
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub fix: String,
    /// Why it was skipped, or is inconclusive.
    #[serde(default)]
    pub reason: Option<String>,
    #[serde(default)]
    pub facts: Vec<String>,
    /// The longest that fresh data took to arrive after a fault.
    #[serde(default)]
    pub recovery_seconds: Option<f64>,
    /// The profile's reason why this result does not count.
    #[serde(default)]
    pub waiver: Option<String>,
    /// Only with a baseline.
    #[serde(default)]
    pub standing: Option<Standing>,
}

/// A result beside the baseline's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    New,
    Known,
    Fixed,
    /// The baseline had a verdict, and this run has none.
    LostCoverage,
}

impl Results {
    pub const FORMAT: u32 = 1;
}

impl ScenarioResult {
    /// False for what is waived, or known from the baseline.
    pub fn counts(&self) -> bool {
        self.waiver.is_none() && self.standing != Some(Standing::Known)
    }

    /// Whether this result alone would give exit code 1.
    pub fn fails_gate(&self) -> bool {
        self.counts()
            && (self.verdict == Verdict::Fail || self.standing == Some(Standing::LostCoverage))
    }

    /// Whether it keeps the exit code from being 0.
    pub(crate) fn blocks(&self) -> bool {
        self.fails_gate() || self.counts() && self.verdict == Verdict::Inconclusive
    }

    pub(crate) fn has_run(&self) -> bool {
        self.device_seconds > 0.0
    }

    pub(crate) fn is_judged(&self) -> bool {
        matches!(self.verdict, Verdict::Pass | Verdict::Fail)
    }
}

pub fn write_json(results: &Results, path: &Path) -> io::Result<()> {
    file::write(path, Access::Usual, |out| {
        serde_json::to_writer_pretty(&mut *out, results)?;
        writeln!(out)
    })
}
