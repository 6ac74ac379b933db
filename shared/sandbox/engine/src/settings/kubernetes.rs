//! The settings that apply only on Kubernetes.

use std::{collections::BTreeMap, net::IpAddr, time::Duration};

use bytesize::ByteSize;
use k8s_openapi::api::core::v1::{Affinity, Toleration};
use serde::{Deserialize, Serialize};

use crate::{EngineError, error::refuse};

/// The operator's `[sandbox.kubernetes]` settings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KubernetesSettings {
    /// Where sandbox pods go. The worker's own namespace by default.
    pub namespace: Option<String>,
    /// The worker's pod address. Each sandbox must fail to connect to it before anything is run
    /// there.
    pub worker_address: Option<IpAddr>,
    /// Leaves that test out. Without an enforced policy, sandboxes can then reach all that any pod
    /// can.
    pub allow_open_network: bool,
    /// The worker's pod, if it is in the same namespace. Kubernetes deletes its sandboxes with it.
    pub worker_pod: Option<WorkerPod>,
    /// Triyoke's own image, from which the daemon is copied, for a `sandbox.image` that lacks it.
    pub daemon_image: Option<String>,
    /// A ConfigMap beside the pods that holds `sandbox.ca_bundle` under the key `ca.crt`.
    pub ca_config_map: Option<String>,
    /// What the scheduler sets aside for a sandbox, cut down to `sandbox.cpus`.
    pub cpu_request: f64,
    /// The same, cut down to `sandbox.memory`.
    pub memory_request: ByteSize,
    /// The same, cut down to `sandbox.disk`. Some clusters evict a pod that uses more than it asked
    /// for.
    pub disk_request: ByteSize,
    /// How long a pod may wait for a node and its image before the step is put back.
    #[serde(with = "humantime_serde")]
    pub start_timeout: Duration,
    /// For the NetworkPolicy to select the pods by.
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub image_pull_policy: Option<String>,
    /// Names of Secrets.
    pub image_pull_secrets: Vec<String>,
    pub priority_class: Option<String>,
    pub node_selector: BTreeMap<String, String>,
    pub tolerations: Vec<Toleration>,
    pub affinity: Option<Affinity>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WorkerPod {
    pub name: String,
    pub uid: String,
}

impl Default for KubernetesSettings {
    fn default() -> Self {
        Self {
            namespace: None,
            worker_address: None,
            allow_open_network: false,
            worker_pod: None,
            daemon_image: None,
            ca_config_map: None,
            cpu_request: 0.5,
            memory_request: ByteSize::gib(1),
            disk_request: ByteSize::gib(1),
            start_timeout: Duration::from_mins(10),
            labels: BTreeMap::new(),
            annotations: BTreeMap::new(),
            image_pull_policy: None,
            image_pull_secrets: Vec::new(),
            priority_class: None,
            node_selector: BTreeMap::new(),
            tolerations: Vec::new(),
            affinity: None,
        }
    }
}

impl KubernetesSettings {
    pub(crate) fn check(&self, has_ca_bundle: bool) -> Result<(), EngineError> {
        // A sandbox could never reach a loopback address of the worker's, so the test would always
        // pass.
        let is_testable = self
            .worker_address
            .is_some_and(|ip| !ip.is_loopback() && !ip.is_unspecified());
        if !is_testable && !self.allow_open_network {
            refuse(
                "kubernetes.worker_address",
                "must be this worker's pod address, as in the field status.podIP",
            )
        } else if has_ca_bundle != self.ca_config_map.is_some() {
            refuse(
                "kubernetes.ca_config_map",
                "and sandbox.ca_bundle must be set together, to the same certificates",
            )
        } else if !(0.0..).contains(&self.cpu_request) {
            refuse("kubernetes.cpu_request", "must be 0 or more")
        } else if self.start_timeout.is_zero() {
            refuse("kubernetes.start_timeout", "must be above 0")
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::SandboxSettings;

    fn check(text: &str) -> Result<(), String> {
        let settings: SandboxSettings =
            toml::from_str(&format!("backend = 'kubernetes'\n{text}")).unwrap();
        settings.check().map_err(|error| error.to_string())
    }

    #[test]
    fn an_image_must_be_named() {
        assert!(
            check("kubernetes.worker_address = '10.0.0.5'")
                .unwrap_err()
                .starts_with("sandbox.image must be set")
        );
    }

    #[test]
    fn the_network_test_needs_an_address_that_a_pod_could_reach() {
        for address in [
            "",
            "kubernetes.worker_address = '127.0.0.1'",
            "kubernetes.worker_address = '::'",
        ] {
            assert!(
                check(&format!("image = 'a'\n{address}"))
                    .unwrap_err()
                    .contains("worker_address")
            );
        }
        assert_eq!(
            check("image = 'a'\nkubernetes.worker_address = 'fd00::5'"),
            Ok(())
        );
        assert_eq!(
            check("image = 'a'\nkubernetes.allow_open_network = true"),
            Ok(())
        );
    }

    #[test]
    fn a_ca_bundle_is_not_silently_left_out_of_the_pods() {
        let problem =
            check("image = 'a'\nca_bundle = 'ca.pem'\nkubernetes.allow_open_network = true")
                .unwrap_err();
        assert!(problem.contains("ca_config_map"), "{problem}");
    }
}
