//! From a body to the readings in it.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A leaf of a body, such as `env.temp` or `values.0`.
///
/// A batch's envelope has `^` before its fields. `@target` is the path or topic, and `@body` is a
/// body with no fields.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct Field(#[schemars(with = "String")] pub CompactString);

/// One measurement. Its shape is the device's, so the values are loose.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Reading(pub BTreeMap<Field, Value>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    Json,
    Cbor,
    /// `a=1&b=2`, in the body or else in the query.
    Form,
    /// A reading a line: JSON, or values with commas or spaces between them.
    Lines,
    /// The whole body is one value.
    Opaque,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("the body is not UTF-8 at byte {0}")]
    Utf8(usize),
    #[error("the body is not JSON: {0}")]
    Json(String),
    #[error("the body is not CBOR: {0}")]
    Cbor(String),
}

/// A body, with what is known of it from outside.
#[derive(Clone, Copy, Debug)]
pub struct Message<'a> {
    pub target: &'a str,
    pub declared: Option<Format>,
    pub body: &'a [u8],
}

impl Field {
    pub const TARGET: &str = "@target";
    pub const BODY: &str = "@body";

    pub fn is_in_envelope(&self) -> bool {
        self.0.starts_with('^') || self.0 == Self::TARGET
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.trim_start_matches('^'))
    }
}

impl From<&str> for Field {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl std::borrow::Borrow<str> for Field {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl Reading {
    /// The reading's own field of that name, or else its envelope's.
    pub fn get(&self, field: &Field) -> Option<&Value> {
        self.0.get(field).or_else(|| self.0.get(&*format!("^{}", field.0)))
    }

    pub fn text(&self, field: &Field) -> Option<String> {
        self.get(field).map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into))
    }

    /// Also of a number that is written as text, or that ends the path or topic.
    pub fn number(&self, field: &Field) -> Option<f64> {
        let value = self.get(field)?;
        if field.0 == Field::TARGET {
            return self.target().rsplit(['/', '-']).next()?.parse::<u32>().ok().map(f64::from);
        }
        value.as_f64().or_else(|| value.as_str()?.parse().ok().filter(|it: &f64| it.is_finite()))
    }

    pub fn target(&self) -> &str {
        self.0.get(Field::TARGET).and_then(Value::as_str).unwrap_or_default()
    }

    fn flatten(&mut self, name: String, value: Value) {
        let below = |key: &str| match &*name {
            "" | "^" => format!("{name}{key}"),
            _ => format!("{name}.{key}"),
        };
        match value {
            Value::Object(map) => {
                map.into_iter().for_each(|(key, it)| self.flatten(below(&key), it))
            }
            Value::Array(list) => {
                list.into_iter()
                    .enumerate()
                    .for_each(|(at, it)| self.flatten(below(&at.to_string()), it));
            }
            leaf if name.is_empty() => drop(self.0.insert(Field::BODY.into(), leaf)),
            leaf => drop(self.0.insert(Field(name.into()), leaf)),
        }
    }
}

impl<'a> Message<'a> {
    pub fn http(target: &'a str, header: impl Fn(&str) -> Option<&'a str>, body: &'a [u8]) -> Self {
        let kind = header("content-type").unwrap_or_default().to_ascii_lowercase();
        let kind = kind.split(';').next().unwrap_or_default().trim();
        let declared = match kind {
            _ if header("content-encoding").is_some_and(|it| it != "identity") => {
                Some(Format::Opaque)
            }
            _ if body.is_empty() && target.contains('?') => Some(Format::Form),
            _ if body.is_empty() => Some(Format::Opaque),
            _ if kind.ends_with("ndjson") || kind.ends_with("jsonl") => Some(Format::Lines),
            _ if kind.ends_with("json") => Some(Format::Json),
            _ if kind.ends_with("cbor") => Some(Format::Cbor),
            // curl calls any body a form, so that says nothing.
            _ => None,
        };
        Self { target, declared, body }
    }

    pub fn mqtt(topic: &'a str, payload: &'a [u8]) -> Self {
        Self { target: topic, declared: None, body: payload }
    }

    /// What it says that it is, or else what it looks like.
    pub fn format(&self) -> Format {
        let has_fields =
            |parsed: Result<Value, _>| parsed.is_ok_and(|it| it.is_object() || it.is_array());
        let is_pair = |pair: &[u8]| pair.iter().filter(|byte| **byte == b'=').count() == 1;
        match self.declared {
            Some(format) => format,
            None if has_fields(json(self.body)) => Format::Json,
            None if cbor(self.body).is_ok_and(|it| it.is_object()) => Format::Cbor,
            None if self.body.iter().all(u8::is_ascii_graphic)
                && self.body.split(|byte| *byte == b'&').all(is_pair) =>
            {
                Format::Form
            }
            None if text(self.body).is_some_and(|it| it.lines().all(is_record)) => Format::Lines,
            None => Format::Opaque,
        }
    }

    /// `batch` names the list of readings. Without it, a lone list of objects or rows is taken for one.
    pub fn readings(
        &self,
        format: Format,
        batch: Option<&Field>,
    ) -> Result<Vec<Reading>, Malformed> {
        let (mut target, mut envelope) = (self.target, Reading::default());
        let items = match format {
            Format::Json => unbatch(json(self.body)?, batch, &mut envelope),
            Format::Cbor => unbatch(cbor(self.body)?, batch, &mut envelope),
            Format::Form => {
                let mut form = self.body;
                if let Some((path, query)) = target.split_once('?').filter(|_| form.is_empty()) {
                    (target, form) = (path, query.as_bytes());
                }
                vec![form_urlencoded::parse(form).collect()]
            }
            Format::Lines => (self.body.split(|byte| *byte == b'\n'))
                .filter(|line| !line.trim_ascii().is_empty())
                .map(line)
                .collect::<Result<_, _>>()?,
            Format::Opaque => vec![opaque(self.body)],
        };
        envelope.0.insert(Field::TARGET.into(), target.into());
        let mut readings: Vec<_> = (items.into_iter())
            .map(|item| {
                let mut reading = envelope.clone();
                reading.flatten(String::new(), item);
                reading
            })
            .collect();
        // Two sensors that agree are not a repeat.
        if readings.len() > 1 {
            let mut seen = HashSet::new();
            readings.retain(|reading| seen.insert(reading.clone()));
        }
        Ok(readings)
    }
}

/// Past this many fields beside the list, a body is one reading, since each would get a copy.
const ENVELOPE_LIMIT: usize = 64;

const SEPARATORS: [char; 4] = [' ', ',', ';', '\t'];

fn unbatch(mut body: Value, batch: Option<&Field>, envelope: &mut Reading) -> Vec<Value> {
    let pointer = match batch {
        Some(field) if field.0 == "." => Some(String::new()),
        Some(field) => Some(format!("/{}", field.0.replace('.', "/"))),
        None => <[_; 1]>::try_from(lists(&body)).ok().map(|[lone]| lone),
    };
    let Some(list) = pointer.as_ref().and_then(|at| body.pointer_mut(at)?.as_array_mut()) else {
        return vec![body];
    };
    let items = std::mem::take(list);
    envelope.flatten("^".into(), body);
    if envelope.0.len() > ENVELOPE_LIMIT { vec![Value::Array(items)] } else { items }
}

/// Where the lists of objects or rows are, as JSON pointers.
fn lists(value: &Value) -> Vec<String> {
    let is_nested = |it: &Value| it.is_object() || it.is_array();
    match value {
        Value::Array(list) if !list.is_empty() && list.iter().all(is_nested) => vec![String::new()],
        Value::Object(map) => (map.iter())
            .flat_map(|(key, inner)| lists(inner).into_iter().map(move |it| format!("/{key}{it}")))
            .collect(),
        _ => Vec::new(),
    }
}

/// Not a heading, and not one field of a reading that takes several lines.
fn is_record(line: &str) -> bool {
    if line.starts_with('{') {
        return json(line.as_bytes()).is_ok();
    }
    line.contains(|it: char| it.is_ascii_digit()) && line.trim().contains(SEPARATORS)
}

/// CSV, or InfluxDB's line protocol. A value with no name is named by its place among such.
fn line(bytes: &[u8]) -> Result<Value, Malformed> {
    let bytes = bytes.trim_ascii();
    if bytes.starts_with(b"{") {
        return json(bytes);
    }
    let Some(line) = text(bytes) else { return Ok(opaque(bytes)) };
    let mut places = 0..;
    let field = |word: &str| match word.split_once('=') {
        Some((name, value)) => {
            let whole = value.strip_suffix(['i', 'u']).filter(|it| it.parse::<i64>().is_ok());
            (name.to_owned(), whole.unwrap_or(value).to_owned())
        }
        None => (places.next().unwrap_or(0).to_string(), word.to_owned()),
    };
    Ok(line.split(SEPARATORS).filter(|word| !word.is_empty()).map(field).collect())
}

fn text(body: &[u8]) -> Option<&str> {
    let is_binary = |it: char| it.is_control() && !it.is_whitespace();
    str::from_utf8(body).ok().filter(|text| !text.contains(is_binary))
}

fn json(body: &[u8]) -> Result<Value, Malformed> {
    let text = str::from_utf8(body).map_err(|error| Malformed::Utf8(error.valid_up_to()))?;
    serde_json::from_str(text).map_err(|error| Malformed::Json(error.to_string()))
}

fn cbor(mut body: &[u8]) -> Result<Value, Malformed> {
    match ciborium::from_reader(&mut body) {
        Ok(value) if body.is_empty() => Ok(from_cbor(value)),
        Ok(_) => Err(Malformed::Cbor("bytes follow its end".into())),
        Err(error) => Err(Malformed::Cbor(error.to_string())),
    }
}

/// CBOR has numbers as keys, byte strings and tags, which JSON lacks.
fn from_cbor(value: ciborium::Value) -> Value {
    use ciborium::Value as Cbor;
    let key = |key| match from_cbor(key) {
        Value::String(text) => text,
        other => other.to_string(),
    };
    match value {
        Cbor::Map(map) => map.into_iter().map(|(name, it)| (key(name), from_cbor(it))).collect(),
        Cbor::Array(list) => list.into_iter().map(from_cbor).collect(),
        Cbor::Tag(_, inner) => from_cbor(*inner),
        Cbor::Bytes(bytes) => hex::encode(bytes).into(),
        leaf => serde_json::to_value(leaf).unwrap_or_default(),
    }
}

fn opaque(body: &[u8]) -> Value {
    text(body).map_or_else(|| format!("0x{}", hex::encode(body)).into(), Into::into)
}
