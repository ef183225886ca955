use crate::sensor::Reading;
use crate::wire::{self, Sink};
use crate::{Config, Defect, Method, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Request {
    Reading(Reading),
    Login,
    Commands,
}

impl Request {
    pub(super) fn write(self, out: &mut Sink<'_>, config: &Config<'_>, token: Option<&[u8]>) {
        let (id, method) = (config.id, config.options.method);
        match (self, method) {
            (Self::Reading(_), Method::Post) => out.put(b"POST /v1/readings"),
            (Self::Reading(reading), Method::Put) => {
                write!(out, "PUT /v1/devices/{id}/readings/{}", reading.number);
            }
            (Self::Login, _) => out.put(b"POST /v1/login"),
            (Self::Commands, _) => out.put(b"GET /v1/commands"),
        }
        write!(out, " HTTP/1.1\r\nHost: {}\r\n", config.host);
        if !config.options.keep_alive {
            out.put(b"Connection: close\r\n");
        }
        if let Some(token) = token {
            out.put(b"Authorization: Bearer ");
            out.put(token);
            out.put(b"\r\n");
        }
        if let (Self::Reading(reading), Method::Post) = (self, method)
            && !config.has(Defect::NoRequestKey)
        {
            write!(out, "Idempotency-Key: {id}-{}\r\n", reading.number);
        }
        match self {
            Self::Reading(reading) => body(out, config, |out| json::reading(out, config, reading)),
            Self::Login => body(out, config, |out| json::login(out, config)),
            Self::Commands => out.put(b"\r\n"),
        }
    }
}

fn body(out: &mut Sink<'_>, config: &Config<'_>, json: impl Fn(&mut Sink<'_>)) {
    let length = if config.has(Defect::CountsLetters) {
        wire::count(&json, |byte| byte & 0xc0 != 0x80)
    } else {
        wire::length(&json)
    };
    write!(out, "Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n");
    json(out);
}
