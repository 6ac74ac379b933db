//! The operator's settings for sandboxes, and their checks.

mod kubernetes;
mod profile;

use std::{collections::BTreeMap, fs::File, io::Read, path::PathBuf};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

pub use self::{
    kubernetes::{KubernetesSettings, WorkerPod},
    profile::Profile,
};
use crate::{EngineError, error::refuse};

const MAX_CA_BUNDLE: ByteSize = ByteSize::mib(8);
const MIN_MEMORY: ByteSize = ByteSize::mib(64);
const MIN_DISK: ByteSize = ByteSize::mib(16);
const MIN_PIDS: u32 = 32;

/// The operator's `[sandbox]` settings. Limits are for each sandbox.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    pub backend: BackendKind,
    /// Any Linux image with bash and git, in place of the default one. The daemon is added to it.
    pub image: Option<String>,
    /// Debian packages to add to the default image.
    pub packages: Vec<String>,
    /// Where to pull `debian`, `node` and `rust` in place of the engine's default registry, such as
    /// `"mirror.example/library"`.
    pub registry: Option<String>,
    /// Such as `"4 GiB"`. There is no swap.
    pub memory: ByteSize,
    /// Cut down to what the engine has.
    pub cpus: f64,
    /// Processes and threads together.
    pub pids: u32,
    /// For the workspace, the home folder and `/tmp` together.
    pub disk: ByteSize,
    /// A container runtime that the engine knows, such as `runsc`. On Kubernetes, a RuntimeClass.
    pub runtime: Option<String>,
    /// A PEM file of certificate authorities for sandboxes to trust besides the image's own.
    pub ca_bundle: Option<PathBuf>,
    /// Variables for every sandbox, such as `PIP_INDEX_URL`. Agents can read them: no secrets.
    pub env: BTreeMap<String, String>,
    pub kubernetes: KubernetesSettings,
    pub profiles: BTreeMap<String, Profile>,
}

/// What starts sandboxes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BackendKind {
    Docker,
    Kubernetes,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            backend: BackendKind::Docker,
            image: None,
            packages: Vec::new(),
            registry: None,
            memory: ByteSize::gib(4),
            cpus: 4.0,
            pids: 2048,
            disk: ByteSize::gib(10),
            runtime: None,
            ca_bundle: None,
            env: BTreeMap::new(),
            kubernetes: KubernetesSettings::default(),
            profiles: BTreeMap::new(),
        }
    }
}

impl SandboxSettings {
    /// Finds the mistakes that need no engine to be seen.
    pub fn check(&self) -> Result<(), EngineError> {
        at_least("memory", self.memory, MIN_MEMORY)?;
        at_least("disk", self.disk, MIN_DISK)?;
        at_least("pids", self.pids, MIN_PIDS)?;
        at_least("cpus", self.cpus, 0.1)?;
        self.check_image()?;
        if self.backend == BackendKind::Kubernetes {
            if self.image.is_none() {
                return refuse(
                    "image",
                    "must be set on Kubernetes; push the image that `triyoke image build` makes, and name it",
                );
            }
            self.kubernetes.check(self.ca_bundle.is_some())?;
        }
        self.env
            .iter()
            .try_for_each(|(name, value)| check_variable(name, value))?;
        self.check_profiles()
    }

    pub(crate) fn read_ca_bundle(&self) -> Result<Option<Vec<u8>>, EngineError> {
        let Some(path) = &self.ca_bundle else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| {
                file.take(MAX_CA_BUNDLE.as_u64() + 1)
                    .read_to_end(&mut bytes)
            })
            .map_err(|error| error.to_string())
            .and_then(|_| certificates(&bytes).map(Some))
            .map_err(|problem| EngineError::CaBundle {
                path: path.clone(),
                problem,
            })
    }

    /// Checks the settings that go into build instructions, where none may be more than a name.
    fn check_image(&self) -> Result<(), EngineError> {
        if let Some(package) = self.packages.iter().find(|name| !is_name(name, "+-.")) {
            return refuse(
                "packages",
                format!("holds {package:?}, which is not a package name"),
            );
        }
        if self
            .registry
            .as_ref()
            .is_some_and(|registry| !is_name(registry, "-._/:") || registry.contains("//"))
        {
            return refuse(
                "registry",
                "must be written as host[:port][/path], with no scheme or login",
            );
        }
        match &self.image {
            Some(image) if !is_name(image, "-._/:@") => {
                refuse("image", format!("is {image:?}, which is not an image name"))
            }
            Some(_) if !self.packages.is_empty() => refuse(
                "packages",
                "applies to the default image; with sandbox.image, install them in that image",
            ),
            _ => Ok(()),
        }
    }
}

fn certificates(bytes: &[u8]) -> Result<Vec<u8>, String> {
    let text = String::from_utf8_lossy(bytes);
    if bytes.len() as u64 > MAX_CA_BUNDLE.as_u64() {
        Err(format!("it is larger than {MAX_CA_BUNDLE}"))
    } else if text.contains("PRIVATE KEY") {
        Err("it holds a private key, which must not enter a sandbox; keep only certificates".into())
    } else if !text.contains("-----BEGIN CERTIFICATE-----") {
        Err("it holds no PEM certificate".into())
    } else {
        Ok(text.trim_start_matches('\u{feff}').into())
    }
}

fn check_variable(name: &str, value: &str) -> Result<(), EngineError> {
    let has_login = |word: &str| {
        url::Url::parse(word)
            .is_ok_and(|url| !url.username().is_empty() || url.password().is_some())
    };
    if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
        refuse(
            "env",
            format!("holds {name:?}, which is not a valid variable"),
        )
    } else if value.split([' ', ',']).any(has_login) {
        refuse(
            "env",
            format!("gives {name} a URL with a login, which must not enter a sandbox"),
        )
    } else {
        Ok(())
    }
}

fn is_name(text: &str, punctuation: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn at_least<T>(name: &'static str, value: T, least: T) -> Result<(), EngineError>
where
    T: PartialOrd + std::fmt::Display,
{
    if value >= least {
        return Ok(());
    }
    refuse(name, format!("is {value}; set it to {least} or more"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(text: &str) -> String {
        let settings: SandboxSettings = toml::from_str(text).unwrap();
        settings.check().unwrap_err().to_string()
    }

    #[test]
    fn a_size_without_its_unit_is_refused() {
        assert_eq!(
            problem("memory = 512"),
            "sandbox.memory is 512 B; set it to 64.0 MiB or more"
        );
    }

    #[test]
    fn names_cannot_carry_build_instructions() {
        assert!(problem(r#"packages = ["jq && true"]"#).contains("not a package name"));
        assert!(problem(r#"image = "debian\nRUN true""#).contains("not an image name"));
    }

    #[test]
    fn packages_are_not_silently_dropped_for_an_operators_image() {
        assert!(problem("image = 'own'\npackages = ['jq']").starts_with("sandbox.packages"));
    }

    #[test]
    fn a_mirrors_password_is_refused_and_not_repeated() {
        assert_eq!(
            problem("env.PIP_INDEX_URL = 'https://me:marker@mirror.test/simple'"),
            "sandbox.env gives PIP_INDEX_URL a URL with a login, which must not enter a sandbox"
        );
    }

    #[test]
    fn a_ca_bundle_must_hold_certificates_and_no_key() {
        let certificate = "-----BEGIN CERTIFICATE-----\r\n";
        let marked = format!("\u{feff}{certificate}");
        assert_eq!(certificates(marked.as_bytes()), Ok(certificate.into()));
        let with_key = format!("{certificate}-----BEGIN PRIVATE KEY-----");
        assert!(
            certificates(with_key.as_bytes())
                .unwrap_err()
                .contains("private key")
        );
        assert!(certificates(b"\x30\x82").unwrap_err().contains("no PEM"));
    }
}
