//! The container that a sandbox is, as data.

use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, Mount, MountType,
    MountVolumeOptions, ResourcesUlimits,
};
use triyoke_connection::Owner;

use super::description::EngineDescription;
use crate::{
    SandboxSettings,
    layout::{self, DAEMON, USER_ID, WORKSPACE, WRITABLE},
};

pub(super) fn container(
    image: &str,
    owner: &Owner,
    settings: &SandboxSettings,
    engine: &EngineDescription,
) -> ContainerCreateBody {
    let variables = layout::environment(settings).into_iter();
    ContainerCreateBody {
        image: Some(image.to_owned()),
        entrypoint: Some(vec![DAEMON.to_owned()]),
        cmd: Some(layout::daemon_options(settings).to_args()),
        env: Some(
            variables
                .map(|(name, value)| format!("{name}={value}"))
                .collect(),
        ),
        user: Some(format!("{USER_ID}:{USER_ID}")),
        working_dir: Some(WORKSPACE.to_owned()),
        // A name that resolves without a network, and that is the same after a takeover.
        hostname: Some("localhost".to_owned()),
        labels: Some(layout::owner_marks(owner).into()),
        healthcheck: Some(HealthConfig {
            test: Some(vec!["NONE".to_owned()]),
            ..Default::default()
        }),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        open_stdin: Some(true),
        // When the worker dies, the daemon's input ends, it exits, and the engine removes the rest.
        stdin_once: Some(true),
        host_config: Some(HostConfig {
            auto_remove: Some(true),
            ..confinement(owner, settings, engine)
        }),
        ..Default::default()
    }
}

fn confinement(
    owner: &Owner,
    settings: &SandboxSettings,
    engine: &EngineDescription,
) -> HostConfig {
    let memory = i64::try_from(settings.memory.as_u64()).unwrap_or(i64::MAX);
    let nano_cpus = (settings.cpus.min(engine.cpus as f64) * 1e9) as i64;
    HostConfig {
        network_mode: Some("none".to_owned()),
        cap_drop: Some(vec!["ALL".to_owned()]),
        security_opt: Some(vec!["no-new-privileges".to_owned()]),
        ipc_mode: Some("private".to_owned()),
        init: Some(true),
        runtime: settings.runtime.clone(),
        // The daemon's output is the protocol, which a log driver would copy to the host's disk.
        log_config: Some(HostConfigLogConfig {
            typ: Some("none".to_owned()),
            config: None,
        }),
        mounts: Some(WRITABLE.iter().map(|path| volume(path, owner)).collect()),
        memory: engine.enforces("memory").then_some(memory),
        memory_swap: (engine.enforces("memory") && engine.enforces("swap")).then_some(memory),
        nano_cpus: engine.enforces("cpus").then_some(nano_cpus),
        pids_limit: engine.enforces("pids").then_some(settings.pids.into()),
        // Chromium and PostgreSQL outgrow the default. What is used counts as memory.
        shm_size: Some(memory / 2),
        ulimits: Some(vec![ResourcesUlimits {
            name: Some("core".to_owned()),
            soft: Some(0),
            hard: Some(0),
        }]),
        ..Default::default()
    }
}

/// An anonymous volume goes with its container, and spares writes the storage driver's cost.
fn volume(path: &str, owner: &Owner) -> Mount {
    Mount {
        target: Some(path.to_owned()),
        typ: Some(MountType::VOLUME),
        volume_options: Some(MountVolumeOptions {
            labels: Some(layout::owner_marks(owner).into()),
            ..Default::default()
        }),
        ..Default::default()
    }
}
