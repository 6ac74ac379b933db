//! Named kinds of sandbox, of which a job may pick one.

use std::collections::BTreeMap;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::{SandboxSettings, is_name};
use crate::EngineError;

/// The operator's `[sandbox.profiles.NAME]` settings. What is not set is as under `[sandbox]`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// Takes the place of `sandbox.image`, and of `sandbox.packages`.
    pub image: Option<String>,
    /// Takes the place of `sandbox.kubernetes.daemon_image`.
    pub daemon_image: Option<String>,
    /// Added to `sandbox.packages`.
    pub packages: Vec<String>,
    /// Added to `sandbox.env`.
    pub env: BTreeMap<String, String>,
    /// Added to `egress.allow_hosts`, for its sandboxes alone.
    pub allow_hosts: Vec<String>,
    pub memory: Option<ByteSize>,
    pub cpus: Option<f64>,
    pub pids: Option<u32>,
    pub disk: Option<ByteSize>,
    /// Who may pick it: the default tenant if nobody is named, and everyone with `*`.
    pub tenants: Vec<String>,
}

impl SandboxSettings {
    /// The settings of a sandbox with `profile`.
    pub fn with_profile(&self, profile: &Profile) -> Self {
        let mut settings = self.clone();
        let profile = profile.clone();
        settings.profiles.clear();
        if profile.image.is_some() {
            settings.image = profile.image;
            settings.packages.clear();
        }
        if profile.daemon_image.is_some() {
            settings.kubernetes.daemon_image = profile.daemon_image;
        }
        settings.packages.extend(profile.packages);
        settings.env.extend(profile.env);
        Self {
            memory: profile.memory.unwrap_or(self.memory),
            cpus: profile.cpus.unwrap_or(self.cpus),
            pids: profile.pids.unwrap_or(self.pids),
            disk: profile.disk.unwrap_or(self.disk),
            ..settings
        }
    }

    pub(super) fn check_profiles(&self) -> Result<(), EngineError> {
        for (name, profile) in &self.profiles {
            if !is_name(name, "-_") {
                let problem = format!("holds {name:?}; a name has only letters, digits, - and _");
                return crate::error::refuse("profiles", problem);
            }
            let checked = self.with_profile(profile).check();
            checked.map_err(|error| EngineError::Profile {
                name: name.clone(),
                cause: Box::new(error),
            })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(text: &str) -> SandboxSettings {
        toml::from_str(text).unwrap()
    }

    #[test]
    fn a_profile_adds_to_the_lists_and_replaces_the_rest() {
        let base = settings(
            "packages = ['jq']\nenv.A = '1'\ncpus = 2\n\
             profiles.video = {packages = ['ffmpeg'], env.B = '2', memory = '8 GiB'}\n\
             profiles.own.image = 'own'",
        );
        assert_eq!(
            base.with_profile(&base.profiles["video"]),
            settings(
                "packages = ['jq', 'ffmpeg']\nenv = {A = '1', B = '2'}\ncpus = 2\nmemory = '8 GiB'"
            )
        );
        assert_eq!(
            base.with_profile(&base.profiles["own"]),
            settings("image = 'own'\nenv.A = '1'\ncpus = 2")
        );
    }

    #[test]
    fn a_profile_is_held_to_the_rules_of_any_sandbox() {
        let problem = |text| settings(text).check().unwrap_err().to_string();
        assert_eq!(
            problem("profiles.tiny.memory = 512"),
            "with sandbox.profiles.tiny, sandbox.memory is 512 B; set it to 64.0 MiB or more"
        );
        assert!(problem("image = 'own'\nprofiles.a.packages = ['jq']").contains("in that image"));
        assert!(problem("profiles.'a b'.cpus = 1").contains("a name has only"));
    }
}
