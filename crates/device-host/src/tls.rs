//! rustls, with the core's check of the certificate in place of its own.

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result};
use grabli_device::{Defect, Defects, Distrust, SMALL_TLS_BUFFER, Trust};
use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, Error, RootCertStore,
    SignatureScheme,
};

pub(crate) struct Tls {
    config: Arc<ClientConfig>,
    has_small_buffer: bool,
}

impl Tls {
    pub(crate) fn new(ca_file: &str, defects: Defects) -> Result<Self> {
        let unreadable = || format!("cannot read a certificate from {ca_file:?}");
        let ca = CertificateDer::from_pem_file(ca_file).with_context(unreadable)?;
        let mut authorities = RootCertStore::empty();
        authorities.add(ca).with_context(unreadable)?;

        #[allow(deprecated, reason = "a test device has no use for post-quantum key exchange")]
        let provider = crypto::ring::default_provider();
        let algorithms = provider.signature_verification_algorithms;
        let mut config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier {
                authorities,
                algorithms,
                defects,
            }))
            .with_no_client_auth();
        // As in the firmware, every connection sees the certificate.
        config.resumption = Resumption::disabled();
        Ok(Self { config: config.into(), has_small_buffer: defects.has(Defect::SmallTlsBuffer) })
    }

    pub(crate) fn connect(&self, host: &str) -> io::Result<ClientConnection> {
        let name = host.to_owned().try_into().map_err(io::Error::other)?;
        ClientConnection::new(self.config.clone(), name).map_err(io::Error::other)
    }

    pub(crate) fn small_buffer(&self) -> Option<SmallBuffer> {
        self.has_small_buffer.then(SmallBuffer::default)
    }
}

/// [`Defect::SmallTlsBuffer`]. rustls has no such setting, so this watches the records' headers.
#[derive(Default)]
pub(crate) struct SmallBuffer {
    record: Vec<u8>,
}

impl SmallBuffer {
    pub(crate) fn admit(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.record.extend_from_slice(bytes);
        while let [_, _, _, high, low, ref rest @ ..] = self.record[..] {
            let length = usize::from(u16::from_be_bytes([high, low]));
            if length > SMALL_TLS_BUFFER {
                return Err(io::Error::other(Error::PeerSentOversizedRecord));
            }
            let Some(next) = rest.get(length..) else { break };
            self.record = next.to_vec();
        }
        Ok(())
    }
}

/// In the words that the firmware uses, where it has any.
pub(crate) fn describe(error: Error) -> String {
    [Distrust::Chain, Distrust::Name, Distrust::Date]
        .into_iter()
        .find(|&distrust| refusal(distrust) == error)
        .map_or(error.to_string(), |distrust| distrust.to_string())
}

/// This chooses the alert that the server gets.
fn refusal(distrust: Distrust) -> Error {
    Error::InvalidCertificate(match distrust {
        Distrust::Chain => CertificateError::UnknownIssuer,
        Distrust::Name => CertificateError::NotValidForName,
        Distrust::Date => CertificateError::Expired,
    })
}

#[derive(Debug)]
struct Verifier {
    authorities: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
    defects: Defects,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Self { authorities, algorithms, defects } = self;
        Trust { authorities: &authorities.roots, algorithms: algorithms.all, defects: *defects }
            .check(leaf, intermediates, name, now)
            .map_err(refusal)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, leaf, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, leaf, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
