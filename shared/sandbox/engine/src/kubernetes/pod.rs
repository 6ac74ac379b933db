//! The pod that a sandbox is, as data. It meets the `restricted` Pod Security level.

use std::{collections::BTreeMap, net::SocketAddr};

use bytesize::ByteSize;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};
use triyoke_connection::{DaemonOptions, Owner, SECRET_VARIABLE};

use crate::{
    SandboxSettings,
    layout::{
        self, CA_BUNDLE, DAEMON, HOME, INSTALLATION, RUN, SYSTEM_BUNDLES, USER_ID, WORKSPACE,
    },
};

/// The daemon's port, which the chart's NetworkPolicy names too.
pub(super) const PORT: u16 = 7077;

const LOWEST_EVICTION: ByteSize = ByteSize::gib(1);
const MAX_LABEL: usize = 63;
/// Where init containers see the volume that they fill.
const ADDED: &str = "/mnt/added";
/// Kubernetes names its API server in every pod.
const PRELUDE: &str = r#"unset "${!KUBERNETES_@}"; PATH=$HOME/.local/bin:$PATH exec "$@""#;

/// What differs from one sandbox to the next.
pub(super) struct Launch<'a> {
    pub name: &'a str,
    pub owner: &'a Owner,
    /// Good for one connection, after which the daemon stops listening.
    pub secret: &'a str,
    pub cut_off_from: Option<SocketAddr>,
}

/// Files that an init container puts in place. Each costs a second or so, and the default image
/// needs none.
struct Addition {
    container: Value,
    paths: Vec<&'static str>,
}

pub(super) fn pod(launch: &Launch, settings: &SandboxSettings) -> Pod {
    let cluster = &settings.kubernetes;
    let additions: Vec<_> = daemon_addition(settings)
        .into_iter()
        .chain(ca_addition(settings))
        .collect();
    let pull_secrets: Vec<_> = cluster
        .image_pull_secrets
        .iter()
        .map(|name| json!({"name": name}))
        .collect();
    let spec = json!({
        "initContainers": additions.iter().map(|addition| &addition.container).collect::<Vec<_>>(),
        "containers": [sandbox_container(launch, settings, &additions)],
        "volumes": volumes(settings, !additions.is_empty()),
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        // Lookups fail at once, as they do with no network, and the name is the same after a
        // takeover.
        "dnsPolicy": "None",
        "dnsConfig": {"nameservers": ["127.0.0.1"]},
        "hostname": "localhost",
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": USER_ID,
            "runAsGroup": USER_ID,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "runtimeClassName": settings.runtime,
        "priorityClassName": cluster.priority_class,
        "nodeSelector": cluster.node_selector,
        "tolerations": cluster.tolerations,
        "affinity": cluster.affinity,
        "imagePullSecrets": pull_secrets,
    });
    serde_json::from_value(json!({"metadata": metadata(launch, settings), "spec": spec}))
        .expect("every field has the type that a pod's schema gives it")
}

/// Selects at least the pods of `installation`.
pub(super) fn selector(installation: &str) -> String {
    format!("{INSTALLATION}={}", label_value(installation))
}

/// Labels are for selecting. The owner goes in annotations, which can hold any text.
fn metadata(launch: &Launch, settings: &SandboxSettings) -> Value {
    let cluster = &settings.kubernetes;
    let mut labels = cluster.labels.clone();
    labels.insert(
        INSTALLATION.to_owned(),
        label_value(&launch.owner.installation),
    );
    labels.insert(RUN.to_owned(), label_value(&launch.owner.run));
    let mut annotations = cluster.annotations.clone();
    annotations.extend(layout::owner_marks(launch.owner));
    let owners = cluster.worker_pod.iter();
    let owners = owners
        .map(|pod| json!({"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid}));
    json!({
        "name": launch.name,
        "labels": labels,
        "annotations": annotations,
        "ownerReferences": owners.collect::<Vec<_>>(),
    })
}

fn sandbox_container(launch: &Launch, settings: &SandboxSettings, additions: &[Addition]) -> Value {
    let any_address = match settings.kubernetes.worker_address {
        Some(address) if address.is_ipv6() => SocketAddr::from(([0_u16; 8], PORT)),
        _ => SocketAddr::from(([0_u8; 4], PORT)),
    };
    let options = DaemonOptions {
        listen: Some(any_address),
        cut_off_from: launch.cut_off_from,
        ..layout::daemon_options(settings)
    };
    let mut variables = BTreeMap::from([("HOME", HOME)]);
    variables.extend(layout::environment(settings));
    variables.insert(SECRET_VARIABLE, launch.secret);
    // Kubernetes expands `$(NAME)` in values, and reads `$$` as `$`.
    let variables = variables
        .iter()
        .map(|(name, value)| json!({"name": name, "value": value.replace('$', "$$")}));
    let added = additions
        .iter()
        .flat_map(|addition| &addition.paths)
        .map(|path| {
            let is_writable = layout::WRITABLE.contains(path);
            json!({
                "name": "added",
                "mountPath": path,
                "subPath": last_part(path),
                "readOnly": !is_writable,
            })
        });

    let mut container = container("sandbox", settings.image.as_deref(), settings);
    container["command"] = json!(["bash", "-c", PRELUDE, "bash", DAEMON]);
    container["args"] = json!(options.to_args());
    container["env"] = variables.collect();
    container["workingDir"] = json!(WORKSPACE);
    container["ports"] = json!([{"name": "daemon", "containerPort": PORT}]);
    container["volumeMounts"] = added
        .chain([json!({"name": "shm", "mountPath": "/dev/shm"})])
        .collect();
    container
}

/// Makes the folders too, since git and pip distrust one that is not the user's own, as a volume's
/// root is not.
fn daemon_addition(settings: &SandboxSettings) -> Option<Addition> {
    let image = settings.kubernetes.daemon_image.as_deref()?;
    let folders = layout::WRITABLE.map(last_part).join(" ");
    let container = init_container(
        "daemon",
        Some(image),
        &format!("cp {DAEMON} . && mkdir -p {folders}"),
        settings,
    );
    Some(Addition {
        container,
        paths: [DAEMON].into_iter().chain(layout::WRITABLE).collect(),
    })
}

fn ca_addition(settings: &SandboxSettings) -> Option<Addition> {
    settings.kubernetes.ca_config_map.as_ref()?;
    let join = format!(
        "{{ cat /mnt/ca/ca.crt; echo; cat {SYSTEM_BUNDLES} 2>/dev/null; }} >{}",
        last_part(CA_BUNDLE)
    );
    let mut container = init_container(
        "ca",
        settings.image.as_deref(),
        &format!("{join}; true"),
        settings,
    );
    container["volumeMounts"]
        .as_array_mut()?
        .push(json!({"name": "ca", "mountPath": "/mnt/ca"}));
    Some(Addition {
        container,
        paths: vec![CA_BUNDLE],
    })
}

fn init_container(
    name: &str,
    image: Option<&str>,
    script: &str,
    settings: &SandboxSettings,
) -> Value {
    let mut container = container(name, image, settings);
    container["command"] = json!(["bash", "-c", script]);
    container["workingDir"] = json!(ADDED);
    container["volumeMounts"] = json!([{"name": "added", "mountPath": ADDED}]);
    container
}

fn container(name: &str, image: Option<&str>, settings: &SandboxSettings) -> Value {
    let cluster = &settings.kubernetes;
    let amounts = |cpus: f64, memory: ByteSize, disk: u64| {
        let cpu = format!("{:.0}m", cpus * 1000.0);
        json!({
            "cpu": cpu,
            "memory": memory.as_u64().to_string(),
            "ephemeral-storage": disk.to_string(),
        })
    };
    // The daemon enforces the disk limit and keeps the workspace. The kubelet's eviction is the
    // last resort.
    let eviction = settings
        .disk
        .as_u64()
        .saturating_mul(2)
        .max(LOWEST_EVICTION.as_u64());
    json!({
        "name": name,
        "image": image,
        "imagePullPolicy": cluster.image_pull_policy,
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        "resources": {
            "requests": amounts(
                cluster.cpu_request.min(settings.cpus),
                cluster.memory_request.min(settings.memory),
                cluster.disk_request.min(settings.disk).as_u64(),
            ),
            "limits": amounts(settings.cpus, settings.memory, eviction),
        },
        // This file is the node's and anyone may write to it, so it goes in a folder that the user
        // cannot enter.
        "terminationMessagePath": "/root/termination-log",
        "terminationMessagePolicy": "FallbackToLogsOnError",
    })
}

fn volumes(settings: &SandboxSettings, has_additions: bool) -> Value {
    let shm_size = (settings.memory.as_u64() / 2).to_string();
    let shm = json!({"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": shm_size}});
    let added = has_additions.then(|| json!({"name": "added", "emptyDir": {}}));
    let ca = settings.kubernetes.ca_config_map.as_ref().map(|name| {
        json!({
            "name": "ca",
            "configMap": {"name": name, "items": [{"key": "ca.crt", "path": "ca.crt"}]},
        })
    });
    [shm].into_iter().chain(added).chain(ca).collect()
}

fn label_value(text: &str) -> String {
    let allowed = text
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || "-_.".contains(*c));
    allowed
        .take(MAX_LABEL)
        .collect::<String>()
        .trim_matches(['-', '_', '.'])
        .to_owned()
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owner() -> Owner {
        Owner {
            installation: "-a b/ü-".into(),
            run: "r".repeat(99),
            step: "build:1".into(),
            token: "7".into(),
        }
    }

    fn pod_for(settings: &str) -> Pod {
        let launch = Launch {
            name: "name",
            owner: &owner(),
            secret: "secret",
            cut_off_from: None,
        };
        pod(
            &launch,
            &toml::from_str(&format!("image = 'own'\n{settings}")).unwrap(),
        )
    }

    #[test]
    fn an_owner_that_labels_cannot_hold_is_read_back_whole() {
        let metadata = pod_for("").metadata;
        assert_eq!(
            metadata.labels.unwrap().into_values().collect::<Vec<_>>(),
            ["ab".to_owned(), "r".repeat(63)]
        );
        assert_eq!(
            layout::owner_of(metadata.annotations.unwrap()),
            Some(owner())
        );
    }

    #[test]
    fn requests_never_exceed_limits() {
        let spec = pod_for("cpus = 0.25\nmemory = '128 MiB'\ndisk = '32 MiB'")
            .spec
            .unwrap();
        assert_eq!(
            json!(spec.containers[0].resources),
            json!({
                "limits": {"cpu": "250m", "ephemeral-storage": "1073741824", "memory": "134217728"},
                "requests": {"cpu": "250m", "ephemeral-storage": "33554432", "memory": "134217728"},
            })
        );
    }

    #[test]
    fn init_containers_are_only_for_a_missing_daemon_or_a_ca_bundle() {
        let names = |settings| -> Vec<String> {
            pod_for(settings)
                .spec
                .unwrap()
                .init_containers
                .unwrap()
                .into_iter()
                .map(|init| init.name)
                .collect()
        };
        assert_eq!(names(""), [""; 0]);
        assert_eq!(
            names("kubernetes = { daemon_image = 'triyoke', ca_config_map = 'ca' }"),
            ["daemon", "ca"]
        );
    }
}
