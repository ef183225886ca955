//! The testbed's CA. It issues a certificate for whatever name a device dials.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use grabli_history::Certificate;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256, SanType, date_time_ymd,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::{RootCertStore, ServerConfig};

use crate::Error;

const WRONG_NAME: &str = "someone-else.example";
const EXPIRED_FOR: Duration = Duration::from_hours(30 * 24);

type Chain = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

/// A certificate, or a chain of them, and its private key.
#[derive(Clone)]
pub struct Pem {
    pub certificate: String,
    pub key: String,
}

pub struct Authority {
    ca_pem: String,
    issuer: Issuer<'static, KeyPair>,
    /// The user's own, presented in place of a good one of ours.
    server: Option<Chain>,
    client_roots: Option<Arc<RootCertStore>>,
    configs: Mutex<HashMap<Wanted, Arc<ServerConfig>>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Wanted {
    kind: Certificate,
    names: Vec<String>,
    address: IpAddr,
    epoch: SystemTime,
}

/// Client certificates are checked by the run's calendar.
#[derive(Debug)]
struct Calendar(SystemTime);

impl Authority {
    pub fn new_ca() -> Result<Pem, Error> {
        let key = new_key()?;
        Ok(Pem {
            certificate: ca_params("grabli test CA").self_signed(&key)?.pem(),
            key: key.serialize_pem(),
        })
    }

    pub fn new(ca: Pem, server: Option<Pem>, client_ca: Option<&str>) -> Result<Self, Error> {
        let server = server.map(|pem| {
            Ok::<_, Error>((
                certificates(&pem.certificate)?,
                PrivateKeyDer::from_pem_slice(pem.key.as_bytes()).map_err(tls)?,
            ))
        });
        let client_roots = client_ca.map(|pem| {
            let mut roots = RootCertStore::empty();
            certificates(pem)?.into_iter().try_for_each(|root| roots.add(root)).map_err(tls)?;
            Ok::<_, Error>(Arc::new(roots))
        });
        let authority = Self {
            issuer: Issuer::from_ca_cert_pem(&ca.certificate, KeyPair::from_pem(&ca.key)?)?,
            ca_pem: ca.certificate,
            server: server.transpose()?,
            client_roots: client_roots.transpose()?,
            configs: Mutex::default(),
        };
        // A key that does not fit is better found now than in a handshake.
        authority.config(
            Certificate::Good,
            [].iter(),
            [127, 0, 0, 1].into(),
            SystemTime::UNIX_EPOCH,
        )?;
        Ok(authority)
    }

    pub fn ca_pem(&self) -> &str {
        &self.ca_pem
    }

    pub(crate) fn config<'a>(
        &self,
        kind: Certificate,
        names: impl Iterator<Item = &'a String>,
        address: IpAddr,
        epoch: SystemTime,
    ) -> Result<Arc<ServerConfig>, Error> {
        let wanted = Wanted {
            kind,
            names: names.filter(|name| name.is_ascii()).cloned().collect(),
            address,
            epoch,
        };
        let mut configs = self.configs.lock().unwrap_or_else(PoisonError::into_inner);
        if !configs.contains_key(&wanted) {
            configs.insert(wanted.clone(), Arc::new(self.make_config(&wanted)?));
        }
        Ok(configs[&wanted].clone())
    }

    fn make_config(&self, wanted: &Wanted) -> Result<ServerConfig, Error> {
        let (chain, key) = match &self.server {
            Some((chain, key)) if wanted.kind == Certificate::Good => {
                (chain.clone(), key.clone_key())
            }
            _ => self.issue(wanted)?,
        };
        #[allow(deprecated, reason = "it lacks only post-quantum key exchange, as devices do")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = match &self.client_roots {
            Some(roots) => {
                WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone())
                    .build()
                    .map_err(tls)?
            }
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let builder =
            ServerConfig::builder_with_details(provider, Arc::new(Calendar(wanted.epoch)));
        let builder = builder
            .with_safe_default_protocol_versions()
            .map_err(tls)?
            .with_client_cert_verifier(verifier);
        let mut config = builder.with_single_cert(chain, key).map_err(tls)?;
        // A resumed session would never see the next certificate.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(config)
    }

    fn issue(&self, wanted: &Wanted) -> Result<Chain, Error> {
        // Mbed TLS 2 compares an address as if it were a name.
        let mut names = [&wanted.names[..], &[wanted.address.to_string()]].concat();
        names.dedup();
        if wanted.kind == Certificate::WrongName {
            names = vec![WRONG_NAME.into()];
        }
        let mut leaf = params(&names[0]);
        for name in names {
            leaf.subject_alt_names.extend(name.parse().map(SanType::IpAddress));
            leaf.subject_alt_names.push(SanType::DnsName(name.try_into()?));
        }
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        if wanted.kind == Certificate::Expired {
            leaf.not_after = (wanted.epoch - EXPIRED_FOR).into();
        }

        let (mut chain, mut issuer) = (Vec::new(), None);
        if wanted.kind == Certificate::Untrusted {
            issuer = Some(Issuer::new(ca_params("A stranger's CA"), new_key()?));
        }
        for level in (1..=3).filter(|_| wanted.kind == Certificate::LongChain) {
            let (mut params, key) =
                (ca_params(&format!("grabli intermediate {level}")), new_key()?);
            // As long as the RSA certificates of public CAs.
            let filler = (0..25).map(|n| {
                format!("filler-{n:02}.intermediate.test").try_into().map(SanType::DnsName)
            });
            params.subject_alt_names = filler.collect::<Result<_, _>>()?;
            params.use_authority_key_identifier_extension = true;
            chain.push(params.signed_by(&key, issuer.as_ref().unwrap_or(&self.issuer))?.into());
            issuer = Some(Issuer::new(params, key));
        }
        let key = new_key()?;
        leaf.use_authority_key_identifier_extension = true;
        chain.push(leaf.signed_by(&key, issuer.as_ref().unwrap_or(&self.issuer))?.into());
        chain.reverse();
        Ok((chain, PrivateKeyDer::Pkcs8(key.serialize_der().into())))
    }
}

impl rustls::time_provider::TimeProvider for Calendar {
    fn current_time(&self) -> Option<UnixTime> {
        self.0.duration_since(SystemTime::UNIX_EPOCH).ok().map(UnixTime::since_unix_epoch)
    }
}

/// Valid so widely that a device with a rough idea of the date accepts it.
fn params(common_name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    (params.not_before, params.not_after) = (date_time_ymd(2000, 1, 1), date_time_ymd(2099, 1, 1));
    params
}

fn ca_params(common_name: &str) -> CertificateParams {
    let mut params = params(common_name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    params
}

/// The one curve that every small TLS stack has.
fn new_key() -> Result<KeyPair, Error> {
    Ok(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)
}

fn certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>().map_err(tls)
}

fn tls(error: impl ToString) -> Error {
    Error::Tls(error.to_string())
}
