use std::fmt::Display;

use grabli_history::Message;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{Pattern, Span};

/// How the device takes commands. One that uses the hub's own paths needs none of this.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Commands {
    /// With `${GRABLI_DEVICE_ID}`. By default, a topic that the device subscribed to.
    pub topic: Option<String>,
    /// Where the device asks for commands over HTTP.
    pub poll: Option<Poll>,
    /// With `${ID}`, `${TYPE}` and `${DATA}`. By default `{"id":"${ID}","action":"${TYPE}"}`.
    pub body: Option<String>,
    /// Shows that a command was carried out. By default, `console.command`.
    pub acted: Option<Sign>,
    /// The device's acknowledgement. By default, PUBACK or the hub's own path.
    pub ok: Option<Sign>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Poll {
    /// With `*` for any text.
    pub path: String,
    /// How long the real backend holds a poll that it has nothing for. `0s` answers at once.
    pub hold: Span,
}

/// A regular expression. A group named `id` says which command; otherwise it is the latest.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Sign {
    /// For a line of the console.
    Console(Pattern),
    /// For a message's path or topic, a space, and its body.
    Wire(Pattern),
}

/// A sign was seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    pub id: Option<String>,
}

impl Commands {
    pub fn render(&self, id: impl Display, kind: &str, data: &Value, device: &str) -> String {
        let usual = match data {
            Value::Null => r#"{"id":"${ID}","action":"${TYPE}"}"#,
            _ => r#"{"id":"${ID}","action":"${TYPE}","data":${DATA}}"#,
        };
        // The data comes last, so that nothing in it is taken for a name.
        (self.body.as_deref().unwrap_or(usual))
            .replace("${ID}", &id.to_string())
            .replace("${TYPE}", kind)
            .replace("${GRABLI_DEVICE_ID}", device)
            .replace("${DATA}", &data.to_string())
    }
}

impl Sign {
    pub fn in_line(&self, line: &str) -> Option<Sighting> {
        let Self::Console(pattern) = self else { return None };
        sight(pattern, line)
    }

    pub fn in_message(&self, message: Message<'_>) -> Option<Sighting> {
        let Self::Wire(pattern) = self else { return None };
        sight(pattern, &format!("{} {}", message.target, String::from_utf8_lossy(message.body)))
    }
}

impl super::Profile {
    /// What shows that a command was carried out.
    pub fn acted(&self) -> Option<Sign> {
        self.commands.acted.clone().or_else(|| self.console.command.clone().map(Sign::Console))
    }
}

fn sight(pattern: &Pattern, text: &str) -> Option<Sighting> {
    Some(Sighting { id: pattern.0.captures(text)?.name("id").map(|id| id.as_str().into()) })
}
