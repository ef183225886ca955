//! The profile that `grabli init` writes. Only the device is set in it: all that was seen is a
//! comment, so the verdicts are the same as without it.

mod console;
mod notes;
mod symbols;

use std::path::Path;

use grabli_report::plain;
use grabli_scenario::profile::Device;
use grabli_scenario::{InputError, Profile, Source};
pub(crate) use notes::notes;

use crate::Error;

pub(crate) const SCHEMA: &str = "grabli.schema.json";
const MODELINE: &str = "# yaml-language-server:";
const MARKER: &str = "## `grabli init --force` writes the comments below anew. To take a suggestion, remove its \"# \".";

/// The text of `earlier` with this device, and `notes` at its end.
pub(crate) fn write(earlier: &Profile, device: Device, notes: &str) -> Result<String, Error> {
    let (own, generated) =
        earlier.source.text().split_once(MARKER).unwrap_or((earlier.source.text(), ""));
    let taken = generated.lines().filter(|line| !line.starts_with('#') && !line.is_empty());
    let mut lines: Vec<String> = own.trim_end().lines().chain(taken).map(Into::into).collect();
    if !lines.iter().any(|line| line.starts_with(MODELINE)) {
        lines.insert(0, format!("{MODELINE} $schema={SCHEMA}"));
    }
    for ((key, before), (_, after)) in
        naming_keys(&earlier.device).into_iter().zip(naming_keys(&device))
    {
        if before != after {
            set_in_device(&mut lines, key, after);
        }
    }
    let text = format!("{}\n\n{MARKER}\n{notes}", lines.join("\n"));

    let settings =
        |profile: Profile| format!("{:?}", Profile { source: Source::default(), ..profile });
    let read =
        Source::new("", text.as_bytes()).and_then(|source| Profile::parse(source, &earlier.folder));
    if read.ok().map(settings) != Some(settings(Profile { device, ..earlier.clone() })) {
        let error = InputError::new(format!(
            "{} cannot be rewritten with all its settings",
            earlier.source.name()
        ));
        return Err(error
            .help("name the device in it by hand, and run `grabli init --force` alone")
            .into());
    }
    Ok(text)
}

/// The keys that a command line can set, with their values as YAML.
fn naming_keys(device: &Device) -> [(&'static str, Option<String>); 5] {
    let path = |path: &Path| quoted(&path.to_string_lossy());
    [
        ("dir", device.dir.as_deref().map(path)),
        ("board", device.board.as_deref().map(quoted)),
        ("listen", device.listen.map(|address| quoted(&address.to_string()))),
        ("firmware", device.firmware.as_deref().map(path)),
        ("command", device.command.as_ref().map(|words| list(&words.0))),
    ]
}

/// Edits the text, since YAML that is read and written again loses its comments. What the key
/// said before stays as a comment.
fn set_in_device(lines: &mut Vec<String>, key: &str, value: Option<String>) {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_code = |line: &str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let has_key = |line: &str, key: &str| {
        line.split_once(':').is_some_and(|(it, _)| it.trim_end().eq_ignore_ascii_case(key))
    };
    let head = lines.iter().position(|line| has_key(line, "device")).unwrap_or_else(|| {
        lines.push("device:".into());
        lines.len() - 1
    });
    // `device: { ... }` on one line becomes a block.
    if let Ok(flow @ serde_yaml::Value::Mapping(_)) =
        serde_yaml::from_str(&lines[head]["device:".len()..])
    {
        let block = serde_yaml::to_string(&flow).unwrap_or_default();
        let block = block.lines().filter(|line| *line != "{}").map(|line| format!("  {line}"));
        lines.splice(head..=head, ["device:".into()].into_iter().chain(block));
    }
    let first = lines[head + 1..].iter().find(|line| is_code(line));
    let depth = first.map(|line| indent(line)).filter(|depth| *depth > 0).unwrap_or(2);
    let mut is_inside = false;
    for line in lines[head + 1..]
        .iter_mut()
        .filter(|line| is_code(line))
        .take_while(|line| indent(line) > 0)
    {
        if indent(line) == depth && !line.trim_start().starts_with(['-', ']']) {
            is_inside = has_key(line.trim_start(), key);
        }
        if is_inside {
            *line = format!("{:depth$}# was: {}", "", line.trim_start());
        }
    }
    if let Some(value) = value {
        lines.insert(head + 1, format!("{:depth$}{key}: {value}", ""));
    }
}

/// Any text as one YAML scalar on one line, with nothing in it that a terminal would obey.
fn quoted(text: &str) -> String {
    if plain(text) == text && !text.contains('\u{feff}') {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let escape = |letter: char| match letter {
        ' '..='~' if !"\"\\".contains(letter) => letter.to_string(),
        _ => format!("\\U{:08x}", letter as u32),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(escape)))
}

fn list(words: &[impl AsRef<str>]) -> String {
    format!("[{}]", Vec::from_iter(words.iter().map(|word| quoted(word.as_ref()))).join(", "))
}

#[cfg(test)]
mod tests {
    use grabli_scenario::profile::Words;

    use super::*;

    fn with_command(text: &str, word: &str) -> Result<String, Error> {
        let earlier = Profile::parse(Source::new("grabli.yaml", text.as_bytes())?, Path::new(""))?;
        let command = Some(Words(vec![word.into()]));
        write(&earlier, Device { command, firmware: None, ..earlier.device.clone() }, "## seen\n")
    }

    #[test]
    fn any_text_stays_one_value() {
        for word in [
            "it's",
            "a\nfleet: 1",
            "\u{1b}[2J",
            "\"\\",
            "цех #1: {}",
            "\u{2028}\u{85}",
            "\t",
            "null",
        ] {
            let text = with_command("", word).unwrap();
            assert!(text.lines().all(|line| plain(line) == line), "{text}");
        }
    }

    #[test]
    fn settings_and_comments_outlive_a_new_device_in_any_layout() {
        for device in [
            "",
            "device:\n",
            "device: { firmware: old.elf, ships: a }\n",
            "Device:\n    env: { V: 1.10 }\n    command:\n    - old\n    - x\n    ships: a\n",
        ] {
            let once = with_command(&format!("# mine\n{device}fleet: 5 # ours\n"), "new").unwrap();
            let twice = with_command(&format!("{once}date: 2031-01-01\n"), "new").unwrap();
            for kept in
                ["# mine", "fleet: 5 # ours", "command: ['new']", "date: 2031", "## seen", MODELINE]
            {
                assert_eq!(twice.matches(kept).count(), 1, "{twice}");
            }
        }
    }

    #[test]
    fn a_setting_that_would_change_stops_it() {
        assert!(with_command("device: { env: { V: 1.10 } }", "new").is_err());
    }
}
