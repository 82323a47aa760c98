//! Certificates, an API server and proxies, all on loopback.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::SupportedProtocolVersion;
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

pub const USER: &str = "ann";
pub const PASSWORD: &str = "hunter2@:/%";
pub const CREDENTIALS: &str = "ann:hunter2%40%3A%2F%25";

pub struct Identity {
    pub certificate: rcgen::Certificate,
    pub key: KeyPair,
    params: CertificateParams,
}

impl Identity {
    /// Has `CA:TRUE` and the names `127.0.0.1` and `api.test`, until `edit` changes that.
    pub fn new(name: &str, issuer: Option<&Self>, edit: impl FnOnce(&mut CertificateParams)) -> Self {
        let mut params = CertificateParams::new(["127.0.0.1".into(), "api.test".into()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        edit(&mut params);
        let key = KeyPair::generate().unwrap();
        let certificate = match issuer {
            Some(issuer) => params.signed_by(&key, &Issuer::from_params(&issuer.params, &issuer.key)),
            None => params.self_signed(&key),
        };
        Self { certificate: certificate.unwrap(), key, params }
    }

    pub fn self_signed() -> Self {
        Self::new("server", None, |_| {})
    }

    /// Another self-signed certificate for the same name and key.
    pub fn reissued(&self, edit: impl FnOnce(&mut CertificateParams)) -> Self {
        let (mut params, key) = (self.params.clone(), KeyPair::from_pem(&self.key.serialize_pem()).unwrap());
        edit(&mut params);
        Self { certificate: params.self_signed(&key).unwrap(), key, params }
    }
}

/// The value of `certificate-authority-data`.
pub fn bundle(roots: &[&Identity]) -> String {
    BASE64_STANDARD.encode(roots.iter().map(|it| it.certificate.pem()).collect::<String>())
}

pub fn tls(chain: &[&Identity]) -> Option<TlsAcceptor> {
    tls_with(chain, &chain[0].key, &rustls::version::TLS13)
}

pub fn tls_with(chain: &[&Identity], key: &KeyPair, version: &'static SupportedProtocolVersion) -> Option<TlsAcceptor> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but the client uses it too")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let key = provider.key_provider.load_private_key(PrivateKeyDer::Pkcs8(key.serialize_der().into()));
    let identity = CertifiedKey::new(chain.iter().map(|it| it.certificate.der().clone()).collect(), key.unwrap());
    let config = rustls::ServerConfig::builder_with_provider(provider);
    let config = config.with_protocol_versions(&[version]).unwrap().with_no_client_auth();
    Some(Arc::new(config.with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))).into())
}

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

async fn listen<F>(tls: Option<TlsAcceptor>, serve: impl Fn(Box<dyn Socket>) -> F + Clone + Send + 'static) -> u16
where
    F: Future<Output = io::Result<()>> + Send,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (tls, serve) = (tls.clone(), serve.clone());
            tokio::spawn(async move {
                let socket: Box<dyn Socket> = match tls {
                    Some(tls) => Box::new(tls.accept(socket).await?),
                    None => Box::new(socket),
                };
                serve(socket).await
            });
        }
    });
    port
}

async fn head(socket: &mut dyn Socket) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(socket.read_u8().await?.into());
    }
    Ok(head)
}

/// Answers with the request's head. After an upgrade, it sends back whatever it gets.
pub async fn api_server(tls: Option<TlsAcceptor>) -> u16 {
    listen(tls, |mut socket| async move {
        let head = head(&mut socket).await?;
        if head.contains("upgrade: websocket") {
            socket.write_all(b"HTTP/1.1 101 OK\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n").await?;
            let (mut from, mut to) = io::split(socket);
            return io::copy(&mut from, &mut to).await.map(drop);
        }
        let reply = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{head}", head.len());
        socket.write_all(reply.as_bytes()).await?;
        socket.shutdown().await
    })
    .await
}

/// Leads to one port of loopback, whatever it is asked for.
pub struct Proxy {
    pub port: u16,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    pub fn asked(&self) -> Vec<String> {
        self.asked.lock().unwrap().clone()
    }

    pub async fn http(tls: Option<TlsAcceptor>, server: u16, needs_password: bool) -> Self {
        let asked = Arc::<Mutex<Vec<String>>>::default();
        let log = asked.clone();
        let port = listen(tls, move |mut socket| {
            let log = log.clone();
            async move {
                let head = head(&mut socket).await?;
                log.lock().unwrap().push(head.split(" HTTP/").next().unwrap().into());
                if needs_password && !head.contains(&BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}"))) {
                    socket.write_all(b"HTTP/1.1 407 No\r\ncontent-length: 0\r\n\r\n").await?;
                    return socket.shutdown().await;
                }
                let mut server = TcpStream::connect(("127.0.0.1", server)).await?;
                match head.starts_with("CONNECT") {
                    true => socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?,
                    false => server.write_all(head.as_bytes()).await?,
                }
                io::copy_bidirectional(&mut socket, &mut server).await.map(drop)
            }
        });
        Self { port: port.await, asked }
    }

    pub async fn socks(server: u16, needs_password: bool) -> Self {
        async fn field(socket: &mut dyn Socket) -> io::Result<String> {
            let mut bytes = vec![0; socket.read_u8().await?.into()];
            socket.read_exact(&mut bytes).await?;
            Ok(String::from_utf8_lossy(&bytes).into())
        }
        let asked = Arc::<Mutex<Vec<String>>>::default();
        let log = asked.clone();
        let port = listen(None, move |mut socket| {
            let log = log.clone();
            async move {
                let _version_and_methods = (socket.read_u8().await?, field(&mut socket).await?);
                socket.write_all(&[5, if needs_password { 2 } else { 0 }]).await?;
                if needs_password {
                    socket.read_u8().await?;
                    if [field(&mut socket).await?, field(&mut socket).await?] != [USER, PASSWORD] {
                        return socket.write_all(&[1, 1]).await;
                    }
                    socket.write_all(&[1, 0]).await?;
                }
                assert_eq!(socket.read_u32().await?.to_be_bytes(), [5, 1, 0, 3], "a request to connect to a name");
                let target = format!("SOCKS {}:{}", field(&mut socket).await?, socket.read_u16().await?);
                log.lock().unwrap().push(target);
                let mut server = TcpStream::connect(("127.0.0.1", server)).await?;
                socket.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
                io::copy_bidirectional(&mut socket, &mut server).await.map(drop)
            }
        });
        Self { port: port.await, asked }
    }
}
