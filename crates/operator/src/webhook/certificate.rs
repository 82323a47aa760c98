//! The serving certificate, which its issuer replaces now and then.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use rayward_client::backoff::Backoff;

type Files = [Vec<u8>; 2];

pub(super) struct Certificate {
    folder: PathBuf,
    files: Files,
    acceptor: Option<TlsAcceptor>,
    complaints: Backoff,
}

impl Certificate {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), files: Files::default(), acceptor: None, complaints: Backoff::default() }
    }

    /// With the files as they are now, or as they last were a valid pair. Reading them costs less than a handshake.
    pub fn acceptor(&mut self) -> Option<TlsAcceptor> {
        if let Err(why) = self.reload().map_err(|error| format!("{error:#}"))
            && self.complaints.is_news(&why)
        {
            match self.acceptor {
                Some(_) => tracing::warn!("the webhook keeps its last certificate: {why}"),
                None => tracing::warn!("ENABLE_WEBHOOKS waits for a certificate in {}: {why}", self.folder.display()),
            }
        }
        self.acceptor.clone()
    }

    fn reload(&mut self) -> Result<()> {
        let read = |name| fs::read(self.folder.join(name)).with_context(|| format!("cannot read {name}"));
        let files = [read("tls.crt")?, read("tls.key")?];
        if self.acceptor.is_none() || files != self.files {
            (self.acceptor, self.files) = (Some(acceptor(&files)?), files);
            self.complaints.reset();
            tracing::info!("the webhook has a new certificate");
        }
        Ok(())
    }
}

fn acceptor([chain, key]: &Files) -> Result<TlsAcceptor> {
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>().context("tls.crt is not PEM")?;
    // The parser's own words may quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(key).ok().context("tls.key holds no private key in PEM")?;
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but the API client uses it too")]
    let provider = rustls::crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .context("tls.crt and tls.key are not a valid pair")?;
    Ok(Arc::new(config).into())
}
