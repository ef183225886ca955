use std::collections::BTreeSet;
use std::fmt::Write;

use grabli_wire::http::path_of;

use crate::{Field, Format, Reading};

/// Says which attempts carry the same reading. It looks at content only, never at a request key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Identity {
    /// Readings cannot be told apart, for this reason.
    Unknown(String),
    /// The profile names the fields.
    Named(Vec<Field>),
    /// On these streams, all that is not restamped.
    Inferred { restamped: BTreeSet<Field> },
    /// Nothing has been watched yet.
    #[default]
    Unwatched,
}

/// Messages of one kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stream {
    /// See [`channel_of`].
    pub channel: String,
    pub format: Format,
    /// The fields that no two readings share. Empty for a heartbeat or a status.
    pub told_by: Vec<Field>,
}

/// Equal for two attempts at one reading of one device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReadingKey(pub String);

impl Identity {
    pub fn is_known(&self) -> bool {
        matches!(self, Self::Named(_) | Self::Inferred { .. })
    }

    pub(crate) fn key(&self, reading: &Reading, stream: Option<&Stream>) -> Option<ReadingKey> {
        let mut key = String::new();
        match self {
            Self::Unknown(_) | Self::Unwatched => return None,
            Self::Named(fields) => {
                key = channel_of(reading.target());
                for field in fields {
                    let _ = write!(key, " {}", reading.get(field)?);
                }
            }
            Self::Inferred { restamped } => {
                let told_by = &stream?.told_by;
                told_by.iter().find_map(|field| reading.get(field))?;
                // A batch may be put together anew for a retry, in another envelope.
                let by_envelope = told_by.iter().all(Field::is_in_envelope);
                for (field, value) in &reading.0 {
                    if !restamped.contains(field) && (by_envelope || !field.0.starts_with('^')) {
                        let _ = write!(key, "{field:?}={value}", field = field.0);
                    }
                }
            }
        }
        Some(ReadingKey(key))
    }
}

/// A path or topic without what changes from device to device and from reading to reading.
pub fn channel_of(target: &str) -> String {
    let mask = |segment: &str| {
        let digits = segment.chars().filter(char::is_ascii_digit).count();
        if segment.len() >= 16 && digits > 4 {
            return "#".into();
        }
        let mut masked: Vec<_> =
            segment.chars().map(|it| if it.is_ascii_digit() { '#' } else { it }).collect();
        masked.dedup_by(|a, b| *a == '#' && *b == '#');
        String::from_iter(masked)
    };
    path_of(target).split('/').map(mask).collect::<Vec<_>>().join("/")
}
