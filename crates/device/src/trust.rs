use rustls_pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, TrustAnchor, UnixTime,
};
use webpki::{EndEntityCert, Error, KeyUsage};

use crate::{Defect, Defects};

/// Decides whether a certificate proves who the server is. The shell brings the cryptography,
/// and must still check that the server holds the certificate's key.
#[derive(Clone, Copy, Debug)]
pub struct Trust<'a> {
    pub authorities: &'a [TrustAnchor<'a>],
    pub algorithms: &'a [&'a dyn SignatureVerificationAlgorithm],
    pub defects: Defects,
}

/// Why a certificate was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Distrust {
    #[error("the certificate is not from a trusted authority")]
    Chain,
    #[error("the certificate is for another host")]
    Name,
    #[error("the certificate has expired, or is not valid yet")]
    Date,
}

impl Trust<'_> {
    pub fn check(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), Distrust> {
        if self.defects.has(Defect::TrustsAnyCert) {
            return Ok(());
        }
        let leaf = EndEntityCert::try_from(leaf).or(Err(Distrust::Chain))?;
        let check_chain = |time| {
            let (algorithms, usage) = (self.algorithms, KeyUsage::server_auth());
            leaf.verify_for_usage(
                algorithms,
                self.authorities,
                intermediates,
                time,
                usage,
                None,
                None,
            )
            .map(drop)
        };
        match check_chain(now) {
            Ok(()) => {}
            Err(Error::CertExpired { not_after: valid_at, .. })
            | Err(Error::CertNotValidYet { not_before: valid_at, .. }) => {
                if !self.defects.has(Defect::SkipsDateCheck) {
                    return Err(Distrust::Date);
                }
                check_chain(valid_at).or(Err(Distrust::Chain))?;
            }
            Err(_) => return Err(Distrust::Chain),
        }
        if self.defects.has(Defect::SkipsNameCheck) {
            return Ok(());
        }
        leaf.verify_is_valid_for_subject_name(name).or(Err(Distrust::Name))
    }
}
