//! The conformance suite on Docker, and what only Docker has.

use std::sync::Arc;

use axum::Router;
use triyoke_connection::{Backend, SandboxError};
use triyoke_engine::{Docker, Profile, Rebuild, SandboxSettings};
use triyoke_testbed::{Certificates, EngineRelay, HttpServer, docker, eventually};

use crate::{
    registry::Registry,
    support::{Trial, proxy, unique},
};

conformance!(SandboxSettings::default());

#[tokio::test]
async fn a_container_has_limits_and_no_network_host_mount_or_log() {
    let trial = Trial::start(&SandboxSettings {
        cpus: 0.5,
        ..Default::default()
    })
    .await;
    let facts = "{{range .Mounts}}{{.Type}} {{end}}{{with .HostConfig}}{{.NetworkMode}} {{.LogConfig.Type}} \
                 {{.Memory}} {{.NanoCpus}} {{.PidsLimit}} {{.ShmSize}}{{end}}";
    assert_eq!(
        docker(&["inspect", "--format", facts, &trial.id]).concat(),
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
    assert_eq!(leftovers(&installations[0]), 4);
    abandoned.sandbox.start_job("sleep 600").await.unwrap();
    drop(abandoned);
    removed.end().await;
    for installation in installations {
        eventually("the container and its volumes to go", async || {
            (leftovers(&installation) == 0).then_some(())
        })
        .await;
    }
}

#[tokio::test]
async fn an_engine_that_goes_away_gives_errors_and_is_used_again_when_it_returns() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("engine.sock");
    let relay = EngineRelay::start(socket.clone());
    let engine = Docker::connect_to(&format!("unix://{}", socket.display()), &Default::default())
        .await
        .unwrap();
    let before = Trial::start_on(Arc::new(engine), proxy(&[], None)).await;

    drop(relay);
    assert!(matches!(
        before.sandbox.closed().await,
        SandboxError::Gone(_)
    ));
    assert!(matches!(
        before.backend.start(&before.owner).await,
        Err(SandboxError::Unavailable(_))
    ));
    assert!(matches!(
        before.backend.prepare().await,
        Err(SandboxError::Unavailable(_))
    ));
    assert!(matches!(
        before.backend.remove(&before.id).await,
        Err(SandboxError::Unavailable(_))
    ));

    let _relay = EngineRelay::start(socket.clone());
    let after = Trial::start_on(before.backend.clone(), proxy(&[], None)).await;
    assert_eq!(after.text("echo back").await, "back");
    tokio::join!(before.end(), after.end());
}

#[tokio::test]
async fn a_missing_engine_runtime_or_image_is_named_with_its_remedy() {
    let folder = tempfile::tempdir().unwrap();
    let nowhere = format!("unix://{}/engine.sock", folder.path().display());
    let error = Docker::connect_to(&nowhere, &Default::default())
        .await
        .err()
        .unwrap()
        .to_string();
    assert!(
        error.contains("engine.sock") && error.contains("Install or start Docker"),
        "{error}"
    );

    let settings = SandboxSettings {
        runtime: Some("absent".into()),
        ..Default::default()
    };
    let error = Docker::connect(&settings).await.err().unwrap().to_string();
    assert!(
        error.starts_with("sandbox.runtime is \"absent\", but the engine has only"),
        "{error}"
    );

    let (image, _registry) = image_in_an_empty_registry().await;
    let settings = SandboxSettings {
        image: Some(image),
        ..Default::default()
    };
    let error = Docker::connect(&settings)
        .await
        .unwrap()
        .prepare()
        .await
        .unwrap_err();
    assert!(
        matches!(&error, SandboxError::Setup(text) if text.contains("Check sandbox.image")),
        "{error}"
    );
}

#[tokio::test]
async fn an_operators_image_gets_the_daemon_once_however_many_build_it() {
    let (image, _registry) = image_in_an_empty_registry().await;
    import_bare_image(&image).await;
    let settings = SandboxSettings::default().with_profile(&Profile {
        image: Some(image.clone()),
        ..Default::default()
    });
    let (one, other) =
        tokio::try_join!(Docker::connect(&settings), Docker::connect(&settings)).unwrap();
    assert_eq!(one.find_image().await.unwrap(), None);
    let (layer, same) = tokio::try_join!(
        one.build_image(Rebuild::IfMissing),
        other.build_image(Rebuild::IfMissing)
    )
    .unwrap();
    assert_eq!(
        [one.find_image().await.unwrap(), Some(same)],
        [Some(layer.clone()), Some(layer.clone())]
    );

    let id = || docker(&["inspect", "--format", "{{.Id}}", &layer]).concat();
    let first = id();
    one.build_image(Rebuild::Always).await.unwrap();
    assert_ne!(id(), first);

    // As after `docker image prune`, under a worker that has used the image.
    docker(&["rmi", &first, &layer]);
    assert_eq!(one.find_image().await.unwrap(), None);
    let trial = Trial::start_on(Arc::new(one), proxy(&[], None)).await;
    assert_eq!(
        trial
            .text("echo $UID >file; echo $(<file) $(type -t git node)")
            .await,
        "1000 file"
    );
    trial.end().await;
    docker(&["rmi", &layer, &image]);
}

#[tokio::test]
async fn pip_npm_and_git_trust_a_mirror_behind_the_operators_ca() {
    let certificates = Certificates::generate();
    let registry = Registry::serve().await;
    let mirror = registry.http.behind_tls(&certificates).await;

    let settings = SandboxSettings {
        ca_bundle: Some(certificates.ca.clone()),
        ..Default::default()
    };
    let engine = Arc::new(Docker::connect(&settings).await.unwrap());
    let trial = Trial::start_on(engine.clone(), proxy(&[&mirror.host], None)).await;
    registry.assert_serves(&trial, &mirror.url("")).await;
    let trusted: u32 = trial
        .text("grep -c BEGIN $SSL_CERT_FILE")
        .await
        .parse()
        .unwrap();
    assert!(
        trusted > 1,
        "the image's own authorities are no longer trusted"
    );
    trial.end().await;
    docker(&["rmi", &engine.find_image().await.unwrap().unwrap()]);
}

fn leftovers(installation: &str) -> usize {
    let filter = format!("--filter=label=triyoke.installation={installation}");
    docker(&["ps", "-aq", &filter]).len() + docker(&["volume", "ls", "-q", &filter]).len()
}

/// The registry lives as long as the server that is returned.
async fn image_in_an_empty_registry() -> (String, HttpServer) {
    let registry = HttpServer::start(Router::new()).await;
    (format!("{}/own:{}", registry.host, unique()), registry)
}

/// An image with nothing but bash, git and their libraries.
async fn import_bare_image(image: &str) {
    let trial = Trial::start(&Default::default()).await;
    trial.text("tar -chf root.tar /bin/{bash,git} $(ldd /bin/{bash,git} | grep -o '/lib[^ ]*' | sort -u)").await;
    let root = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &root,
        trial
            .sandbox
            .read_bytes("root.tar", 64 << 20)
            .await
            .unwrap(),
    )
    .unwrap();
    trial.end().await;
    docker(&["import", root.path().to_str().unwrap(), image]);
}
