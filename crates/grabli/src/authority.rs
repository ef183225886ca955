//! Which CA a project uses.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use grabli_scenario::Profile;
use grabli_tap::{Authority, Pem};

use crate::Error;

/// Beside the profile. It stays the same, so that it can be compiled into a test image.
const FOLDER: &str = "grabli-ca";
const CERTIFICATE: &str = "ca.pem";
const KEY: &str = "ca.key";
const GITIGNORE: &str = "\
# Without this folder, each run makes a CA of its own and hands it to the device.
# If ca.pem is compiled into a test image, CI needs both files: delete this one and commit them.
# That is safe as long as no image that leaves the lab trusts ca.pem.
*
";

/// The CA's certificate, unless each run makes its own.
pub(crate) fn certificate_file(profile: &Profile) -> Option<PathBuf> {
    let own = Some(profile.path(FOLDER).join(CERTIFICATE)).filter(|file| file.exists());
    profile.tls.ca.as_ref().map(|file| profile.path(file)).or(own)
}

/// Gives the project a CA if it has none, and then returns the new certificate's file.
pub(crate) fn create(profile: &Profile) -> Result<Option<PathBuf>, Error> {
    if certificate_file(profile).is_some() {
        return Ok(None);
    }
    let (folder, ca) = (profile.path(FOLDER), Authority::new_ca()?);
    let write = || {
        fs::create_dir_all(&folder)?;
        let mut key =
            File::options().write(true).create_new(true).mode(0o600).open(folder.join(KEY))?;
        key.write_all(ca.key.as_bytes())?;
        fs::write(folder.join(".gitignore"), GITIGNORE)?;
        fs::write(folder.join(CERTIFICATE), &ca.certificate)
    };
    write().map_err(|error| {
        Error::input(format!("cannot make a CA in {}: {error}", folder.display()))
    })?;
    Ok(Some(folder.join(CERTIFICATE)))
}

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
