//! Follows one redirect for one request. The next request goes to the usual server again.

use heapless::String;

use super::reply::{LINE, Piece};
use super::request::Request;
use crate::config::fits_a_header;
use crate::{Config, Defect};

/// A server other than the usual one. It speaks TLS if that does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin<'a> {
    pub host: &'a str,
    pub port: u16,
    /// As the URL had it.
    pub(super) authority: &'a str,
}

#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub(super) elsewhere: Option<Origin<'a>>,
    pub(super) path: &'a str,
}

#[derive(Default)]
pub(super) struct Redirect {
    /// From the last reply, or from the one that is being followed.
    location: String<{ LINE - "location:".len() }, u8>,
    following: Option<Request>,
}

impl Redirect {
    pub(super) fn take(&mut self, piece: Piece<'_>) {
        match piece {
            _ if self.following.is_some() => {}
            Piece::Status(_) => self.location.clear(),
            Piece::Header { name: "location", value } => {
                self.location = value.try_into().unwrap_or_default()
            }
            _ => {}
        }
    }

    /// False if the device may not or cannot go there.
    pub(super) fn follow(&mut self, request: Request, config: &Config<'_>) -> bool {
        let may = config.options.follows_redirects || config.has(Defect::RedirectsWithToken);
        self.following = (may && target(&self.location, config).is_some()).then_some(request);
        self.following.is_some()
    }

    pub(super) fn request(&self) -> Option<Request> {
        self.following
    }

    pub(super) fn target(&self, config: &Config<'_>) -> Option<Target<'_>> {
        self.following.and_then(|_| target(&self.location, config))
    }

    pub(super) fn end(&mut self) -> Option<Request> {
        self.following.take()
    }
}

/// Takes a path, or a URL with the device's own scheme: a redirect never turns TLS off.
fn target<'a>(location: &'a str, config: &Config<'_>) -> Option<Target<'a>> {
    let url = location.split('#').next().filter(|url| fits_a_header(url.as_bytes()))?;
    if url.starts_with('/') && !url.starts_with("//") {
        return Some(Target { elsewhere: None, path: url });
    }
    let (own_scheme, port) = if config.options.tls { ("https", 443) } else { ("http", 80) };
    let (_, rest) =
        url.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case(own_scheme))?;
    let (authority, path) = rest.find('/').map_or((rest, "/"), |slash| rest.split_at(slash));
    let there = origin(authority, port)?;
    let is_home = origin(config.host, port)
        .is_some_and(|home| home.port == there.port && home.host.eq_ignore_ascii_case(there.host));
    Some(Target { elsewhere: (!is_home).then_some(there), path })
}

fn origin(authority: &str, usual_port: u16) -> Option<Origin<'_>> {
    let (host, port) = match authority.split_once(':') {
        Some((host, port)) => (host, port.parse().ok()?),
        None => (authority, usual_port),
    };
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-.".contains(&byte);
    (!host.is_empty() && host.bytes().all(is_plain)).then_some(Origin { host, port, authority })
}
