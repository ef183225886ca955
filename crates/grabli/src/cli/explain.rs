use std::fmt::Write;

use clap::Args;
use grabli_report::plain;

use super::target::ProfileFile;
use crate::Error;

#[derive(Args)]
pub(super) struct Arguments {
    id: String,
    #[command(flatten)]
    file: ProfileFile,
}

pub(super) fn run(arguments: &Arguments) -> Result<u8, Error> {
    let profile = arguments.file.read()?;
    let catalogue = profile.catalogue(&[])?;
    let entry = catalogue.get(&arguments.id)?;
    let scenario = profile.fit(entry)?;
    let mut text = format!("{}: {}\n\n", scenario.id, plain(&scenario.title));
    for (label, words) in
        [("Symptom:", &scenario.symptom), ("Cause:", &scenario.cause), ("Cure:", &scenario.fix)]
    {
        let _ = writeln!(text, "{label:9}{}", plain(words));
    }
    let thresholds = scenario.params.iter().map(|(name, value)| format!("{name}: {value:.24}"));
    let _ = writeln!(
        text,
        "\nThresholds: {}\n\nWhat the testbed does:",
        Vec::from_iter(thresholds).join(", ")
    );
    let script = entry.source.text().lines().skip_while(|line| !line.starts_with("steps"));
    for line in script.take_while(|line| !line.starts_with("reproduce")) {
        let _ = writeln!(text, "  {}", plain(line));
    }
    super::print(&text)
}
