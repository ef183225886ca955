use std::mem;

use httparse::Status;

use super::{Headers, Reply, Request};
use crate::{Framed, MESSAGE_LIMIT};

pub const HEAD_LIMIT: usize = 64 << 10;
const HEADER_LIMIT: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Broken {
    #[error("it is not HTTP ({0})")]
    Syntax(String),
    #[error("its headers pass {} KiB or {HEADER_LIMIT} lines", HEAD_LIMIT >> 10)]
    EndlessHead,
    #[error("its body passes {} MiB", MESSAGE_LIMIT >> 20)]
    EndlessBody,
}

/// Finds the messages of one direction of a connection.
#[derive(Debug, Default)]
pub struct Reader<M> {
    buffer: Vec<u8>,
    open: Option<Open<M>>,
}

/// A message whose head has come.
#[derive(Debug)]
struct Open<M> {
    message: M,
    body: Vec<u8>,
    /// How much of the buffer has been understood.
    cursor: usize,
    next: Next,
}

/// A message without its body, and the body.
type Whole<M> = (Framed<M>, Vec<u8>);

#[derive(Clone, Copy, Debug)]
enum Next {
    Bytes(usize),
    ChunkSize,
    Chunk(usize),
    Trailer,
    UntilClose,
}

impl<M> Reader<M> {
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The bytes of a message that is not whole yet.
    pub fn unfinished(&self) -> &[u8] {
        &self.buffer
    }

    /// The head of a message whose body is still to come.
    pub fn awaiting_body(&self) -> Option<&M> {
        self.open.as_ref().map(|open| &open.message)
    }

    fn read(
        &mut self,
        closed: bool,
        head: impl Fn(&[u8]) -> Result<Option<(M, usize, Next)>, Broken>,
    ) -> Result<Option<Whole<M>>, Broken> {
        if self.open.is_none() {
            // RFC 9112 §2.2: empty lines before a message are ignored.
            let blank = self.buffer.iter().take_while(|byte| b"\r\n".contains(byte)).count();
            self.buffer.drain(..blank);
            match head(&self.buffer[..self.buffer.len().min(HEAD_LIMIT)])? {
                Some((message, cursor, next)) => {
                    self.open = Some(Open { message, body: Vec::new(), cursor, next });
                }
                None if self.buffer.len() >= HEAD_LIMIT => return Err(Broken::EndlessHead),
                None => return Ok(None),
            }
        }
        let whole =
            self.open.as_mut().map_or(Ok(false), |open| open.advance(&self.buffer, closed))?;
        if !whole && self.buffer.len() > 2 * MESSAGE_LIMIT {
            return Err(Broken::EndlessBody);
        }
        Ok(self.open.take_if(|_| whole).map(|Open { message, body, cursor, .. }| {
            let rest = self.buffer.split_off(cursor);
            (Framed { message, raw: mem::replace(&mut self.buffer, rest) }, body)
        }))
    }
}

impl<M> Open<M> {
    /// True once the body is whole.
    fn advance(&mut self, buffer: &[u8], closed: bool) -> Result<bool, Broken> {
        loop {
            let rest = &buffer[self.cursor..];
            match self.next {
                Next::UntilClose if closed => self.next = Next::Bytes(rest.len()),
                Next::UntilClose => return Ok(false),
                Next::Bytes(length) | Next::Chunk(length)
                    if length > MESSAGE_LIMIT - self.body.len() =>
                {
                    return Err(Broken::EndlessBody);
                }
                Next::Bytes(length) => {
                    let Some(body) = rest.get(..length) else { return Ok(false) };
                    self.body.extend_from_slice(body);
                    self.cursor += length;
                    return Ok(true);
                }
                Next::ChunkSize => match httparse::parse_chunk_size(rest).map_err(syntax)? {
                    Status::Partial => return Ok(false),
                    Status::Complete((used, size)) => {
                        self.cursor += used;
                        let size = size.try_into().unwrap_or(usize::MAX);
                        self.next = if size == 0 { Next::Trailer } else { Next::Chunk(size) };
                    }
                },
                Next::Chunk(length) => match rest.get(..length + 2) {
                    None => return Ok(false),
                    Some([chunk @ .., b'\r', b'\n']) => {
                        self.body.extend_from_slice(chunk);
                        self.cursor += length + 2;
                        self.next = Next::ChunkSize;
                    }
                    Some(_) => return Err(syntax("a chunk is longer than its size says")),
                },
                Next::Trailer => {
                    let Some(end) = rest.iter().position(|byte| *byte == b'\n') else {
                        return Ok(false);
                    };
                    self.cursor += end + 1;
                    if rest[..end].trim_ascii().is_empty() {
                        return Ok(true);
                    }
                }
            }
        }
    }
}

impl Reader<Request> {
    pub fn next_request(&mut self) -> Result<Option<Framed<Request>>, Broken> {
        let read = self.read(false, |bytes| {
            let mut room = [httparse::EMPTY_HEADER; HEADER_LIMIT];
            let mut head = httparse::Request::new(&mut room);
            let Some(length) = complete(head.parse(bytes))? else { return Ok(None) };
            let request = Request {
                method: head.method.unwrap_or_default().into(),
                target: head.path.unwrap_or_default().into(),
                is_http_1_1: head.version == Some(1),
                headers: owned(head.headers),
                body: Vec::new(),
            };
            let next = framing(&request.headers)?.unwrap_or(Next::Bytes(0));
            Ok(Some((request, length, next)))
        })?;
        Ok(read.map(|(Framed { message, raw }, body)| Framed {
            message: Request { body, ..message },
            raw,
        }))
    }
}

impl Reader<Reply> {
    /// `closed` says that no more bytes will come.
    pub fn next_reply(&mut self, to_head: bool, closed: bool) -> Result<Option<Reply>, Broken> {
        let read = self.read(closed, |bytes| {
            let mut room = [httparse::EMPTY_HEADER; HEADER_LIMIT];
            let mut head = httparse::Response::new(&mut room);
            let Some(length) = complete(head.parse(bytes))? else { return Ok(None) };
            let reply = Reply {
                status: head.code.unwrap_or_default(),
                reason: head.reason.unwrap_or_default().into(),
                headers: owned(head.headers),
                body: Vec::new(),
            };
            // RFC 9112 §6.3.
            let next = match reply.status {
                _ if to_head => Next::Bytes(0),
                100..200 | 204 | 304 => Next::Bytes(0),
                _ => framing(&reply.headers)?.unwrap_or(Next::UntilClose),
            };
            Ok(Some((reply, length, next)))
        })?;
        Ok(read.map(|(framed, body)| Reply { body, ..framed.message }))
    }
}

fn framing(headers: &Headers) -> Result<Option<Next>, Broken> {
    if headers.lists("transfer-encoding", "chunked") {
        return Ok(Some(Next::ChunkSize));
    }
    let length = headers.get("content-length").map(|text| text.trim().parse().map(Next::Bytes));
    length.transpose().map_err(|_| syntax("Content-Length is not a number"))
}

fn complete(parsed: httparse::Result<usize>) -> Result<Option<usize>, Broken> {
    match parsed {
        Ok(Status::Complete(length)) => Ok(Some(length)),
        Ok(Status::Partial) => Ok(None),
        Err(httparse::Error::TooManyHeaders) => Err(Broken::EndlessHead),
        Err(error) => Err(syntax(error)),
    }
}

fn owned(headers: &[httparse::Header<'_>]) -> Headers {
    let pair = |header: &httparse::Header<'_>| {
        (header.name.to_owned(), String::from_utf8_lossy(header.value).into_owned())
    };
    Headers(headers.iter().map(pair).collect())
}

fn syntax(problem: impl ToString) -> Broken {
    Broken::Syntax(problem.to_string())
}
