use core::time::Duration;

use super::download::PIECE;
use super::redirect::Target;
use crate::sensor::Reading;
use crate::wire::{self, Sink};
use crate::{Command, Config, Defect, Method, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Request {
    Reading(Reading),
    Login,
    Commands,
    /// A long poll, which the hub holds for so long at most.
    Listen {
        seconds: u16,
    },
    Ok(Command),
    /// A piece of the update.
    Download {
        from: u32,
    },
}

impl Request {
    /// How long the server may rightly say nothing.
    pub(super) fn timeout(self, config: &Config<'_>) -> Duration {
        let held = if let Self::Listen { seconds } = self { seconds } else { 0 };
        config.timeout().saturating_add(Duration::from_secs(held.into()))
    }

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
            (Self::Reading(_) | Self::Login | Self::Ok(_), _) => b"POST ",
            (Self::Commands | Self::Listen { .. } | Self::Download { .. }, _) => b"GET ",
        });
        match (redirect, self) {
            (Some(target), _) => out.put(target.path.as_bytes()),
            (_, Self::Reading(reading)) if method == Method::Put => {
                write!(out, "/v1/devices/{id}/readings/{}", reading.number);
            }
            (_, Self::Reading(_)) => out.put(b"/v1/readings"),
            (_, Self::Login) => out.put(b"/v1/login"),
            (_, Self::Commands) => out.put(b"/v1/commands"),
            (_, Self::Listen { seconds }) => {
                write!(out, "/.grabli/hub/events/devices/{id}/commands?wait={seconds}");
            }
            (_, Self::Ok(command)) => {
                out.put(b"/.grabli/hub/deliveries/");
                // The id is the server's text, and must not change the path.
                command.id().bytes().for_each(|byte| match byte.is_ascii_alphanumeric() {
                    true => out.put(&[byte]),
                    false => write!(out, "%{byte:02X}"),
                });
                out.put(b"/ok");
            }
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
            Self::Commands | Self::Listen { .. } => out.put(b"\r\n"),
            Self::Ok(_) => out.put(b"Content-Length: 0\r\n\r\n"),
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
