//! From a submission to the arrival of the first model request.

use std::time::Instant;

use bollard::{
    Docker,
    models::{ContainerCreateBody, HostConfig},
    query_parameters::{AttachContainerOptions, RemoveContainerOptions},
};
use futures::TryStreamExt;
use triyoke_domain::{Job, Role};
use triyoke_engine::SandboxSettings;

use crate::{
    driven_model::DrivenModel,
    rig::{self, Rig},
    table::{Goal, Targets, median, millis},
    usage,
};

const REPEATS: usize = 11;
const ALLOWANCE_MS: f64 = 100.0;

pub async fn measure(rig: &Rig, targets: &mut Targets) {
    let (mut driven, script) = DrivenModel::new();
    let fleet = rig
        .fleet(&[Role::Planner, Role::Generator], "", script)
        .await;
    let engine = triyoke_engine::Docker::connect(&SandboxSettings::default())
        .await
        .unwrap();
    let docker = usage::docker().await;
    let image = engine.find_image().await.unwrap().unwrap();
    let mut first_request = async |job: Job| {
        let began = Instant::now();
        let id = fleet.submit(job).await;
        let arrived = driven.next().await.arrived;
        fleet.runs.cancel(&id).await.unwrap();
        fleet.until_no_sandbox_is_left().await;
        millis(arrived - began)
    };
    let mut times = Vec::new();
    for _ in 0..REPEATS {
        let planner = first_request(Job::new("A timer")).await;
        let generator = first_request(rig::solo()).await;
        times.push([planner, generator, bare_container(&docker, &image).await]);
    }
    let [planner, generator, bare] =
        [0, 1, 2].map(|index| median(times.iter().map(|times| times[index])));
    targets.limit("Submit to a planner's first request", "ms", planner, 50.0);
    let allowed = ("a bare container's start, plus 100 ms", bare + ALLOWANCE_MS);
    targets.compare(
        "Submit to a generator's first request",
        "ms",
        generator,
        allowed,
        Goal::AtMost(1.0),
    );
}

/// Until the first output of a container of the same image, with no network, limits or volumes.
async fn bare_container(docker: &Docker, image: &str) -> f64 {
    let body = ContainerCreateBody {
        image: Some(image.to_owned()),
        entrypoint: Some(vec!["echo".to_owned()]),
        host_config: Some(HostConfig {
            network_mode: Some("none".to_owned()),
            ..Default::default()
        }),
        ..Default::default()
    };
    let began = Instant::now();
    let id = docker.create_container(None, body).await.unwrap().id;
    let output = AttachContainerOptions {
        stream: true,
        stdout: true,
        ..Default::default()
    };
    let mut attached = docker.attach_container(&id, Some(output)).await.unwrap();
    docker.start_container(&id, None).await.unwrap();
    attached
        .output
        .try_next()
        .await
        .unwrap()
        .expect("the container printed nothing");
    let elapsed = began.elapsed();
    let for_good = RemoveContainerOptions {
        force: true,
        v: true,
        ..Default::default()
    };
    docker.remove_container(&id, Some(for_good)).await.unwrap();
    millis(elapsed)
}
