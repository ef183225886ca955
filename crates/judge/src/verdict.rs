use std::time::Duration;

use grabli_history::DeviceTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Redactor;

/// Lines of evidence for one finding.
const EVIDENCE_LIMIT: usize = 10;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    Inconclusive,
    /// The scenario does not apply to the device.
    Skipped,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    pub verdict: Verdict,
    /// Rakes first.
    pub findings: Vec<Finding>,
    /// What was measured, in words that do not depend on timing, ports or ids.
    pub facts: Vec<String>,
    /// The longest that fresh data took to arrive after a fault.
    pub recovery: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub severity: Severity,
    /// The name of the check, as in a scenario's `expect`.
    pub check: String,
    pub summary: String,
    pub evidence: Vec<Evidence>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The device did wrong.
    Rake,
    /// The run cannot tell. The summary says what to change.
    Doubt,
}

/// It may hold any text of the device's, control characters too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub device_seconds: f64,
    pub text: String,
}

/// What the checks have found so far.
#[derive(Default)]
pub(crate) struct Notes {
    check: &'static str,
    pub(crate) findings: Vec<Finding>,
    facts: Vec<String>,
}

impl Evidence {
    pub fn new(at: DeviceTime, text: impl Into<String>) -> Self {
        Self { device_seconds: at.since_start().as_secs_f64(), text: text.into() }
    }

    pub fn at(&self) -> DeviceTime {
        DeviceTime::from_micros((self.device_seconds * 1e6).round() as u64)
    }

    pub(crate) fn with(mut self, remark: &str) -> Self {
        self.text = format!("{}      {remark}", self.text);
        self
    }
}

impl Notes {
    pub(crate) fn begin(&mut self, check: &'static str) {
        self.check = check;
    }

    pub(crate) fn rake(
        &mut self,
        summary: impl Into<String>,
        evidence: impl IntoIterator<Item = Evidence>,
    ) {
        self.add(Severity::Rake, summary.into(), evidence);
    }

    pub(crate) fn doubt(
        &mut self,
        summary: impl Into<String>,
        evidence: impl IntoIterator<Item = Evidence>,
    ) {
        self.add(Severity::Doubt, summary.into(), evidence);
    }

    pub(crate) fn fact(&mut self, fact: impl Into<String>) {
        let fact = fact.into();
        if !self.facts.contains(&fact) {
            self.facts.push(fact);
        }
    }

    fn add(
        &mut self,
        severity: Severity,
        summary: String,
        evidence: impl IntoIterator<Item = Evidence>,
    ) {
        if self.findings.iter().all(|finding| finding.summary != summary) {
            let mut evidence: Vec<_> = evidence.into_iter().take(EVIDENCE_LIMIT).collect();
            evidence.sort_by_key(Evidence::at);
            evidence.dedup();
            self.findings.push(Finding { severity, check: self.check.into(), summary, evidence });
        }
    }

    pub(crate) fn conclude(mut self, recovery: Option<Duration>, redactor: &Redactor) -> Judgement {
        let verdict = match self.findings.iter().map(|finding| finding.severity).min() {
            Some(Severity::Rake) => Verdict::Fail,
            Some(Severity::Doubt) => Verdict::Inconclusive,
            None => Verdict::Pass,
        };
        // Beside a rake, doubts are mostly its echoes.
        self.findings.retain(|it| verdict != Verdict::Fail || it.severity == Severity::Rake);
        let evidence = self.findings.iter_mut().flat_map(|finding| {
            finding.evidence.iter_mut().map(|it| &mut it.text).chain([&mut finding.summary])
        });
        for text in evidence.chain(&mut self.facts) {
            *text = redactor.redact(text).into_owned();
        }
        Judgement { verdict, findings: self.findings, facts: self.facts, recovery }
    }
}

/// `1 reading`, `8,640 requests`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as u64), if count == 1 { "" } else { "s" })
}

pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
