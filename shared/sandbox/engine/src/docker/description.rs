//! What a Docker engine says about itself.

use std::fmt;

use crate::{EngineError, error::describe};

/// What an engine is, and what it can enforce.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct EngineDescription {
    pub version: String,
    /// The API version that was negotiated.
    pub api_version: String,
    /// In Docker's words: `amd64` or `arm64`.
    pub architecture: String,
    pub storage_driver: String,
    pub cpus: i64,
    pub runtimes: Vec<String>,
    /// The limits that this engine would ignore, among `memory`, `swap`, `cpus` and `pids`.
    pub unenforced: Vec<&'static str>,
}

impl EngineDescription {
    pub(super) async fn of(client: &bollard::Docker) -> Result<Self, EngineError> {
        let answers = tokio::try_join!(client.version(), client.info());
        let (version, info) = answers.map_err(|error| EngineError::NoDocker(describe(&error)))?;
        if let Some(system) = version.os.filter(|system| system != "linux") {
            return Err(EngineError::NotLinux(system));
        }
        let limits = [
            ("memory", info.memory_limit),
            ("swap", info.swap_limit),
            ("cpus", info.cpu_cfs_quota),
            ("pids", info.pids_limit),
        ];
        let mut runtimes: Vec<_> = info.runtimes.unwrap_or_default().into_keys().collect();
        runtimes.sort();
        Ok(Self {
            version: version.version.unwrap_or_default(),
            api_version: client.client_version().to_string(),
            architecture: version.arch.unwrap_or_default(),
            storage_driver: info.driver.unwrap_or_default(),
            cpus: info.ncpu.unwrap_or(1),
            runtimes,
            unenforced: limits
                .iter()
                .filter(|(_, enforced)| *enforced == Some(false))
                .map(|limit| limit.0)
                .collect(),
        })
    }

    pub(super) fn enforces(&self, limit: &str) -> bool {
        !self.unenforced.contains(&limit)
    }
}

impl fmt::Display for EngineDescription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            version,
            api_version,
            architecture,
            storage_driver,
            cpus,
            ..
        } = self;
        write!(
            f,
            "Docker {version} (API {api_version}), linux/{architecture}, {cpus} CPUs, {storage_driver}"
        )
    }
}
