//! Which CA a project uses.

use std::fs;
use std::path::Path;

use grabli_scenario::Profile;
use grabli_tap::{Authority, Pem};

use crate::Error;

/// Beside the profile. It stays the same, so that it can be compiled into a test image.
pub(crate) const FOLDER: &str = "grabli-ca";
pub(crate) const CERTIFICATE: &str = "ca.pem";
pub(crate) const KEY: &str = "ca.key";

/// The profile's, or else the project's, or else one for this run alone.
pub(crate) fn load(profile: &Profile) -> Result<Authority, Error> {
    let read = |file: &Path| {
        let path = profile.path(file);
        fs::read_to_string(&path)
            .map_err(|error| Error::input(format!("cannot read {}: {error}", path.display())))
    };
    let pair = |certificate: &Path, key: &Path| {
        Ok::<_, Error>(Pem { certificate: read(certificate)?, key: read(key)? })
    };
    let (tls, own) = (&profile.tls, Path::new(FOLDER));
    let ca = match tls.ca.as_ref().zip(tls.ca_key.as_ref()) {
        Some((certificate, key)) => pair(certificate, key)?,
        None if profile.path(own.join(CERTIFICATE)).exists() => {
            pair(&own.join(CERTIFICATE), &own.join(KEY))?
        }
        None => Authority::new_ca()?,
    };
    let server = tls
        .certificate
        .as_ref()
        .zip(tls.key.as_ref())
        .map(|(certificate, key)| pair(certificate, key));
    let client_ca = tls.client_ca.as_deref().map(read).transpose()?;
    Authority::new(ca, server.transpose()?, client_ca.as_deref()).map_err(|error| {
        let help = "files are PEM, and a CA's key is PKCS #8: `openssl pkcs8 -topk8 -nocrypt` converts one";
        grabli_scenario::InputError::new(format!("the certificates or keys are unusable: {error}")).help(help).into()
    })
}
