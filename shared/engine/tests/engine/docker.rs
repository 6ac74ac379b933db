//! The conformance suite on Docker, and what only Docker has.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use axum::Router;
use tokio::net::{TcpListener, TcpStream, UnixListener};
use tokio::process::Command;
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::{TlsAcceptor, rustls};
use triyoke_engine::{Docker, Rebuild, SandboxSettings};
use triyoke_sandbox::{Backend, SandboxError};

use crate::registry::Registry;
use crate::support::{Trial, eventually, proxy, serve, unique};

conformance!(SandboxSettings::default());

#[tokio::test]
async fn a_container_has_limits_and_no_network_host_mount_or_log() {
    let trial = Trial::start(&SandboxSettings { cpus: 0.5, ..Default::default() }).await;
    let facts = "{{range .Mounts}}{{.Type}} {{end}}{{with .HostConfig}}{{.NetworkMode}} {{.LogConfig.Type}} \
                 {{.Memory}} {{.NanoCpus}} {{.PidsLimit}} {{.ShmSize}}{{end}}";
    assert_eq!(
        docker(&["inspect", "--format", facts, &trial.id]).await,
        "volume volume volume none none 4294967296 500000000 2048 2147483648"
    );
    assert_eq!(trial.text("tail -n +2 /proc/net/route | wc -l").await, "0");
    trial.end().await;
}

#[tokio::test]
async fn nothing_is_left_after_a_removal_or_a_lost_worker() {
    let settings = SandboxSettings::default();
    let (removed, abandoned) = tokio::join!(Trial::start(&settings), Trial::start(&settings));
    let installations = [&removed, &abandoned].map(|trial| trial.owner.installation.clone());
    assert_eq!(leftovers(&installations[0]).await, 4);
    abandoned.sandbox.start_job("sleep 600").await.unwrap();
    drop(abandoned);
    removed.end().await;
    for installation in installations {
        eventually("the container and its volumes are gone", async || leftovers(&installation).await == 0).await;
    }
}

#[tokio::test]
async fn an_engine_that_goes_away_gives_errors_and_is_used_again_when_it_returns() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("engine.sock");
    let relay = relay_to_engine(&socket);
    let engine = Docker::connect_to(&format!("unix://{}", socket.display()), &Default::default()).await.unwrap();
    let before = Trial::start_on(Arc::new(engine), proxy(&[], None)).await;

    relay.abort();
    assert!(matches!(before.sandbox.closed().await, SandboxError::Gone(_)));
    std::fs::remove_file(&socket).unwrap();
    assert!(matches!(before.backend.start(&before.owner).await, Err(SandboxError::Unavailable(_))));
    assert!(matches!(before.backend.prepare().await, Err(SandboxError::Unavailable(_))));
    assert!(matches!(before.backend.remove(&before.id).await, Err(SandboxError::Unavailable(_))));

    let _relay = relay_to_engine(&socket);
    let after = Trial::start_on(before.backend.clone(), proxy(&[], None)).await;
    assert_eq!(after.text("echo back").await, "back");
    tokio::join!(before.end(), after.end());
}

#[tokio::test]
async fn a_missing_engine_runtime_or_image_is_named_with_its_remedy() {
    let folder = tempfile::tempdir().unwrap();
    let nowhere = format!("unix://{}/engine.sock", folder.path().display());
    let error = Docker::connect_to(&nowhere, &Default::default()).await.err().unwrap().to_string();
    assert!(error.contains("engine.sock") && error.contains("Install or start Docker"), "{error}");

    let settings = SandboxSettings { runtime: Some("absent".into()), ..Default::default() };
    let error = Docker::connect(&settings).await.err().unwrap().to_string();
    assert!(error.starts_with("sandbox.runtime is \"absent\", but the engine has only"), "{error}");

    let settings = SandboxSettings { image: Some(image_in_an_empty_registry().await), ..Default::default() };
    let error = Docker::connect(&settings).await.unwrap().prepare().await.unwrap_err();
    assert!(matches!(&error, SandboxError::Setup(text) if text.contains("Check sandbox.image")), "{error}");
}

#[tokio::test]
async fn an_operators_image_gets_the_daemon_once_however_many_build_it() {
    let image = import_bare_image().await;
    let settings = SandboxSettings { image: Some(image.clone()), ..Default::default() };
    let (one, other) = tokio::try_join!(Docker::connect(&settings), Docker::connect(&settings)).unwrap();
    assert_eq!(one.find_image().await.unwrap(), None);
    let (layer, same) =
        tokio::try_join!(one.build_image(Rebuild::IfMissing), other.build_image(Rebuild::IfMissing)).unwrap();
    assert_eq!([one.find_image().await.unwrap(), Some(same)], [Some(layer.clone()), Some(layer.clone())]);

    let id = async || docker(&["inspect", "--format", "{{.Id}}", &layer]).await;
    let first = id().await;
    one.build_image(Rebuild::Always).await.unwrap();
    assert_ne!(id().await, first);

    // As after `docker image prune`, under a worker that has used the image.
    docker(&["rmi", &first, &layer]).await;
    let trial = Trial::start_on(Arc::new(one), proxy(&[], None)).await;
    assert_eq!(trial.text("echo $UID >file; echo $(<file) $(type -t git node)").await, "1000 file");
    trial.end().await;
    docker(&["rmi", &layer, &image]).await;
}

#[tokio::test]
async fn pip_npm_and_git_trust_a_mirror_behind_the_operators_ca() {
    let (certificate, key) = self_signed().await;
    let bundle = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&bundle, &certificate).unwrap();
    let registry = Registry::serve().await;
    let mirror = serve_tls(&certificate, &key, registry.address).await;

    let settings = SandboxSettings { ca_bundle: Some(bundle.path().into()), ..Default::default() };
    let engine = Arc::new(Docker::connect(&settings).await.unwrap());
    let trial = Trial::start_on(engine.clone(), proxy(&[&mirror], None)).await;
    registry.assert_serves(&trial, &format!("https://{mirror}")).await;
    let trusted: u32 = trial.text("grep -c BEGIN $SSL_CERT_FILE").await.parse().unwrap();
    assert!(trusted > 1, "the image's own authorities are no longer trusted");
    trial.end().await;
    docker(&["rmi", &engine.find_image().await.unwrap().unwrap()]).await;
}

async fn docker(arguments: &[&str]) -> String {
    let output = Command::new("docker").args(arguments).output().await.unwrap();
    assert!(output.status.success(), "docker {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

async fn leftovers(installation: &str) -> usize {
    let filter = format!("--filter=label=triyoke.installation={installation}");
    let (containers, volumes) = (docker(&["ps", "-aq", &filter]).await, docker(&["volume", "ls", "-q", &filter]).await);
    containers.lines().chain(volumes.lines()).count()
}

/// The engine behind a socket that the test can cut, since the real one serves other tests too.
fn relay_to_engine(socket: &Path) -> JoinHandle<()> {
    let listener = UnixListener::bind(socket).unwrap();
    tokio::spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((mut client, _)) = listener.accept().await {
            let mut dial = Command::new("docker");
            dial.args(["system", "dial-stdio"]).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
            let mut child = dial.spawn().unwrap();
            connections.spawn(async move {
                let mut engine = tokio::io::join(child.stdout.take().unwrap(), child.stdin.take().unwrap());
                let _ = tokio::io::copy_bidirectional(&mut client, &mut engine).await;
                drop(child);
            });
        }
    })
}

async fn image_in_an_empty_registry() -> String {
    format!("{}/own:{}", serve("127.0.0.1", Router::new()).await, unique())
}

/// An image with nothing but bash, git and their libraries.
async fn import_bare_image() -> String {
    let trial = Trial::start(&Default::default()).await;
    trial.text("tar -chf root.tar /bin/{bash,git} $(ldd /bin/{bash,git} | grep -o '/lib[^ ]*' | sort -u)").await;
    let root = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&root, trial.sandbox.read_bytes("root.tar", 64 << 20).await.unwrap()).unwrap();
    trial.end().await;
    let image = image_in_an_empty_registry().await;
    docker(&["import", root.path().to_str().unwrap(), &image]).await;
    image
}

async fn self_signed() -> (String, String) {
    let trial = Trial::start(&Default::default()).await;
    let request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout key \
                   -subj /CN=localhost -addext subjectAltName=DNS:localhost 2>/dev/null";
    let pair = (trial.text(request).await, trial.text("cat key").await);
    trial.end().await;
    pair
}

/// Puts TLS in front of `plain`, and returns its host and port.
async fn serve_tls(certificate: &str, key: &str, plain: std::net::SocketAddr) -> String {
    let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
    let builder = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let handshake = acceptor.accept(client);
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut handshake.await?, &mut TcpStream::connect(plain).await?).await
            });
        }
    });
    format!("localhost:{port}")
}
