use std::fmt::Write;

use clap::Args;
use grabli_report::plain;
use grabli_scenario::{Entry, Scenario, Subject};

use super::target::ProfileFile;
use crate::Error;

const MANUAL_HEAD: &str = "\
# The rakes

`grabli explain --all` writes this page from the scenario files, and `grabli explain ID` adds what the testbed does.
A [profile](profile.md) can change each threshold. All scenarios also have `recovery`, `fault` and `attempts`.
";
const COMMON_THRESHOLDS: [&str; 3] = ["recovery", "fault", "attempts"];

#[derive(Args)]
pub(super) struct Arguments {
    /// A scenario, as `grabli list` names it
    #[arg(required_unless_present = "all")]
    id: Option<String>,
    /// Every rake, as Markdown
    #[arg(long, conflicts_with = "id")]
    all: bool,
    #[command(flatten)]
    file: ProfileFile,
}

pub(super) fn run(arguments: &Arguments) -> Result<u8, Error> {
    let profile = arguments.file.read()?;
    let catalogue = profile.catalogue(&[])?;
    if let Some(id) = &arguments.id {
        let entry = catalogue.get(id)?;
        return super::print(&explain(entry, &profile.fit(entry)?));
    }
    let mut page = String::from(MANUAL_HEAD);
    for suite in catalogue.entries().chunk_by(|a, b| a.suite == b.suite) {
        let _ = writeln!(page, "\n## Suite `{}`", suite[0].suite);
        for entry in suite {
            page += &section(&profile.fit(entry)?);
        }
    }
    super::print(&page)
}

fn story(scenario: &Scenario) -> [(&str, String); 3] {
    [("Symptom:", &scenario.symptom), ("Cause:", &scenario.cause), ("Cure:", &scenario.fix)]
        .map(|(label, words)| (label, plain(words)))
}

fn thresholds(scenario: &Scenario) -> impl Iterator<Item = (&str, String)> {
    scenario.params.iter().map(|(name, value)| (&**name, format!("{name}: {value:.24}")))
}

fn explain(entry: &Entry, scenario: &Scenario) -> String {
    let mut text = format!("{}: {}\n\n", scenario.id, plain(&scenario.title));
    for (label, words) in story(scenario) {
        let _ = writeln!(text, "{label:9}{words}");
    }
    let thresholds = Vec::from_iter(thresholds(scenario).map(|(_, text)| text)).join(", ");
    let _ = writeln!(text, "\nThresholds: {thresholds}\n\nWhat the testbed does:");
    let script = entry.source.text().lines().skip_while(|line| !line.starts_with("steps"));
    for line in script.take_while(|line| !line.starts_with("reproduce")) {
        let _ = writeln!(text, "  {}", plain(line));
    }
    text
}

fn section(scenario: &Scenario) -> String {
    let escaped = |words: &str| words.replace('\\', r"\\").replace('<', r"\<").replace('*', r"\*");
    let number =
        scenario.rake.map(|number| format!("Rake {number} of the nine. ")).unwrap_or_default();
    let note = if scenario.subject == Subject::Servers {
        " It judges the servers, and runs when it is named."
    } else {
        ""
    };
    let mut text =
        format!("\n### {}\n\n{number}{}.{note}\n\n", scenario.id, escaped(&plain(&scenario.title)));
    for (label, words) in story(scenario) {
        let _ = writeln!(text, "- **{label}** {}", escaped(&words));
    }
    let own = thresholds(scenario).filter(|(name, _)| !COMMON_THRESHOLDS.contains(name));
    let own = Vec::from_iter(own.map(|(_, text)| format!("`{text}`")));
    if !own.is_empty() {
        let _ = writeln!(text, "- **Thresholds:** {}", own.join(", "));
    }
    text
}
