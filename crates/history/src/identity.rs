use std::collections::BTreeSet;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

use grabli_wire::http::path_of;

use crate::{Field, Format, Instance, Reading};

/// Says which attempts carry the same reading. It looks at content only, never at a request key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Identity {
    /// Readings cannot be told apart, for this reason.
    Unknown(String),
    /// The profile names the fields.
    Named(Vec<Field>),
    /// By the fields that each [`Stream`] names, and never by those that a retry changes.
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
    /// A heartbeat, a status or the like, beside the readings.
    pub is_aside: bool,
    /// The fields that no two readings share. Empty if there are none, or it is aside.
    pub told_by: Vec<Field>,
    /// The fewest fields that tell its readings apart. Empty if it takes them all.
    pub marks: Vec<Field>,
    /// Fields that vary by chance, and that it does not take to tell readings apart.
    pub measured: BTreeSet<Field>,
}

/// Equal for two attempts at one reading of one device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReadingKey(pub String);

/// Like a key, but good only within one boot. It is a digest, since keeping a million texts would
/// take longer than all the rest of the judging.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark(pub u64);

impl Identity {
    pub fn is_known(&self) -> bool {
        matches!(self, Self::Named(_) | Self::Inferred { .. })
    }

    pub(crate) fn key(&self, reading: &Reading, stream: Option<&Stream>) -> Option<ReadingKey> {
        let mut key = String::new();
        match self {
            Self::Unknown(_) | Self::Unwatched => return None,
            _ if stream.is_some_and(|it| it.is_aside) => return None,
            Self::Named(fields) => {
                key = channel_of(reading.target());
                for field in fields {
                    let _ = write!(key, " {}", reading.get(field)?);
                }
            }
            Self::Inferred { restamped } => {
                let stream = stream?;
                stream.told_by.iter().find_map(|field| reading.get(field))?;
                // A batch may be put together anew for a retry, in another envelope.
                let by_envelope = stream.told_by.iter().all(Field::is_in_envelope);
                for (field, value) in &reading.0 {
                    let may_change = restamped.contains(field) || stream.measured.contains(field);
                    if !may_change && (by_envelope || !field.0.starts_with('^')) {
                        let _ = write!(key, "{field:?}={value}", field = field.0);
                    }
                }
            }
        }
        Some(ReadingKey(key))
    }

    /// It rests on as few fields as it can, since a long outage may change some that the watched
    /// retry did not.
    pub fn mark(&self, of: Instance, reading: &Reading, stream: Option<&Stream>) -> Option<Mark> {
        let marked = stream.filter(|it| self.is_inferred() && !it.marks.is_empty());
        let by_marks = marked.and_then(|stream| {
            stream.marks.iter().try_fold(digest((of, &stream.channel)), |mut digest, field| {
                reading.get(field)?.hash(&mut digest);
                Some(digest)
            })
        });
        let by_key = || Some(digest((of, self.key(reading, stream)?)));
        by_marks.or_else(by_key).map(|digest| Mark(digest.finish()))
    }

    fn is_inferred(&self) -> bool {
        matches!(self, Self::Inferred { .. })
    }
}

fn digest(start: impl Hash) -> DefaultHasher {
    let mut digest = DefaultHasher::new();
    start.hash(&mut digest);
    digest
}

/// A path or topic without what changes from device to device and from reading to reading.
pub fn channel_of(target: &str) -> String {
    let mut channel = String::with_capacity(target.len() + 1);
    for segment in path_of(target).split('/') {
        let digits = segment.bytes().filter(u8::is_ascii_digit).count();
        if segment.len() >= 16 && digits > 4 {
            channel.push('#');
        } else if digits == 0 {
            channel.push_str(segment);
        } else {
            for letter in segment.chars().map(|it| if it.is_ascii_digit() { '#' } else { it }) {
                channel.extend((letter != '#' || !channel.ends_with('#')).then_some(letter));
            }
        }
        channel.push('/');
    }
    channel.pop();
    channel
}
