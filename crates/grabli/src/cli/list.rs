use std::fmt::Write;

use clap::Args;
use grabli_report::plain;
use grabli_scenario::Subject;

use super::target::ProfileFile;
use crate::Error;

#[derive(Args)]
pub(super) struct Arguments {
    /// Only these scenarios and suites
    #[arg(value_name = "ID|SUITE", value_delimiter = ',')]
    names: Vec<String>,
    #[command(flatten)]
    file: ProfileFile,
}

pub(super) fn run(arguments: &Arguments) -> Result<u8, Error> {
    let catalogue = arguments.file.read()?.catalogue(&[])?;
    let entries = if arguments.names.is_empty() {
        catalogue.entries().iter().collect()
    } else {
        catalogue.select(&arguments.names)?
    };
    let width = entries.iter().map(|entry| entry.id().0.len()).max().unwrap_or(0);
    let mut text = String::new();
    for suite in entries.chunk_by(|a, b| a.suite == b.suite) {
        let note = if suite[0].suite.runs_by_default() { "" } else { " (runs when it is named)" };
        let _ = writeln!(text, "{}{note}", suite[0].suite);
        for entry in suite {
            let note = if entry.scenario.subject == Subject::Servers {
                " (judges the servers; runs when it is named)"
            } else {
                ""
            };
            let _ =
                writeln!(text, "  {:width$}  {}{note}", entry.id(), plain(&entry.scenario.title));
        }
    }
    super::print(&text)
}
