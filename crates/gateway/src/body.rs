//! A body on its way in. A large one goes to a file as it arrives, so that memory does not grow
//! with it, and a slow device holds nothing that others need.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::time::Duration;

use serde::de::IgnoredAny;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::{Format, Refusal};

const IN_MEMORY: u64 = 64 << 10;
const PIECE: usize = 16 << 10;
/// Wall time for which a client may send nothing in the middle of a message.
pub(crate) const SILENCE: Duration = Duration::from_secs(60);

pub(crate) enum Body {
    Memory(Vec<u8>),
    /// It has no name, so it goes with the process.
    File(File, u64),
}

impl Body {
    pub(crate) async fn receive(
        mut source: impl AsyncRead + Unpin,
        declared: Option<u64>,
        limit: u64,
    ) -> Result<Self, Refusal> {
        let is_large = declared.is_some_and(|it| it > IN_MEMORY);
        let room = declared.filter(|_| !is_large).map_or(PIECE, |it| it as usize + 1);
        let (mut held, mut length) = (Vec::with_capacity(room), 0);
        let mut spool = None::<tokio::fs::File>;
        loop {
            let read = tokio::time::timeout(SILENCE, source.read_buf(&mut held)).await;
            let read = read.ok().and_then(Result::ok).ok_or(Refusal::Unfinished)?;
            length += read as u64;
            if length > limit {
                return Err(Refusal::TooLarge(limit));
            } else if read == 0 {
                break;
            } else if is_large || length > IN_MEMORY {
                let file = match &mut spool {
                    Some(file) => file,
                    None => spool.insert(tempfile::tempfile().map_err(no_room)?.into()),
                };
                file.write_all(&held).await.map_err(no_room)?;
                held.clear();
            }
        }
        if declared.is_some_and(|it| it != length) {
            return Err(Refusal::Unfinished);
        }
        let Some(mut file) = spool else { return Ok(Self::Memory(held)) };
        file.flush().await.map_err(no_room)?;
        Ok(Self::File(file.into_std().await, length))
    }

    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File(_, length) => *length,
        }
    }

    pub(crate) async fn validated(self, format: Format) -> Result<Self, Refusal> {
        match self {
            _ if format == Format::Any => Ok(self),
            Self::Memory(ref bytes) => {
                let text = str::from_utf8(bytes).map_err(|_| not_utf8())?;
                check_json(serde_json::Deserializer::from_str(text), format).map(|()| self)
            }
            Self::File(mut file, length) => {
                off_the_runtime(move || {
                    file.rewind().map_err(no_room)?;
                    is_utf8(&file).map_err(no_room)?.then_some(()).ok_or_else(not_utf8)?;
                    file.rewind().map_err(no_room)?;
                    let json = serde_json::Deserializer::from_reader(BufReader::new(&file));
                    check_json(json, format).map(|()| Self::File(file, length))
                })
                .await
            }
        }
    }

    pub(crate) async fn into_bytes(self) -> Result<Vec<u8>, Refusal> {
        let (mut file, length) = match self {
            Self::Memory(bytes) => return Ok(bytes),
            Self::File(file, length) => (file, length),
        };
        off_the_runtime(move || {
            let mut bytes = vec![0; length as usize];
            file.rewind().and_then(|()| file.read_exact(&mut bytes)).map_err(no_room)?;
            Ok(bytes)
        })
        .await
    }

    pub(crate) fn into_stream(self) -> io::Result<axum::body::Body> {
        Ok(match self {
            Self::Memory(bytes) => bytes.into(),
            Self::File(mut file, _) => {
                file.rewind()?;
                let file = tokio::fs::File::from(file);
                axum::body::Body::from_stream(tokio_util::io::ReaderStream::with_capacity(
                    file,
                    4 * PIECE,
                ))
            }
        })
    }
}

async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(|error| no_room(error.into()))?
}

fn check_json<'a>(
    json: serde_json::Deserializer<impl serde_json::de::Read<'a>>,
    format: Format,
) -> Result<(), Refusal> {
    let not_json = |why: &dyn std::fmt::Display| Refusal::Invalid(format!("bad JSON: {why}"));
    let values = json.into_iter::<IgnoredAny>().try_fold(0, |count, it| it.map(|_| count + 1));
    match values {
        Err(error) if error.is_io() => Err(no_room(error.into())),
        Err(error) => Err(not_json(&error)),
        Ok(0) => Err(not_json(&"the body is empty")),
        Ok(2..) if format == Format::Json => Err(not_json(&"more follows its end")),
        Ok(_) => Ok(()),
    }
}

/// serde_json does not check the strings that it skips.
fn is_utf8(mut source: impl Read) -> io::Result<bool> {
    let mut held = Vec::with_capacity(PIECE + 4);
    while source.by_ref().take(PIECE as u64).read_to_end(&mut held)? > 0 {
        match str::from_utf8(&held) {
            Ok(_) => held.clear(),
            Err(cut) if cut.error_len().is_none() => drop(held.drain(..cut.valid_up_to())),
            Err(_) => return Ok(false),
        }
    }
    Ok(held.is_empty())
}

fn not_utf8() -> Refusal {
    Refusal::Invalid("the body is not UTF-8".into())
}

fn no_room(error: io::Error) -> Refusal {
    tracing::warn!(%error, "cannot keep a body in the temporary folder");
    Refusal::NoRoom
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn take(bytes: &[u8], declared: Option<u64>, format: Format) -> Result<Vec<u8>, Refusal> {
        Body::receive(bytes, declared, 200_000).await?.validated(format).await?.into_bytes().await
    }

    #[tokio::test]
    async fn a_body_is_judged_as_a_strict_parser_would_in_memory_and_in_a_file() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut verdicts = [0; 2];
        for round in 0..200 {
            let letters =
                if round % 2 == 0 { random.usize(..4) } else { random.usize(8_000..9_000) };
            let mut bytes =
                format!(r#"{{"a":[1,true],"b":"{}"}}"#, "ц€😀".repeat(letters)).into_bytes();
            match (random.u8(..4), random.usize(..bytes.len())) {
                (0, at) => bytes[at] = random.u8(..),
                (1, at) => bytes.truncate(at),
                _ => {}
            }
            let is_json = serde_json::from_slice::<serde_json::Value>(&bytes).is_ok();
            let declared = random.bool().then_some(bytes.len() as u64);
            assert_eq!(take(&bytes, declared, Format::Json).await.ok(), is_json.then_some(bytes));
            verdicts[usize::from(is_json)] += 1;
        }
        assert!(verdicts.iter().all(|count| *count > 50), "{verdicts:?}");
    }

    #[tokio::test]
    async fn each_format_takes_its_own() {
        let formats = [Format::Json, Format::JsonLines, Format::Any];
        for (body, taken_by) in [(&b"{}\n"[..], 0), (b"{}\n{}\n", 1), (b"{}\n{", 2), (b"", 2)] {
            for (at, format) in formats.into_iter().enumerate() {
                assert_eq!(take(body, None, format).await.is_ok(), at >= taken_by, "{body:?}");
            }
        }
    }

    #[tokio::test]
    async fn an_endless_body_and_a_short_one_are_refused() {
        let endless = Body::receive(tokio::io::repeat(b' '), None, 200_000).await;
        assert_eq!(endless.err(), Some(Refusal::TooLarge(200_000)));
        assert_eq!(take(b"12", Some(3), Format::Json).await, Err(Refusal::Unfinished));
    }
}
