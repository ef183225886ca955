use super::download::PIECE;
use super::redirect::Target;
use crate::sensor::Reading;
use crate::wire::{self, Sink};
use crate::{Config, Defect, Method, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Request {
    Reading(Reading),
    Login,
    Commands,
    /// A piece of the update.
    Download {
        from: u32,
    },
}

impl Request {
    pub(super) fn write(
        self,
        out: &mut Sink<'_>,
        config: &Config<'_>,
        token: Option<&[u8]>,
        redirect: Option<Target<'_>>,
    ) {
        let (id, method) = (config.id, config.options.method);
        out.put(match (self, method) {
            (Self::Reading(_), Method::Put) => b"PUT ",
            (Self::Reading(_) | Self::Login, _) => b"POST ",
            (Self::Commands | Self::Download { .. }, _) => b"GET ",
        });
        match (redirect, self) {
            (Some(target), _) => out.put(target.path.as_bytes()),
            (_, Self::Reading(reading)) if method == Method::Put => {
                write!(out, "/v1/devices/{id}/readings/{}", reading.number);
            }
            (_, Self::Reading(_)) => out.put(b"/v1/readings"),
            (_, Self::Login) => out.put(b"/v1/login"),
            (_, Self::Commands) => out.put(b"/v1/commands"),
            (_, Self::Download { .. }) => out.put(b"/v1/firmware"),
        }
        let elsewhere = redirect.and_then(|target| target.elsewhere);
        write!(
            out,
            " HTTP/1.1\r\nHost: {}\r\n",
            elsewhere.map_or(config.host, |origin| origin.authority)
        );
        // RFC 9110, section 15.4: a credential is for one origin.
        let token = token.filter(|_| elsewhere.is_none() || config.has(Defect::RedirectsWithToken));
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
            Self::Download { from } => {
                write!(out, "Range: bytes={from}-{}\r\n\r\n", from.saturating_add(PIECE - 1))
            }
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
