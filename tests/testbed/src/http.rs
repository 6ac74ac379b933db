//! An HTTP server, and TLS in front of one.

use std::sync::Arc;

use axum::Router;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use crate::Certificates;

/// An HTTP server on loopback.
pub struct HttpServer {
    /// `127.0.0.1:PORT`.
    pub host: String,
    scheme: &'static str,
    _serving: JoinSet<()>,
}

impl HttpServer {
    pub async fn start(router: Router) -> Self {
        Self::listen("http", |listener| async {
            axum::serve(listener, router).await.unwrap()
        })
        .await
    }

    /// A second port, which leads to this server through TLS.
    pub async fn behind_tls(&self, certificates: &Certificates) -> Self {
        Self::tls_before(&self.host, certificates).await
    }

    /// The same for any server at `host`.
    pub async fn tls_before(host: &str, certificates: &Certificates) -> Self {
        let acceptor = acceptor(certificates);
        let plain = host.to_owned();
        Self::listen("https", |listener| relay(listener, acceptor, plain)).await
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}://{}{path}", self.scheme, self.host)
    }

    async fn listen<F>(scheme: &'static str, serve: impl FnOnce(TcpListener) -> F) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let mut serving = JoinSet::new();
        serving.spawn(serve(listener));
        Self {
            host,
            scheme,
            _serving: serving,
        }
    }
}

fn acceptor(certificates: &Certificates) -> TlsAcceptor {
    let chain = vec![CertificateDer::from_pem_file(&certificates.certificate).unwrap()];
    let key = PrivateKeyDer::from_pem_file(&certificates.key).unwrap();
    let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let builder = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    Arc::new(builder.with_single_cert(chain, key).unwrap()).into()
}

async fn relay(listener: TcpListener, acceptor: TlsAcceptor, plain: String) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        let handshake = acceptor.accept(client);
        let plain = plain.clone();
        connections.spawn(async move {
            tokio::io::copy_bidirectional(
                &mut handshake.await?,
                &mut TcpStream::connect(plain).await?,
            )
            .await
        });
    }
}
