//! TLS to the API server. As in kubectl, an `https://` proxy gets the same settings.

mod chain;
mod leaf;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use hyper_rustls::{DefaultServerNameResolver, FixedServerNameResolver, HttpsConnector, ResolveServerName};
use kube::client::ConfigExt;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, OtherError, SignatureScheme};

use crate::Config;
use crate::proxy::is_plain;

#[derive(Clone)]
pub struct Tls {
    config: Arc<ClientConfig>,
    name: Arc<dyn ResolveServerName + Send + Sync>,
}

impl Tls {
    pub fn new(Config { kube, proxy }: &Config) -> Result<Self> {
        let mut kube = kube.clone();
        let is_used = !is_plain(&kube.cluster_url)
            || proxy.as_ref().is_some_and(|proxy| proxy.intercept.uri().scheme_str() == Some("https"));
        if kube.accept_invalid_certs || !is_used {
            // Otherwise kube loads the system's roots, and fails where there are none.
            kube.root_cert.get_or_insert_default();
        }
        let mut config = kube.rustls_client_config()?;
        let roots = match (kube.root_cert_file, kube.root_cert) {
            (Some(path), _) => Some(Roots::File(path)),
            (None, listed) => listed.map(|roots| Roots::Listed(roots.into_iter().map(Into::into).collect())),
        };
        if let Some(roots) = roots.filter(|_| !kube.accept_invalid_certs) {
            let algorithms = config.crypto_provider().signature_verification_algorithms;
            config.dangerous().set_certificate_verifier(Arc::new(Verifier { roots, algorithms }));
        }
        let name: Arc<dyn ResolveServerName + Send + Sync> = match kube.tls_server_name.filter(|it| !it.is_empty()) {
            Some(name) => Arc::new(FixedServerNameResolver::new(name.try_into().context("tls-server-name")?)),
            None => Arc::new(DefaultServerNameResolver::default()),
        };
        Ok(Self { config: Arc::new(config), name })
    }

    /// Adds TLS for `https://` addresses.
    pub fn over<C>(&self, connector: C) -> HttpsConnector<C> {
        HttpsConnector::new(connector, self.config.clone(), false, self.name.clone())
    }
}

#[derive(Debug)]
enum Roots {
    Listed(Vec<CertificateDer<'static>>),
    /// Read for each handshake, since the kubelet replaces it when the cluster's CA is rotated.
    File(PathBuf),
}

impl Roots {
    fn read(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        match self {
            Self::Listed(roots) => Ok(roots.clone()),
            Self::File(path) => CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect)
                .map_err(|error| Error::General(format!("cannot read {}: {error}", path.display()))),
        }
    }
}

#[derive(Debug)]
struct Verifier {
    roots: Roots,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        chain::verify(leaf, intermediates, &self.roots.read()?, now, self.algorithms.all).map_err(refusal)?;
        rustls::client::verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, leaf, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, leaf, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Leaves out the current time, so that a repeated failure reads the same and is logged once.
fn refusal(error: webpki::Error) -> CertificateError {
    match error {
        webpki::Error::CertExpired { .. } => CertificateError::Expired,
        webpki::Error::CertNotValidYet { .. } => CertificateError::NotValidYet,
        webpki::Error::UnknownIssuer => CertificateError::UnknownIssuer,
        webpki::Error::InvalidSignatureForPublicKey => CertificateError::BadSignature,
        webpki::Error::RequiredEkuNotFoundContext(_) => CertificateError::InvalidPurpose,
        other => CertificateError::Other(OtherError(Arc::new(other))),
    }
}
