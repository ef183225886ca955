use std::path::PathBuf;

use grabli_history::Field;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{InputError, Source, Span, Status};

/// How the real backend behaves.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Backend {
    pub deduplicate: Deduplicate,
    /// The answer to a reading. By default it is 201, or 200 for a repeat.
    pub reply: Canned,
    /// Answers to other requests. By default they get 204.
    pub routes: Vec<Route>,
}

/// How the backend recognises a reading that it already has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Deduplicate {
    /// HTTP: `Idempotency-Key`, or the path of a PUT. MQTT: the reading's identity.
    #[default]
    Usual,
    /// It stores every copy.
    Never,
    /// By the reading's identity.
    Identity,
    /// By this request header.
    Header(String),
    /// By this field of the body.
    Field(Field),
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Canned {
    pub status: Option<Status>,
    pub body: Option<String>,
    /// By default `application/json`.
    pub content_type: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// With `*` for any text.
    pub path: String,
    /// By default, any.
    pub method: Option<String>,
    #[serde(default)]
    pub reply: Canned,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Login {
    /// By default `/v1/login`.
    pub path: Option<String>,
    /// The reply's body, with `${TOKEN}` and `${EXPIRES_IN}`.
    pub reply: Option<String>,
    /// By default 24 h.
    pub lifetime: Option<Span>,
    /// Where requests carry the token. By default `Authorization`.
    pub header: Option<String>,
}

/// PEM files. By default the CA is the one in `grabli-ca/`, or else one made for the run.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Tls {
    /// A CA that the firmware trusts.
    pub ca: Option<PathBuf>,
    /// Its key, in PKCS #8.
    pub ca_key: Option<PathBuf>,
    /// A server certificate that the firmware trusts, with its chain.
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// Devices log in with a certificate that this CA signed.
    pub client_ca: Option<PathBuf>,
}

/// A file that the device fetches. It is served with `Range` and `X-Checksum-SHA256`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Download {
    pub path: String,
    /// By default, 16 KiB of filler.
    pub file: Option<PathBuf>,
}

impl Tls {
    pub(super) fn check(&self, source: &Source) -> Result<(), InputError> {
        let pairs = [
            (&self.ca, &self.ca_key, "ca", "ca_key"),
            (&self.certificate, &self.key, "certificate", "key"),
        ];
        match pairs.iter().find(|(public, private, ..)| public.is_some() != private.is_some()) {
            Some((.., public, private)) => {
                Err(source.error_at(&["tls"], format!("`{public}` and `{private}` go together")))
            }
            None => Ok(()),
        }
    }
}

impl Backend {
    pub(super) fn check(&self, source: &Source) -> Result<(), InputError> {
        if self.reply.status.is_some_and(|status| status.0 >= 300) {
            return Err(
                source.error_at(&["backend", "status"], "a stored reading gets a 2xx status")
            );
        }
        let replies = self.routes.iter().map(|route| &route.reply).chain([&self.reply]);
        let is_unfit = |kind: &String| !kind.chars().all(|it| it == ' ' || it.is_ascii_graphic());
        if replies.filter_map(|reply| reply.content_type.as_ref()).any(is_unfit) {
            return Err(
                source.error_at(&["backend", "content_type"], "a header holds only visible ASCII")
            );
        }
        Ok(())
    }
}
