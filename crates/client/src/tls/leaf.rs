//! Lets webpki verify a server's certificate that has `CA:TRUE`, which it refuses and Go ignores.
//!
//! webpki is shown a copy in which that one byte is false. The issuer's signature is checked on the original.

use rustls::pki_types::{AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm};
use x509_cert::certificate::{CertificateInner, Raw};
use x509_cert::der::asn1::AnyRef;
use x509_cert::der::{Decode, Reader, SliceReader};
use x509_cert::ext::pkix::BasicConstraints;

/// The object identifier of `basicConstraints`, in DER.
const BASIC_CONSTRAINTS: &[u8] = &[0x06, 0x03, 0x55, 0x1d, 0x13];
const BOOLEAN: u8 = 0x01;
const OCTETS: u8 = 0x04;
const SEQUENCE: u8 = 0x30;
const TRUE: u8 = 0xff;

#[derive(Debug)]
pub struct Leaf<'a> {
    original: &'a [u8],
    pub copy: CertificateDer<'static>,
}

impl<'a> Leaf<'a> {
    pub fn new(original: &'a [u8]) -> Self {
        let mut copy = original.to_vec();
        if let Some(flag) = ca_flag(original) {
            copy[flag] = 0;
        }
        Self { original, copy: copy.into() }
    }

    pub fn as_signed(&'a self, algorithm: &'a dyn SignatureVerificationAlgorithm) -> AsSigned<'a> {
        AsSigned { leaf: self, algorithm }
    }
}

/// Where `CA:TRUE` is. The same bytes could also stand in a name or a key, so they must occur only once.
fn ca_flag(der: &[u8]) -> Option<usize> {
    let mut flags = memchr::memmem::find_iter(der, BASIC_CONSTRAINTS).filter_map(|start| {
        let rest = start + BASIC_CONSTRAINTS.len();
        match der[rest..] {
            [BOOLEAN, 1, _critical, OCTETS, _, SEQUENCE, _, BOOLEAN, 1, TRUE, ..] => Some(rest + 9),
            [OCTETS, _, SEQUENCE, _, BOOLEAN, 1, TRUE, ..] => Some(rest + 6),
            _ => None,
        }
    });
    flags.next().filter(|_| flags.next().is_none() && is_ca(der))
}

fn is_ca(der: &[u8]) -> bool {
    CertificateInner::<Raw>::from_der(der).is_ok_and(|certificate| {
        matches!(certificate.tbs_certificate().get_extension(), Ok(Some((_, BasicConstraints { ca: true, .. }))))
    })
}

/// The part of a certificate that its issuer signed.
fn signed_part(der: &[u8]) -> Option<&[u8]> {
    SliceReader::new(AnyRef::from_der(der).ok()?.value()).ok()?.tlv_bytes().ok()
}

/// An algorithm that checks the original wherever it is asked to check the copy.
#[derive(Debug)]
pub struct AsSigned<'a> {
    leaf: &'a Leaf<'a>,
    algorithm: &'a dyn SignatureVerificationAlgorithm,
}

impl SignatureVerificationAlgorithm for AsSigned<'_> {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let is_copy = signed_part(&self.leaf.copy) == Some(message);
        let message = if is_copy { signed_part(self.leaf.original).ok_or(InvalidSignature)? } else { message };
        self.algorithm.verify_signature(key, message, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}
