//! A YAML file as people really save it, and errors that point into it.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::DeserializeOwned;
use serde_yaml::with::singleton_map_recursive;

use crate::InputError;

const SIZE_LIMIT: usize = 256 << 10;
/// Each alias multiplies what a file can unfold into.
const ALIAS_LIMIT: usize = 12;
const DEPTH_LIMIT: usize = 64;
/// Each respelt word costs one more parse.
const RESPELLING_LIMIT: usize = 200;

static ALIAS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)(?:^|[:,\[{-])[ \t]*\*[\w-]"));
/// A line's indentation, and its first key with the space after it.
static LAYOUT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[ \u{a0}-]*(?:[\w-]+:[ \u{a0}]+)?"));
static UNKNOWN: LazyLock<Regex> = LazyLock::new(|| pattern(r"unknown (field|variant) `([^`]*)`"));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern("`([^`]*)`"));
static POSITION: LazyLock<Regex> = LazyLock::new(|| pattern(r" at (line \d+ column|position) \d+"));

pub(crate) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

#[derive(Clone, Debug, Default)]
pub struct Source {
    name: String,
    text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, InputError> {
        Self::read_template(path)?.with_plain_spaces().within_limits()
    }

    /// A file that is text, but not YAML.
    pub fn read_template(path: &Path) -> Result<Self, InputError> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(SIZE_LIMIT as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| InputError::new(format!("cannot read {}: {error}", path.display())))?;
        Self::decode(path.display().to_string(), &bytes)
    }

    pub fn new(name: impl Into<String>, bytes: &[u8]) -> Result<Self, InputError> {
        Self::decode(name.into(), bytes)?.with_plain_spaces().within_limits()
    }

    fn decode(name: String, bytes: &[u8]) -> Result<Self, InputError> {
        if bytes.len() > SIZE_LIMIT {
            return Err(InputError::new(format!("{name} is larger than {} KiB", SIZE_LIMIT >> 10)));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        let source = Self { name, text: text.replace("\r\n", "\n").replace('\r', "\n") };
        let stray =
            source.text.find('\0').or_else(|| source.text.find('\u{fffd}').filter(|_| malformed));
        if let Some(at) = stray {
            return Err(source.error(at, "this is not UTF-8 text").help("save the file as UTF-8"));
        }
        Ok(source)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn with_text(&self, text: String) -> Self {
        Self { name: self.name.clone(), text }
    }

    pub(crate) fn error(&self, offset: usize, message: impl Into<String>) -> InputError {
        InputError::new(message).at(&self.name, &self.text, offset)
    }

    /// An error at the last of `words`, each looked for after the one before, outside comments.
    pub fn error_at(&self, words: &[&str], message: impl Into<String>) -> InputError {
        let text = self.text.to_ascii_lowercase().replace('_', "-");
        let is_code =
            |at: &usize| !text[..*at].rsplit('\n').next().unwrap_or_default().contains('#');
        let offset = words.iter().fold(0, |from, word| {
            let word = word.to_ascii_lowercase().replace('_', "-");
            text[from..].match_indices(&word).map(|(at, _)| from + at).find(is_code).unwrap_or(from)
        });
        self.error(offset, message)
    }

    /// Keys and choices may differ from the type's in letter case, and in `-` for `_`.
    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        // A typed map would keep the last of two equal keys, and say nothing.
        serde_yaml::from_str::<serde_yaml::Value>(&self.text)
            .map_err(|error| self.explain(&error))?;
        let mut source = self.clone();
        for _ in 0..RESPELLING_LIMIT {
            let yaml = serde_yaml::Deserializer::from_str(&source.text);
            match singleton_map_recursive::deserialize(yaml) {
                Ok(value) => return Ok(value),
                Err(error) => {
                    source = source.respelt(&error).ok_or_else(|| source.explain(&error))?
                }
            }
        }
        Err(self.error(0, format!("over {RESPELLING_LIMIT} keys are not in lower case")))
    }

    fn respelt(&self, error: &serde_yaml::Error) -> Option<Self> {
        let message = error.to_string();
        let from = error.location()?.index();
        let mut text = self.text.clone();
        if message.contains("unit variant, expected newtype variant") {
            let word =
                text.get(from..)?.find(|it: char| !it.is_alphanumeric() && !"-_".contains(it));
            let end = word.map_or(text.len(), |length| from + length);
            text.insert_str(end, ": {}");
            return (end > from).then(|| self.with_text(text));
        }
        let (given, known) = unknown_word(&message)?;
        let plain = |word: &str| word.to_lowercase().replace(['-', '_', ' '], "");
        let meant = known.into_iter().find(|name| plain(name) == plain(given))?;
        let at = from + text.get(from..)?.find(given)?;
        text.replace_range(at..at + given.len(), meant);
        Some(self.with_text(text))
    }

    fn explain(&self, error: &serde_yaml::Error) -> InputError {
        let message = POSITION.replace_all(&error.to_string(), "").into_owned();
        let from = error.location().map_or(0, |location| location.index());
        let rest = self.text.get(from..).unwrap_or_default();
        if let Some((given, known)) = unknown_word(&message) {
            let kind = if message.contains("unknown field") { "key" } else { "word" };
            let at = from + rest.find(given).unwrap_or(0);
            return self.error(at, format!("unknown {kind} `{given}`")).suggesting(given, known);
        }
        if let Some((_, key)) = message.split_once("duplicate entry with key ") {
            let key = key.trim_matches('"');
            let again = rest.match_indices(&format!("{key}:")).nth(1).map_or(0, |(at, _)| at);
            return self.error(from + again, format!("the key `{key}` is there twice"));
        }
        if rest.starts_with('\t') || message.contains("tab character") {
            return self.error(from, "YAML does not allow tabs for indentation").help("use spaces");
        }
        if rest.starts_with("```") {
            return self.error(from, "this is Markdown, not YAML").help("remove the ``` lines");
        }
        self.error(from, message)
    }

    /// Text that is copied from a web page has no-break spaces, which YAML takes for letters.
    fn with_plain_spaces(self) -> Self {
        let plain = |found: &regex::Captures<'_>| found[0].replace('\u{a0}', " ");
        self.with_text(LAYOUT.replace_all(&self.text, plain).into_owned())
    }

    fn within_limits(self) -> Result<Self, InputError> {
        if let Some(alias) = ALIAS.find_iter(&self.text).nth(ALIAS_LIMIT) {
            return Err(
                self.error(alias.end() - 1, format!("a file may have {ALIAS_LIMIT} aliases"))
            );
        }
        let mut depth = 0_usize;
        for (at, byte) in self.text.bytes().enumerate() {
            match byte {
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth > DEPTH_LIMIT {
                return Err(self.error(at, format!("brackets may nest {DEPTH_LIMIT} deep")));
            }
        }
        Ok(self)
    }
}

/// The word that serde did not know, and those that it expected.
fn unknown_word(message: &str) -> Option<(&str, Vec<&str>)> {
    let given = UNKNOWN.captures(message)?.get(2)?;
    let expected = QUOTED.captures_iter(&message[given.end() + 1..]);
    Some((given.as_str(), expected.filter_map(|name| Some(name.get(1)?.as_str())).collect()))
}
