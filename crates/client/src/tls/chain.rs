//! Decides whether a server's certificate leads to a trusted one. webpki does the work; this adds where Go differs.

use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, UnixTime};
use webpki::{
    EndEntityCert, Error, ExtendedKeyUsageValidator, KeyPurposeId, KeyPurposeIdIter, RequiredEkuNotFoundContext,
    VerifiedPath, anchor_from_trusted_cert,
};
use x509_cert::certificate::{CertificateInner, Raw, Version};
use x509_cert::der::Decode;
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage};

use super::leaf::Leaf;

/// The extended key usages `serverAuth` and `anyExtendedKeyUsage`.
static SERVER_USAGES: [ObjectIdentifier; 2] =
    [ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.1"), ObjectIdentifier::new_unwrap("2.5.29.37.0")];
const STANDARD_EXTENSIONS: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29");

/// Checks everything but the server's name.
pub fn verify(
    presented: &CertificateDer,
    intermediates: &[CertificateDer],
    roots: &[CertificateDer],
    now: UnixTime,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
) -> Result<(), Error> {
    let leaf = Leaf::new(presented);
    let end_entity = EndEntityCert::try_from(&leaf.copy)?;
    if roots.contains(presented) {
        // It needs no issuer. webpki looks for one only after the certificate's own checks have passed.
        return match end_entity.verify_for_usage(&[], &[], &[], now, ServerUsage, None, None) {
            Ok(_) | Err(Error::UnknownIssuer) => Ok(()),
            Err(error) => Err(error),
        };
    }
    let algorithms: Vec<_> = algorithms.iter().map(|algorithm| leaf.as_signed(*algorithm)).collect();
    let algorithms: Vec<_> = algorithms.iter().map(|it| it as &dyn SignatureVerificationAlgorithm).collect();
    let mut refusal = Error::UnknownIssuer;
    // One root at a time: a renewed CA has the name and the key of the expired one beside it.
    for root in roots {
        let check_issuers = |path: &VerifiedPath| {
            let issuers = path.intermediate_certificates().map(|it| it.der()).chain([root.clone()]);
            issuers.enumerate().try_for_each(|(below, issuer)| check_issuer(&issuer, below, now))
        };
        let anchor = [anchor_from_trusted_cert(root)?];
        let check: Option<&dyn Fn(&VerifiedPath) -> _> = Some(&check_issuers);
        match end_entity.verify_for_usage(&algorithms, &anchor, intermediates, now, ServerUsage, None, check) {
            Ok(_) => return Ok(()),
            Err(Error::UnknownIssuer) => {}
            Err(error) => refusal = error,
        }
    }
    Err(refusal)
}

/// webpki takes only the name, the key and the name constraints from a root, and ignores `keyUsage`. Go checks it all.
fn check_issuer(der: &[u8], intermediates_below: usize, time: UnixTime) -> Result<(), Error> {
    let certificate = CertificateInner::<Raw>::from_der(der).map_err(|_| Error::BadDer)?;
    let fields = certificate.tbs_certificate();
    let malformed = |_| Error::ExtensionValueInvalid;
    let constraints = fields.get_extension::<BasicConstraints>().map_err(malformed)?.map(|(_, it)| it);
    let key_usage = fields.get_extension::<KeyUsage>().map_err(malformed)?.map(|(_, it)| it);
    let usages = fields.get_extension::<ExtendedKeyUsage>().map_err(malformed)?.map(|(_, it)| it.0);
    let [not_before, not_after] = [fields.validity().not_before, fields.validity().not_after]
        .map(|limit| UnixTime::since_unix_epoch(limit.to_unix_duration()));
    let is_ca = constraints.as_ref().map_or(fields.version() != Version::V3, |it| it.ca);
    let mut extensions = fields.extensions().into_iter().flatten();
    if time < not_before {
        Err(Error::CertNotValidYet { time, not_before })
    } else if time > not_after {
        Err(Error::CertExpired { time, not_after })
    } else if !is_ca || key_usage.is_some_and(|it| !it.key_cert_sign()) {
        Err(Error::EndEntityUsedAsCa)
    } else if constraints.and_then(|it| it.path_len_constraint).is_some_and(|it| intermediates_below > it.into()) {
        Err(Error::PathLenConstraintViolated)
    } else if usages.is_some_and(|usages| !usages.iter().any(|it| SERVER_USAGES.contains(it))) {
        Err(not_for_servers())
    } else if extensions.any(|it| it.critical && it.extn_id.parent() != Some(STANDARD_EXTENSIONS)) {
        Err(Error::UnsupportedCriticalExtension)
    } else {
        Ok(())
    }
}

/// As webpki's own, but `anyExtendedKeyUsage` counts.
struct ServerUsage;

impl ExtendedKeyUsageValidator for ServerUsage {
    fn validate(&self, usages: KeyPurposeIdIter<'_, '_>) -> Result<(), Error> {
        let usages = usages.collect::<Result<Vec<_>, _>>()?;
        let is_listed = |wanted: &ObjectIdentifier| usages.contains(&KeyPurposeId::new(wanted.as_bytes()));
        if usages.is_empty() || SERVER_USAGES.iter().any(is_listed) { Ok(()) } else { Err(not_for_servers()) }
    }
}

fn not_for_servers() -> Error {
    let required = webpki::KeyUsage::server_auth();
    Error::RequiredEkuNotFoundContext(RequiredEkuNotFoundContext { required, present: Vec::new() })
}
