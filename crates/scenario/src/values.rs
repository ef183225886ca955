//! Scalars that check themselves as they are read, so that an error has their line.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserialize, Deserializer, Visitor};

/// `90s`, `5 min`, `1h 30m`. At most a year.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

/// `0.1` or `10%`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Chance(pub f64);

/// An HTTP status from 200 to 599.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u16);

/// A regular expression.
#[derive(Clone, Debug)]
pub struct Pattern(pub Regex);

/// A count from 1 to `MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count<const MAX: u32>(pub u32);

/// A day in UTC, as `2031-05-17`, or a moment, as `2031-05-17T12:00:00Z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date(pub std::time::SystemTime);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.split(|it: char| !it.is_alphabetic()).any(|unit| unit == "M") {
            return Err(format!("`{text}` could be minutes or months; write `min`"));
        }
        if text != "0" && text.parse::<f64>().is_ok() {
            return Err(format!("`{text}` needs a unit, such as `{text}s` or `{text}min`"));
        }
        match humantime::parse_duration(&text.to_lowercase()) {
            Ok(span) if span.as_secs() <= 366 * 86_400 => Ok(Self(span)),
            Ok(_) => Err(format!("`{text}` is longer than a year")),
            Err(_) => Err(format!("`{text}` is not a time such as `90s`, `5 min` or `1h 30m`")),
        }
    }
}

/// Rounded for reading: `250 ms`, `1.5 s`, `20 min`, `6 h`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (value, unit) = match self.0.as_secs_f64() {
            seconds if seconds < 0.995 => ((seconds * 1000.0).round(), "ms"),
            seconds if seconds < 119.5 => (seconds, "s"),
            seconds if seconds < 3597.0 => (seconds / 60.0, "min"),
            seconds if seconds < 72.0 * 3600.0 => (seconds / 3600.0, "h"),
            seconds => (seconds / 86_400.0, "days"),
        };
        write!(f, "{} {unit}", (value * 10.0).round() / 10.0)
    }
}

impl FromStr for Chance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
        let chance = number.trim().parse::<f64>().ok().map(|number| number / whole);
        let chance = chance.filter(|chance| (0.0..=1.0).contains(chance));
        chance.map(Self).ok_or_else(|| format!("`{text}` is not a chance such as `0.1` or `10%`"))
    }
}

impl FromStr for Status {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let status = text.parse().ok().filter(|status| (200..600).contains(status));
        status.map(Self).ok_or_else(|| format!("`{text}` is not a status from 200 to 599"))
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Regex::new(text).map(Self).map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("this is not a regular expression: {cause}")
        })
    }
}

impl<const MAX: u32> FromStr for Count<MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let count = text.replace('_', "").parse().ok().filter(|count| (1..=MAX).contains(count));
        count.map(Self).ok_or_else(|| format!("`{text}` is not a number from 1 to {MAX}"))
    }
}

impl FromStr for Date {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let moment = if text.len() == 10 { format!("{text}T00:00:00Z") } else { text.into() };
        let parsed = humantime::parse_rfc3339_weak(&moment)
            .ok()
            .filter(|_| ("2002".."2098").contains(&text));
        parsed
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a date from 2002-01-01 to 2097-12-31"))
    }
}

struct FromText<T>(PhantomData<T>);

impl<T: FromStr<Err = String>> Visitor<'_> for FromText<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a single value")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

macro_rules! scalars {
    ($($name:ident$(<$max:ident>)?: $kinds:tt,)*) => {$(
        impl<'de $(, const $max: u32)?> Deserialize<'de> for $name$(<$max>)? {
            fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
                yaml.deserialize_str(FromText(PhantomData))
            }
        }

        impl$(<const $max: u32>)? JsonSchema for $name$(<$max>)? {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": $kinds })
            }
        }
    )*};
}

// A string stands for a `$parameter` too.
scalars! {
    Span: "string",
    Chance: ["number", "string"],
    Status: ["integer", "string"],
    Pattern: "string",
    Count<MAX>: ["integer", "string"],
    Date: "string",
}

/// One value, or a list of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct List(pub Vec<String>);

/// A list of words, or one line that is split as a shell would.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Words(pub Vec<String>);

struct OneOrMany(fn(&str) -> Result<Vec<String>, String>);

impl<'de> Visitor<'de> for OneOrMany {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, or a list")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        self.0(text).map_err(E::custom)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(list))
    }
}

macro_rules! lists {
    ($($name:ident: $split:expr,)*) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
                yaml.deserialize_any(OneOrMany($split)).map(Self)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": ["string", "array"], "items": { "type": ["string", "number"] } })
            }
        }
    )*};
}

lists! {
    List: |text| Ok(vec![text.into()]),
    Words: split_command,
}

fn split_command(line: &str) -> Result<Vec<String>, String> {
    let words = shell_words::split(line).map_err(|error| error.to_string())?;
    match words.iter().find(|word| ["|", "&&", "||", ";", ">", "<"].contains(&word.as_str())) {
        Some(word) => Err(format!("`{word}` needs a shell; write [sh, -c, \"...\"]")),
        None => Ok(words),
    }
}
