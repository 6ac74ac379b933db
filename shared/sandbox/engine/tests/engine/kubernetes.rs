//! The conformance suite on Kubernetes, and what only Kubernetes has.
//!
//! `scripts/check-cluster` runs these on its node. There every namespace enforces the `restricted`
//! level, and `conformance` has the chart's NetworkPolicy for sandboxes.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::{ConfigMap, Namespace, ResourceQuota};
use kube::{Api, Client, Config, api::PostParams};
use serde_json::{from_value, json};
use tokio::{
    net::{TcpListener, TcpStream},
    task::{JoinHandle, JoinSet},
};
use triyoke_connection::SandboxError;
use triyoke_engine::{BackendKind, Kubernetes, KubernetesSettings, Profile, SandboxSettings};
use triyoke_testbed::eventually;

use crate::support::{Trial, owner, proxy, unique};

conformance!(settings());

#[tokio::test]
async fn a_pod_has_no_token_secret_or_writable_file_of_its_node() {
    let mut settings = settings();
    settings.env.insert("LITERAL".into(), "$(HOME) $$".into());
    let trial = Trial::start(&settings).await;
    assert_eq!(
        trial
            .text("env | grep -cE 'KUBERNETES|TRIYOKE' || true")
            .await,
        "0"
    );
    assert_eq!(
        trial
            .text("ls /run/secrets /root/termination-log 2>/dev/null || true")
            .await,
        ""
    );
    assert_eq!(
        trial
            .text("echo \"$LITERAL\"; df -B1 --output=size /dev/shm | tail -1")
            .await,
        "$(HOME) $$\n2147483648"
    );
    trial.end().await;
}

#[tokio::test]
async fn the_daemon_and_a_ca_bundle_are_added_to_an_operators_image() {
    let certificate = "-----BEGIN CERTIFICATE-----";
    let file = tempfile::NamedTempFile::new().unwrap();
    let name = unique();
    std::fs::write(&file, certificate).unwrap();
    let map =
        from_value(json!({"metadata": {"name": name}, "data": {"ca.crt": certificate}})).unwrap();
    Api::<ConfigMap>::namespaced(client().await, "conformance")
        .create(&PostParams::default(), &map)
        .await
        .unwrap();

    let mut settings = SandboxSettings {
        image: Some(given("PLAIN_IMAGE")),
        ..settings()
    };
    assert!(
        matches!(refusal(&settings).await, SandboxError::Setup(text) if text.contains("daemon_image"))
    );
    settings.ca_bundle = Some(file.path().into());
    settings.kubernetes.ca_config_map = Some(name);
    let profile = Profile {
        daemon_image: Some(given("DAEMON_IMAGE")),
        ..Profile::default()
    };
    let trial = Trial::start(&settings.with_profile(&profile)).await;
    assert_eq!(
        trial
            .text("git init -q; git status --short; stat -c %u . ~ /tmp | xargs")
            .await,
        "1000 1000 1000"
    );
    trial
        .text("cmp <(tail -n +2 $SSL_CERT_FILE) /etc/ssl/certs/ca-certificates.crt")
        .await;
    assert_eq!(trial.text("head -n 1 $SSL_CERT_FILE").await, certificate);
    trial.end().await;
}

#[tokio::test]
async fn a_sandbox_that_no_policy_cuts_off_is_refused_unless_the_operator_allows_it() {
    let mut settings = settings();
    settings.kubernetes.labels.clear();
    assert!(
        matches!(refusal(&settings).await, SandboxError::Setup(text) if text.contains("NetworkPolicy"))
    );
    settings.kubernetes.allow_open_network = true;
    let trial = Trial::start(&settings).await;
    assert_eq!(trial.text("echo open").await, "open");
    trial.end().await;
}

#[tokio::test]
async fn a_full_quota_is_an_outage_that_ends_with_a_removal() {
    let client = client().await;
    let name = unique();
    let post = PostParams::default();
    let namespace = from_value(json!({"metadata": {"name": name}})).unwrap();
    Api::<Namespace>::all(client.clone())
        .create(&post, &namespace)
        .await
        .unwrap();
    let quota =
        from_value(json!({"metadata": {"name": "one"}, "spec": {"hard": {"pods": "1"}}})).unwrap();
    Api::<ResourceQuota>::namespaced(client, &name)
        .create(&post, &quota)
        .await
        .unwrap();
    let mut settings = settings();
    settings.kubernetes.namespace = Some(name);
    settings.kubernetes.allow_open_network = true;
    let backend = triyoke_engine::connect(&settings).await.unwrap();
    let start = async || {
        eventually("a sandbox to start", async || {
            backend.start(&owner()).await.ok()
        })
        .await
        .id
    };

    let first = start().await;
    assert!(
        matches!(refusal(&settings).await, SandboxError::Unavailable(text) if text.contains("exceeded quota"))
    );
    assert_eq!(backend.prepare().await, Ok(()));
    backend.remove(&first).await.unwrap();
    backend.remove(&start().await).await.unwrap();
}

#[tokio::test]
async fn a_pod_that_no_node_takes_is_given_up_as_an_outage() {
    let mut settings = settings();
    settings
        .kubernetes
        .node_selector
        .insert("pool".into(), "absent".into());
    settings.kubernetes.start_timeout = Duration::from_secs(15);
    assert!(
        matches!(refusal(&settings).await, SandboxError::Unavailable(text) if text.contains("Unschedulable"))
    );
}

#[tokio::test]
async fn a_missing_runtime_class_is_found_before_any_step() {
    let backend = triyoke_engine::connect(&SandboxSettings {
        runtime: Some("absent".into()),
        ..settings()
    })
    .await;
    let prepared = backend.unwrap().prepare().await;
    assert!(
        matches!(&prepared, Err(SandboxError::Setup(text)) if text.contains("RuntimeClass")),
        "{prepared:?}"
    );
}

#[tokio::test]
async fn sandboxes_outlive_an_outage_of_the_api_server() {
    let mut config = Config::infer().await.unwrap();
    let server = config.cluster_url.clone();
    let port = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = port.local_addr().unwrap();
    let authority = server.authority().unwrap().to_string();
    config.tls_server_name = server.host().map(String::from);
    config.cluster_url = format!("https://{address}").parse().unwrap();
    let first_relay = relay(port, authority.clone());
    let backend = Arc::new(Kubernetes::connect_with(config, &settings()).await.unwrap());
    let before = Trial::start_on(backend, proxy(&[], None)).await;

    first_relay.abort();
    first_relay.await.unwrap_err();
    assert!(matches!(
        before.backend.start(&before.owner).await,
        Err(SandboxError::Unavailable(_))
    ));
    assert!(matches!(
        before.backend.remove(&before.id).await,
        Err(SandboxError::Unavailable(_))
    ));
    assert_eq!(before.text("echo alive").await, "alive");

    let _relay = relay(TcpListener::bind(address).await.unwrap(), authority);
    let after = Trial::start_on(before.backend.clone(), proxy(&[], None)).await;
    tokio::join!(before.end(), after.end());
}

fn settings() -> SandboxSettings {
    let labels = [
        ("app.kubernetes.io/instance", "triyoke"),
        ("app.kubernetes.io/component", "sandbox"),
    ];
    let kubernetes = KubernetesSettings {
        namespace: Some("conformance".into()),
        worker_address: Some(given("NODE_ADDRESS").parse().unwrap()),
        labels: labels
            .map(|(name, value)| (name.into(), value.into()))
            .into(),
        cpu_request: 0.01,
        image_pull_policy: Some("Never".into()),
        ..Default::default()
    };
    let image = Some(given("SANDBOX_IMAGE"));
    SandboxSettings {
        backend: BackendKind::Kubernetes,
        image,
        kubernetes,
        ..Default::default()
    }
}

fn given(name: &str) -> String {
    std::env::var(format!("TRIYOKE_TEST_{name}"))
        .expect("these tests are run by scripts/check-cluster")
}

async fn client() -> Client {
    Client::try_default().await.unwrap()
}

/// Why no sandbox starts. No pod may be left behind.
async fn refusal(settings: &SandboxSettings) -> SandboxError {
    let backend = triyoke_engine::connect(settings).await.unwrap();
    let owner = owner();
    let error = backend
        .start(&owner)
        .await
        .err()
        .expect("the sandbox is refused");
    assert_eq!(backend.list(&owner.installation).await, Ok(vec![]));
    eprintln!("refused: {error}");
    error
}

/// Its connections end with it.
fn relay(port: TcpListener, server: String) -> JoinHandle<()> {
    tokio::spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((mut client, _)) = port.accept().await {
            let mut server = TcpStream::connect(&server).await.unwrap();
            connections.spawn(async move {
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    })
}
