//! Finds tokens and passwords on the wire, and keeps them out of reports.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use grabli_history::{Ask, ExchangeNo, History};
use grabli_wire::mqtt::Packet;
use regex::{Regex, bytes};

const NAMES: &str = r"(?i-u:[\w-]*(?:token|secret|password|passwd|api[_-]?key))";
const JWT_SHAPE: &str = r"eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{4,}\.[A-Za-z0-9_-]{16,}";
/// A device that makes up a new secret for every message would make the redactor huge.
const SECRET_LIMIT: usize = 200;

pub(crate) static JWT: LazyLock<bytes::Regex> =
    LazyLock::new(|| constant(bytes::Regex::new(JWT_SHAPE)));
static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    constant(Regex::new(&format!("^(?:{NAMES}|(?i-u:[\\w-]*auth(?:orization|-key)?))$")))
});
/// `"token":"…"`, `token=…` and `?key=…`. The name is group 1 or 3, and the value follows it.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    constant(Regex::new(&format!(
        r#""({NAMES})"\s*:\s*"([^"]{{4,}})"|(\b{NAMES}|[?&]key)=([^&\s"]{{4,}})"#
    )))
});
/// Quicker than the patterns, and most messages have none of these.
static HINT: LazyLock<bytes::Regex> =
    LazyLock::new(|| constant(bytes::Regex::new("eyJ|(?i-u:token|secret|passw|key|auth)")));
static BY_SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    constant(Regex::new(&format!(r"{JWT_SHAPE}|\b(?:Bearer|Basic) [\w.~+/=-]{{8,}}")))
});

pub(crate) fn constant<T>(pattern: Result<T, regex::Error>) -> T {
    pattern.expect("the pattern is a constant")
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Credential {
    pub exchange: ExchangeNo,
    /// "the header Authorization".
    pub place: String,
    pub secret: String,
    /// Whether it went without TLS.
    pub in_clear: bool,
}

/// Each credential once, where it was first seen in clear and first seen under TLS.
pub fn credentials(history: &History) -> Vec<Credential> {
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    for (number, exchange) in history.exchanges() {
        let in_clear = history[exchange.connection].tls.is_none();
        for (place, secret) in secrets_in(&exchange.ask) {
            if found.len() < SECRET_LIMIT && seen.insert((secret.clone(), in_clear)) {
                found.push(Credential { exchange: number, place, secret, in_clear });
            }
        }
    }
    found
}

/// Where each stands, and what it is.
pub(crate) fn secrets_in(ask: &Ask) -> Vec<(String, String)> {
    let mut found = Vec::new();
    match ask {
        Ask::Http(request) => {
            for (name, value) in request.headers.0.iter().filter(|(name, _)| is_secret(name)) {
                let place = format!("the header {name}");
                match value.split_once(' ') {
                    Some((scheme, encoded)) if scheme.eq_ignore_ascii_case("basic") => {
                        let pair = BASE64_STANDARD.decode(encoded).unwrap_or_default();
                        let pair = String::from_utf8_lossy(&pair);
                        found.extend(
                            pair.split_once(':')
                                .map(|(_, password)| (place.clone(), password.into())),
                        );
                        found.push((place, encoded.into()));
                    }
                    // These prove knowledge of a secret, and do not show it.
                    Some((scheme, _))
                        if ["digest", "aws4", "hmac", "signature"]
                            .iter()
                            .any(|it| scheme.to_lowercase().starts_with(it)) => {}
                    Some((_, secret)) => found.push((place, secret.into())),
                    None => found.push((place, value.clone())),
                }
            }
        }
        Ask::Mqtt(Packet::Connect(connect)) => {
            let password = connect.password.as_deref().map(String::from_utf8_lossy);
            found.extend(password.map(|it| ("the password of CONNECT".into(), it.into_owned())));
        }
        _ => {}
    }
    let texts = match ask {
        Ask::Http(request) => [request.target.as_bytes(), &request.body],
        Ask::Mqtt(Packet::Publish(publish)) => [publish.topic.as_bytes(), &publish.payload],
        _ => [&[][..]; 2],
    };
    for text in texts.into_iter().filter(|text| HINT.is_match(text)) {
        let as_text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        found.extend(JWT.find_iter(text).map(|it| ("the message".into(), as_text(it.as_bytes()))));
        for field in FIELD.captures_iter(&String::from_utf8_lossy(text)) {
            let (_, [name, secret]) = field.extract();
            found.push((
                format!("the field {}", name.trim_start_matches(['?', '&'])),
                secret.into(),
            ));
        }
    }
    found.retain(|(_, secret)| !secret.is_empty());
    found
}

fn is_secret(header: &str) -> bool {
    const USUAL: [&str; 5] =
        ["host", "content-type", "content-length", "connection", "idempotency-key"];
    !USUAL.iter().any(|it| it.eq_ignore_ascii_case(header)) && HEADER.is_match(header)
}

/// A JWT's header as it was sent, and its header and claims decoded.
pub(crate) fn open_jwt(token: &str) -> Option<(&str, String, serde_json::Value)> {
    let mut parts = JWT.is_match(token.as_bytes()).then(|| token.split('.'))?;
    let (header, claims) = (parts.next()?, parts.next()?);
    let decoded = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(header).ok()?).ok()?;
    Some((
        header,
        decoded,
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?).ok()?,
    ))
}

/// Replaces what looks like a credential, and what was seen to be one.
#[derive(Clone, Debug, Default)]
pub struct Redactor(Vec<String>);

impl Redactor {
    const MARK: &str = "[redacted]";

    pub fn new(history: &History) -> Self {
        let mut secrets: Vec<_> = credentials(history).into_iter().map(|it| it.secret).collect();
        // Shorter ones would take ordinary words and numbers with them.
        secrets.retain(|secret| secret.len() >= 4);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self(secrets)
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = BY_SHAPE.replace_all(text, Self::MARK);
        let named: Vec<_> =
            FIELD.captures_iter(&text).map(|it| it.extract::<2>().1[1].to_owned()).collect();
        for secret in named.iter().chain(&self.0) {
            if text.contains(secret) {
                text = text.replace(secret, Self::MARK).into();
            }
        }
        text
    }
}
