//! HTTP/1.0 and 1.1, by RFC 9112.

mod reader;

pub use reader::{Broken, HEAD_LIMIT, Reader};

/// In their order and letter case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Headers(pub Vec<(String, String)>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    pub is_http_1_1: bool,
    pub headers: Headers,
    pub body: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    pub status: u16,
    pub reason: String,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Headers {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| &**value)
    }

    /// Whether a header that holds a list has this item.
    pub fn lists(&self, name: &str, item: &str) -> bool {
        self.get(name)
            .is_some_and(|list| list.split(',').any(|it| it.trim().eq_ignore_ascii_case(item)))
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        match self.0.iter_mut().find(|(key, _)| key.eq_ignore_ascii_case(name)) {
            Some((_, old)) => *old = value.into(),
            None => self.0.push((name.into(), value.into())),
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(key, _)| !key.eq_ignore_ascii_case(name));
    }
}

impl Request {
    pub fn path(&self) -> &str {
        path_of(&self.target)
    }
}

/// Without the query, and without the origin that a request to a proxy has.
pub fn path_of(target: &str) -> &str {
    let target = target.split('?').next().unwrap_or(target);
    match target.split_once("://") {
        Some((_, rest)) if !target.starts_with('/') => rest.find('/').map_or("/", |at| &rest[at..]),
        _ => target,
    }
}

impl Reply {
    /// The status line and the headers, with the empty line after them.
    pub fn head(&self) -> Vec<u8> {
        let mut head = format!("HTTP/1.1 {} {}\r\n", self.status, self.reason);
        for (name, value) in &self.headers.0 {
            head.extend([name, ": ", value, "\r\n"]);
        }
        (head + "\r\n").into_bytes()
    }

    pub fn closes(&self) -> bool {
        self.headers.lists("connection", "close")
    }
}
