//! Sandboxes as pods.
//!
//! A pod has a network, which a NetworkPolicy must close. No cluster says whether it enforces one,
//! so each sandbox's daemon tries a port of its worker's, and serves nobody until that fails.

mod beacon;
mod pod;
mod progress;
mod request;

use std::{io, net::IpAddr, time::Duration};

use async_trait::async_trait;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Client, Config,
    api::{Api, DeleteParams, ListParams, PostParams},
};
use tokio::{
    net::TcpStream,
    time::{Instant, sleep, timeout},
};
use triyoke_connection::{Backend, Owner, SandboxError, Started, present_secret};

use self::{
    beacon::Beacon,
    pod::Launch,
    progress::{Progress, not_started, progress},
    request::request,
};
use crate::{EngineError, SandboxSettings, layout};

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Below TCP's first retransmission, so that a policy which has just let the worker in is noticed
/// sooner.
const DIAL_DEADLINE: Duration = Duration::from_millis(500);
/// Longer than the daemon waits for a network policy.
const ADMISSION_DEADLINE: Duration = Duration::from_secs(60);

pub struct Kubernetes {
    pods: Api<Pod>,
    settings: SandboxSettings,
    beacon: Option<Beacon>,
}

impl Kubernetes {
    /// Finds the cluster as `kubectl` does, or else by this pod's service account. It sends no
    /// request.
    pub async fn connect(settings: &SandboxSettings) -> Result<Self, EngineError> {
        let config = Config::infer()
            .await
            .map_err(|error| EngineError::NoCluster(error.to_string()))?;
        Self::connect_with(config, settings).await
    }

    pub async fn connect_with(
        mut config: Config,
        settings: &SandboxSettings,
    ) -> Result<Self, EngineError> {
        let cluster = &settings.kubernetes;
        settings.check()?;
        settings.read_ca_bundle()?;
        config.default_namespace = cluster
            .namespace
            .clone()
            .unwrap_or(config.default_namespace);
        let client =
            Client::try_from(config).map_err(|error| EngineError::NoCluster(error.to_string()))?;
        let beacon = match cluster
            .worker_address
            .filter(|_| !cluster.allow_open_network)
        {
            Some(address) => Some(Beacon::open(address).await?),
            None => {
                tracing::warn!(
                    "sandbox.kubernetes.allow_open_network is set, so sandboxes may reach the cluster"
                );
                None
            }
        };
        Ok(Self {
            pods: Api::default_namespaced(client),
            settings: settings.clone(),
            beacon,
        })
    }

    async fn create(
        &self,
        name: &str,
        owner: &Owner,
        secret: &str,
        dry_run: bool,
    ) -> Result<(), EngineError> {
        let cut_off_from = self.beacon.as_ref().map(|beacon| beacon.address);
        let pod = pod::pod(
            &Launch {
                name,
                owner,
                secret,
                cut_off_from,
            },
            &self.settings,
        );
        request(
            "create a sandbox",
            self.pods.create(
                &PostParams {
                    dry_run,
                    field_manager: None,
                },
                &pod,
            ),
        )
        .await?;
        Ok(())
    }

    /// Asks often at first, when most pods start, and seldom once this one is waiting for a node or
    /// an image.
    async fn reach(&self, name: &str, secret: &str) -> Result<TcpStream, EngineError> {
        let begun = Instant::now();
        let patience = self.settings.kubernetes.start_timeout;
        loop {
            let waiting_for = match self.progress_of(name).await? {
                Progress::Waiting(cause) => cause,
                Progress::Running(address) => match dial(address, secret).await {
                    Ok((stream, source)) => {
                        self.beacon
                            .iter()
                            .try_for_each(|beacon| beacon.check_route(source))?;
                        return Ok(stream);
                    }
                    Err(error) => format!(
                        "this worker cannot reach port {} of {address}: {error}",
                        pod::PORT
                    ),
                },
            };
            if begun.elapsed() >= patience {
                return Err(not_started(format!("after {patience:?}, {waiting_for}")));
            }
            sleep((begun.elapsed() / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    }

    /// How far a pod has got. A pod goes on starting while the API server is away, so that is only
    /// a reason to wait.
    async fn progress_of(&self, name: &str) -> Result<Progress, EngineError> {
        match request("read a sandbox's pod", self.pods.get_opt(name)).await {
            Ok(Some(pod)) => progress(pod.status.unwrap_or_default()),
            Ok(None) => Err(not_started("its pod was deleted")),
            Err(EngineError::ClusterBusy { cause, .. }) => Ok(Progress::Waiting(cause)),
            Err(error) => Err(error),
        }
    }
}

#[async_trait]
impl Backend for Kubernetes {
    /// Has a pod admitted without making one, which tries the Role, the security level and the
    /// RuntimeClass. A worker may start during an outage, or with the quota full.
    async fn prepare(&self) -> Result<(), SandboxError> {
        let nobody = Owner {
            installation: String::new(),
            run: String::new(),
            step: String::new(),
            token: String::new(),
        };
        match self.create(&new_name(), &nobody, "", true).await {
            Err(error @ EngineError::ClusterBusy { .. }) => tracing::warn!("{error}"),
            admitted => admitted?,
        }
        Ok(())
    }

    async fn start(&self, owner: &Owner) -> Result<Started, SandboxError> {
        let id = new_name();
        let secret = format!("{:032x}", rand::random::<u128>());
        let started = async {
            self.create(&id, owner, &secret, false).await?;
            self.reach(&id, &secret).await
        };
        match started.await {
            Ok(stream) => Ok(Started {
                id,
                stream: Box::new(stream),
            }),
            Err(error) => {
                // Even a creation that failed may have lost only its answer.
                if let Err(error) = self.remove(&id).await {
                    tracing::warn!(sandbox = id, %error, "a sandbox that did not start is left to the sweep");
                }
                Err(error.into())
            }
        }
    }

    async fn likeness(&self, id: &str) -> Result<Option<String>, SandboxError> {
        let pod = request("read a sandbox's pod", self.pods.get_opt(id)).await?;
        let container = pod.and_then(|pod| pod.status?.container_statuses?.pop());
        let image = container.map(|it| it.image_id).filter(|id| !id.is_empty());
        Ok(image.map(|image| layout::likeness(&image, &self.settings)))
    }

    /// Deletes a pod. Never by force, which takes a pod from under its kubelet. Its grace period is
    /// one second.
    async fn remove(&self, id: &str) -> Result<(), SandboxError> {
        request(
            "remove a sandbox",
            self.pods.delete_opt(id, &DeleteParams::background()),
        )
        .await?;
        Ok(())
    }

    async fn list(&self, installation: &str) -> Result<Vec<(String, Owner)>, SandboxError> {
        let selection = ListParams::default().labels(&pod::selector(installation));
        let pods = request("list sandboxes", self.pods.list_metadata(&selection))
            .await?
            .into_iter();
        let staying = pods.filter(|pod| pod.metadata.deletion_timestamp.is_none());
        let owned = staying.filter_map(|pod| {
            Some((
                pod.metadata.name?,
                layout::owner_of(pod.metadata.annotations?)?,
            ))
        });
        Ok(owned
            .filter(|(_, owner)| owner.installation == installation)
            .collect())
    }
}

/// Returns the connection and the worker's own address on it.
async fn dial(address: IpAddr, secret: &str) -> io::Result<(TcpStream, IpAddr)> {
    let mut stream = timeout(DIAL_DEADLINE, TcpStream::connect((address, pod::PORT))).await??;
    stream.set_nodelay(true)?;
    timeout(ADMISSION_DEADLINE, present_secret(&mut stream, secret)).await??;
    let source = stream.local_addr()?.ip();
    Ok((stream, source))
}

fn new_name() -> String {
    format!("triyoke-sandbox-{:016x}", rand::random::<u64>())
}
