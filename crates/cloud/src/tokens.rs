//! HS256 JWTs (RFC 7519) that expire in device time.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::hmac;
use serde::{Deserialize, Serialize};

const HEADER: &str = r#"{"alg":"HS256","typ":"JWT"}"#;

pub(crate) struct Tokens {
    pub lifetime: Duration,
    key: hmac::Key,
    issued: u64,
    revoked: u64,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Claims {
    pub sub: String,
    pub exp: u64,
    /// Counts the tokens of a run, so that all up to now can be revoked.
    pub serial: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the request has no token")]
    Missing,
    #[error("the token's signature is wrong")]
    Forged,
    #[error("the token has expired")]
    Expired,
    #[error("the token was revoked")]
    Revoked,
}

impl Tokens {
    pub(crate) fn new(seed: u64, lifetime: Duration) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, format!("grabli {seed}").as_bytes());
        Self { lifetime, key, issued: 0, revoked: 0 }
    }

    pub(crate) fn issue(&mut self, device: &str, now: SystemTime) -> String {
        self.issued += 1;
        sign(
            &self.key,
            &Claims { sub: device.into(), exp: seconds(now + self.lifetime), serial: self.issued },
        )
    }

    pub(crate) fn revoke_all(&mut self) {
        self.revoked = self.issued;
    }

    pub(crate) fn check(&self, token: &str, now: SystemTime) -> Result<Claims, Refusal> {
        let verified = || {
            let (signed, signature) = token.rsplit_once('.')?;
            hmac::verify(&self.key, signed.as_bytes(), &BASE64.decode(signature).ok()?).ok()?;
            serde_json::from_slice::<Claims>(&BASE64.decode(signed.split_once('.')?.1).ok()?).ok()
        };
        match verified().ok_or(Refusal::Forged)? {
            claims if claims.exp <= seconds(now) => Err(Refusal::Expired),
            claims if claims.serial <= self.revoked => Err(Refusal::Revoked),
            claims => Ok(claims),
        }
    }
}

/// A well-formed token that never expires, made by someone who lacks the key.
pub fn forge(device: &str) -> String {
    let guess = hmac::Key::new(hmac::HMAC_SHA256, b"a guess");
    sign(
        &guess,
        &Claims { sub: device.into(), exp: u64::from(u32::MAX), serial: u64::from(u32::MAX) },
    )
}

fn sign(key: &hmac::Key, claims: &Claims) -> String {
    let claims = serde_json::to_vec(claims).expect("claims are plain data");
    let signed = format!("{}.{}", BASE64.encode(HEADER), BASE64.encode(claims));
    let signature = BASE64.encode(hmac::sign(key, signed.as_bytes()));
    format!("{signed}.{signature}")
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_lasts_until_it_expires_or_is_revoked_and_cannot_be_forged() {
        let (start, day) = (SystemTime::UNIX_EPOCH, Duration::from_hours(24));
        let mut tokens = Tokens::new(7, day);
        let token = tokens.issue("unit", start);
        assert_eq!(tokens.check(&token, start + day - Duration::from_secs(1)).unwrap().sub, "unit");
        assert_eq!(tokens.check(&token, start + day), Err(Refusal::Expired));
        assert_eq!(tokens.check(&forge("unit"), start), Err(Refusal::Forged));

        tokens.revoke_all();
        assert_eq!(tokens.check(&token, start), Err(Refusal::Revoked));
        let next = tokens.issue("unit", start);
        assert!(tokens.check(&next, start).is_ok());
    }
}
