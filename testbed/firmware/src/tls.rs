//! TLS 1.3 with P-256, AES-128-GCM and SHA-256: embedded-tls, and the core's certificate check.

use embedded_io_async::{Read, Write};
use embedded_tls::alert::{AlertDescription, AlertLevel};
use embedded_tls::{
    Aes128GcmSha256, CertificateEntryRef, CertificateRef, CertificateVerifyRef, CryptoProvider,
    CryptoRngCore, Sha256, SignatureScheme, TlsConfig, TlsConnection, TlsContext, TlsError,
    TlsVerifier,
};
use grabli_device::{Defect, Defects, Distrust, SMALL_TLS_BUFFER, Trust};
use heapless::Vec;
use p256::ecdsa::signature::Verifier;
use p256::ecdsa::{Signature, VerifyingKey};
use rand_chacha::ChaCha20Rng;
use rustls_pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, ServerName,
    SignatureVerificationAlgorithm, UnixTime, alg_id,
};
use sha2::Digest;

use crate::console::{self, halt};
use crate::network::Broken;

/// RFC 8446, section 5.2. A server need not agree to less.
const LONGEST_RECORD: usize = 16_384 + 256;
const LONGEST_CERTIFICATE: usize = 4_096;

pub(crate) struct Tls {
    authority: Vec<u8, 768>,
    defects: Defects,
    random: ChaCha20Rng,
    received: [u8; LONGEST_RECORD],
    to_send: [u8; 1_024],
}

impl Tls {
    pub(crate) fn new(ca: &str, defects: Defects, random: ChaCha20Rng) -> Self {
        let authority = pem_rfc7468::decode(ca.as_bytes(), &mut [0; 768])
            .ok()
            .and_then(|(_, der)| Vec::from_slice(der).ok())
            .filter(|der| webpki::anchor_from_trusted_cert(&der.as_slice().into()).is_ok())
            .unwrap_or_else(|| halt("tls=yes needs one PEM certificate in DEVICE_CA"));
        Self { authority, defects, random, received: [0; LONGEST_RECORD], to_send: [0; 1_024] }
    }

    pub(crate) async fn open<'a, Stream: Read + Write + 'a>(
        &'a mut self,
        stream: Stream,
        host: &str,
        now: UnixTime,
    ) -> Result<TlsConnection<'a, Stream, Aes128GcmSha256>, Broken> {
        let Self { authority, defects, random, received, to_send } = self;
        let authority = authority.as_slice().into();
        let authorities = &[webpki::anchor_from_trusted_cert(&authority).or(Err(Broken))?];
        let mut handshake = Handshake {
            trust: Trust { authorities, algorithms: &[&P256Sha256], defects: *defects },
            name: host.try_into().or(Err(Broken))?,
            now,
            random,
            proof: Proof::None,
            leaf: Vec::new(),
        };
        let config = TlsConfig::new().with_server_name(host);
        let room =
            if defects.has(Defect::SmallTlsBuffer) { SMALL_TLS_BUFFER } else { LONGEST_RECORD };
        let mut connection = TlsConnection::new(stream, &mut received[..room], to_send);
        let result = connection.open(TlsContext::new(&config, &mut handshake)).await;
        match (result, handshake.proof) {
            (Ok(()), Proof::Whole) => return Ok(connection),
            // embedded-tls lets a server finish without ever showing a certificate.
            (Ok(()), _) => console::print("tls: the server did not prove who it is"),
            (_, Proof::Refused(distrust)) => console::print(format_args!("tls: {distrust}")),
            (Err(TlsError::Io(_) | TlsError::IoError), _) => {}
            (Err(error), _) => console::print(format_args!("tls: {error}")),
        }
        Err(Broken)
    }
}

struct Handshake<'a> {
    trust: Trust<'a>,
    name: ServerName<'a>,
    now: UnixTime,
    random: &'a mut ChaCha20Rng,
    proof: Proof,
    leaf: Vec<u8, LONGEST_CERTIFICATE>,
}

/// How far the server has got in showing who it is.
#[derive(Clone, Copy)]
enum Proof {
    None,
    Refused(Distrust),
    /// A good certificate, whose key has yet to sign this hash of the handshake.
    Certificate([u8; 32]),
    Whole,
}

impl CryptoProvider for Handshake<'_> {
    type CipherSuite = Aes128GcmSha256;
    type Signature = &'static [u8];

    fn rng(&mut self) -> impl CryptoRngCore {
        &mut *self.random
    }

    fn verifier(&mut self) -> Result<&mut impl TlsVerifier<Aes128GcmSha256>, TlsError> {
        Ok(self)
    }
}

impl TlsVerifier<Aes128GcmSha256> for Handshake<'_> {
    fn set_hostname_verification(&mut self, _: &str) -> Result<(), TlsError> {
        Ok(())
    }

    fn verify_certificate(
        &mut self,
        transcript: &Sha256,
        chain: CertificateRef,
    ) -> Result<(), TlsError> {
        let entries = chain.entries.iter().filter_map(|entry| match *entry {
            CertificateEntryRef::X509(der) => Some(der.into()),
            CertificateEntryRef::RawPublicKey(_) => None,
        });
        let chain: Vec<CertificateDer<'_>, 16> = entries.take(16).collect();
        let (leaf, intermediates) = chain.split_first().ok_or(TlsError::InvalidCertificate)?;
        if let Err(distrust) = self.trust.check(leaf, intermediates, &self.name, self.now) {
            self.proof = Proof::Refused(distrust);
            let alert = match distrust {
                Distrust::Chain => AlertDescription::UnknownCa,
                Distrust::Name => AlertDescription::BadCertificate,
                Distrust::Date => AlertDescription::CertificateExpired,
            };
            return Err(TlsError::AbortHandshake(AlertLevel::Fatal, alert));
        }
        self.leaf = Vec::from_slice(leaf).or(Err(TlsError::InsufficientSpace))?;
        self.proof = Proof::Certificate(transcript.clone().finalize().into());
        Ok(())
    }

    /// RFC 8446, section 4.4.3.
    fn verify_signature(&mut self, verify: CertificateVerifyRef) -> Result<(), TlsError> {
        let (Proof::Certificate(transcript), SignatureScheme::EcdsaSecp256r1Sha256) =
            (self.proof, verify.signature_scheme)
        else {
            return Err(TlsError::InvalidSignatureScheme);
        };
        let parts = [&[b' '; 64][..], b"TLS 1.3, server CertificateVerify\0", &transcript];
        let message: Vec<u8, 130> = parts.into_iter().flatten().copied().collect();
        webpki::EndEntityCert::try_from(&self.leaf.as_slice().into())
            .and_then(|leaf| leaf.verify_signature(&P256Sha256, &message, verify.signature))
            .or(Err(TlsError::InvalidSignature))?;
        self.proof = Proof::Whole;
        Ok(())
    }
}

#[derive(Debug)]
struct P256Sha256;

impl SignatureVerificationAlgorithm for P256Sha256 {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        VerifyingKey::from_sec1_bytes(key)
            .and_then(|key| key.verify(message, &Signature::from_der(signature)?))
            .or(Err(InvalidSignature))
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P256
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_SHA256
    }
}
