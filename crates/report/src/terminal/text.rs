//! What the terminal prints, as plain functions of the results.

use std::path::Path;
use std::time::Duration;

use console::Style;
use grabli_judge::Verdict;
use grabli_scenario::{ScenarioId, Span};

use super::Plan;
use crate::words::{Label, counted, plain};
use crate::{Comparison, Exit, Results, ScenarioResult};

/// Enough for every built-in id.
const ID_WIDTH: usize = 21;
/// Lists of ids are wrapped, and sentences are left to the terminal.
const LIST_WIDTH: usize = 96;
const INDENT: &str = "    ";
const NAMED_CAUSES: usize = 8;
const LONG_RUN: Duration = Duration::from_secs(30);

pub(super) struct Transcript {
    again: String,
    colour: bool,
    /// Each result that was shown in full, and those that had nothing to add to it.
    shown: Vec<(ScenarioResult, Vec<ScenarioId>)>,
    /// Whether the text so far ends with an empty line.
    is_spaced: bool,
}

impl Transcript {
    pub(super) fn new(again: String, colour: bool) -> Self {
        Self { again, colour, shown: Vec::new(), is_spaced: true }
    }

    pub(super) fn begin(&self, results: &Results, plan: &Plan) -> String {
        let mut run = format!("{}, seed {}", counted(plan.scenarios, "scenario"), results.seed);
        run.extend(results.shard.map(|it| format!(", shard {}/{}", it.index, it.of)));
        let estimate = plan.estimate.filter(|it| *it >= LONG_RUN);
        run.extend(estimate.map(|it| format!(", about {}", Span(it))));

        let mut rows = vec![("device", results.device.description.clone())];
        rows.push(("clock", results.clock_in_words()));
        let names = std::iter::once("seen").chain(std::iter::repeat(""));
        rows.extend(names.zip(results.inferred.iter().cloned()));
        rows.push(("run", run));
        let row = |(name, text): (&str, String)| {
            format!("{} {}\n", self.paint(Style::new().bold(), &format!("{name:>6}")), plain(&text))
        };
        rows.into_iter().map(row).collect::<String>() + "\n"
    }

    /// Empty for what waits for the end.
    pub(super) fn finished(&mut self, result: &ScenarioResult) -> String {
        if result.label() == Label::Skipped {
            return String::new();
        }
        if result.verdict != Verdict::Pass {
            match self.shown.iter_mut().find(|(first, _)| first.says_the_same(result)) {
                Some((_, repeats)) => {
                    repeats.push(result.id.clone());
                    return String::new();
                }
                None => self.shown.push((result.clone(), Vec::new())),
            }
        }
        let text = self.result(result);
        let is_block = text.lines().count() > 1;
        let was_spaced = std::mem::replace(&mut self.is_spaced, is_block);
        match (is_block, was_spaced) {
            (true, false) => format!("\n{text}\n"),
            (true, true) => format!("{text}\n"),
            (false, _) => text,
        }
    }

    pub(super) fn result(&self, result: &ScenarioResult) -> String {
        let (label, headline) = (result.label(), plain(result.headline()));
        let remark = result.remark().map(|it| plain(&it));
        let mut text = self.heading(label, &plain(&result.id.0)) + &headline;
        if label == Label::Pass {
            text.extend(remark.map(|it| self.paint(colour_of(label), &format!(" ({it})"))));
            return format!("{}\n", text.trim_end());
        }
        let mut lines = vec![text];
        let note = |name, text: &str| {
            format!("  {} {}", self.paint(Style::new().cyan().bold(), name), plain(text))
        };
        // What does not count gets its summaries, and the page has the rest.
        for (number, finding) in result.findings.iter().enumerate() {
            lines.extend((number > 0).then(|| note("also:", &finding.summary)));
            lines.extend(finding.evidence.iter().filter(|_| result.counts()).map(|it| {
                let at = self.paint(Style::new().dim(), &it.at().to_string());
                format!("{INDENT}{at}  {}", plain(&it.text))
            }));
        }
        lines.extend(result.further_reason().map(|it| note("note:", it)));
        lines.extend(remark.map(|it| note("note:", &it)));
        lines.extend(result.fix_if_needed().filter(|_| result.counts()).map(|it| note("fix:", it)));
        if result.blocks() && !self.again.is_empty() {
            lines.push(note("again:", &self.again.replace("{id}", &result.id.0)));
        }
        lines.join("\n") + "\n"
    }

    pub(super) fn end(
        &self,
        results: &Results,
        comparison: Option<&Comparison>,
        out_dir: &Path,
    ) -> String {
        let parts = [
            self.repeats(),
            self.skips(results),
            comparison.map(|it| self.comparison(it)).unwrap_or_default(),
            self.summary(results, out_dir),
        ];
        let parts: Vec<_> = parts.into_iter().filter(|it| !it.is_empty()).collect();
        format!("{}{}", if self.is_spaced { "" } else { "\n" }, parts.join("\n"))
    }

    fn repeats(&self) -> String {
        let group = |(first, repeats): &(ScenarioResult, Vec<ScenarioId>)| {
            let heading = self.heading(first.label(), &format!("{} more", repeats.len()));
            format!("{heading}the same as `{}`\n{}", plain(&first.id.0), list(INDENT, repeats))
        };
        self.shown.iter().filter(|(_, repeats)| !repeats.is_empty()).map(group).collect()
    }

    fn skips(&self, results: &Results) -> String {
        let mut groups: Vec<(&str, Vec<ScenarioId>)> = Vec::new();
        for result in results.scenarios.iter().filter(|it| it.label() == Label::Skipped) {
            match groups.iter_mut().find(|(reason, _)| *reason == result.headline()) {
                Some((_, ids)) => ids.push(result.id.clone()),
                None => groups.push((result.headline(), vec![result.id.clone()])),
            }
        }
        let group = |(reason, ids): &(&str, Vec<ScenarioId>)| {
            let (name, below) = match &ids[..] {
                [only] => (plain(&only.0), String::new()),
                _ => (
                    counted(ids.len(), "scenario"),
                    self.paint(Style::new().dim(), &list(INDENT, ids)),
                ),
            };
            format!("{}{}\n{below}", self.heading(Label::Skipped, &name), plain(reason))
        };
        groups.iter().map(group).collect()
    }

    fn comparison(&self, comparison: &Comparison) -> String {
        let mut text = self.paint(Style::new().bold(), "Against the baseline:");
        if comparison.is_empty() {
            return text + " no change\n";
        }
        text.push('\n');
        for (name, ids) in comparison.groups() {
            text += &list(&format!("  {name}: "), ids);
        }
        for change in &comparison.changes {
            text += &format!("  {}: {}\n", plain(&change.measure.to_string()), change.describe());
        }
        text
    }

    fn summary(&self, results: &Results, out_dir: &Path) -> String {
        let tally = results.tally().into_iter();
        let tally = tally.map(|(label, count)| self.paint(colour_of(label), &label.counted(count)));
        let exit = Exit::of(results);
        // The blocks have scrolled away by now.
        let causes =
            results.scenarios.iter().filter(|it| it.label() == exit.label() && it.blocks());
        let causes: Vec<_> = causes.map(|it| plain(&it.id.0)).collect();
        let causes = match causes.len() {
            1..=NAMED_CAUSES => format!(": {}", causes.join(", ")),
            _ => String::new(),
        };
        let lines = [
            tally.collect::<Vec<_>>().join(", "),
            format!("Reports are in {}", plain(&out_dir.to_string_lossy())),
            format!(
                "{}{causes} (exit {})",
                self.paint(colour_of(exit.label()).bold(), &results.conclusion()),
                exit.code()
            ),
        ];
        lines.iter().filter(|it| !it.is_empty()).map(|it| format!("{it}\n")).collect()
    }

    /// A label and a name, padded to where the sentence starts.
    fn heading(&self, label: Label, name: &str) -> String {
        let word = match label {
            Label::Pass => "pass".into(),
            Label::Skipped => "skip".into(),
            Label::Known | Label::Waived => label.to_string(),
            Label::Fail | Label::Uncovered | Label::Inconclusive => {
                label.to_string().to_uppercase()
            }
        };
        let padding = (ID_WIDTH + 4).saturating_sub(word.len() + name.chars().count()) + 2;
        let is_urgent = label <= Label::Inconclusive;
        let name = self.paint(if is_urgent { Style::new().bold() } else { Style::new() }, name);
        format!("{} {name}{:padding$}", self.paint(colour_of(label).bold(), &word), "")
    }

    fn paint(&self, style: Style, text: &str) -> String {
        style.force_styling(self.colour).apply_to(text).to_string()
    }
}

fn colour_of(label: Label) -> Style {
    match label {
        Label::Fail | Label::Uncovered => Style::new().red(),
        Label::Inconclusive => Style::new().yellow(),
        Label::Known | Label::Waived => Style::new().magenta(),
        Label::Pass => Style::new().green(),
        Label::Skipped => Style::new().dim(),
    }
}

fn list(start: &str, ids: &[ScenarioId]) -> String {
    let mut lines: Vec<String> = Vec::new();
    for id in ids.iter().map(|id| plain(&id.0)) {
        match lines.last_mut().filter(|line| line.len() + id.len() < LIST_WIDTH) {
            Some(line) => *line += &format!(", {id}"),
            None => lines.push(format!("{}{id}", if lines.is_empty() { start } else { INDENT })),
        }
    }
    lines.join(",\n") + "\n"
}
