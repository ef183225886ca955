//! Whether credentials and data stay between the device and its server.

use std::sync::LazyLock;

use grabli_history::{Handshake, Probe};
use regex::bytes::Regex;

use crate::credentials::{JWT, constant, open_jwt, secrets_in};
use crate::verdict::{Notes, counted};
use crate::{Case, Evidence, credentials};

/// The label alone is in every TLS library, so some of the key must follow it.
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    constant(Regex::new(
        r#"-----BEGIN [A-Z ]*PRIVATE KEY-----(?-u:\s|\\r|\\n|")+[A-Za-z0-9+/]{40}"#,
    ))
});
/// A shorter secret may be in an image by chance.
const TELLING_LENGTH: usize = 8;

pub(super) fn credentials_hidden(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    let found = credentials(history);
    if found.is_empty() {
        return notes.doubt("the device showed no credential; add `needs: [credential]`", []);
    }
    for credential in found.iter().filter(|it| it.in_clear) {
        notes.rake(
            format!("anyone on the path can read {}", credential.place),
            [case.show(&history[credential.exchange])],
        );
        if let Some((sent, header, claims)) = open_jwt(&credential.secret) {
            notes.fact(format!("the token starts with {sent}, which is {header}"));
            notes.fact(format!("its claims: {claims}"));
        }
    }
    if found.iter().all(|it| !it.in_clear) {
        notes.fact("every credential went under TLS");
    }
    for probe in &history.probes {
        notes.fact(match probe {
            Probe::ReplayedToken { status } => {
                format!("the token, replayed by a bystander, gets {status}")
            }
            Probe::ForgedToken { status } => format!("a forged token gets {status}"),
            Probe::Report { .. } => continue,
        });
    }
}

pub(super) fn credential_stays_home(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    let away = history.exchanges.iter().filter(|it| {
        it.request()
            .and_then(|it| it.headers.get("host"))
            .is_some_and(|host| host.eq_ignore_ascii_case(&history.setup.elsewhere))
    });
    let mut followed = false;
    for exchange in away {
        followed = true;
        // A 307 asks for the same body, so only headers can be held back.
        if let Some((place, _)) =
            secrets_in(&exchange.ask).iter().find(|(place, _)| place.starts_with("the header"))
        {
            return notes.rake(
                format!("{place} follows the redirect to another origin"),
                [case.show(exchange)],
            );
        }
    }
    notes.fact(if followed {
        "the redirect was followed without the credential"
    } else {
        "the redirect was not followed"
    });
}

pub(super) fn image_clean(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    if history.setup.image.is_empty() {
        return notes.doubt("there is no image to search; add `needs: [image]`", []);
    }
    let mut on_wire = credentials(history);
    on_wire.retain(|it| it.secret.len() >= TELLING_LENGTH && !JWT.is_match(it.secret.as_bytes()));
    for file in &history.setup.image {
        let by_shape = [(&*JWT, "a JWT"), (&*PRIVATE_KEY, "a private key")];
        let by_shape = by_shape
            .into_iter()
            .filter_map(|(shape, what)| Some((what.to_owned(), shape.find(&file.bytes)?.start())));
        let seen = on_wire.iter().filter_map(|it| {
            Some((
                format!("what the device sends in {}", it.place),
                memchr::memmem::find(&file.bytes, it.secret.as_bytes())?,
            ))
        });
        for (what, offset) in by_shape.chain(seen) {
            let line =
                Evidence::new(Default::default(), format!("{} at offset {offset:#x}", file.name));
            notes.rake(format!("the image holds {what} in clear"), [line]);
        }
    }
    if notes.findings.is_empty() {
        notes.fact(format!(
            "searched for JWTs, private keys and {} from the wire",
            counted(on_wire.len(), "other credential")
        ));
    }
}

pub(super) fn refuses_bad_certificate(case: &Case<'_>, notes: &mut Notes) {
    let history = case.history;
    let under = |valid: bool| {
        history.exchanges.iter().find_map(move |it| {
            let certificate = history[it.connection].tls.as_ref()?.certificate;
            (certificate.is_valid() == valid).then_some((it, certificate))
        })
    };
    if let Some((exchange, certificate)) = under(false) {
        return notes
            .rake(format!("the device sends data under {certificate}"), [case.show(exchange)]);
    }
    if under(true).is_none() {
        return notes.doubt("the device sent nothing under a good certificate either", []);
    }
    let offered = history.connections.iter().filter_map(|it| it.tls.as_ref());
    match offered
        .filter(|tls| !tls.certificate.is_valid())
        .find(|tls| tls.handshake != Handshake::Unfinished)
    {
        Some(tls) => notes.fact(format!(
            "the device refused {}, and sent data under a good one",
            tls.certificate
        )),
        None => notes.doubt("no handshake with a bad certificate came to an end", []),
    }
}
