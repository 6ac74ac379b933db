//! Decides which hosts and addresses may be reached.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    EgressSettings, SettingsError,
    address::is_public,
    hosts::{Pattern, Target, WEB_PORTS},
    upstream::Upstream,
};

const LOOKUP_DEADLINE: Duration = Duration::from_secs(20);

/// How far a run may reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// Public addresses on ports 80 and 443, and the listed hosts.
    Public,
    /// The listed hosts alone.
    ListedOnly,
}

/// Why there is no address to connect to. `entry` is what the operator would list to allow it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the destination is not a valid host name or address")]
    Malformed,
    #[error("{entry} is refused: this run reaches only listed hosts; {}", remedy(.entry))]
    NotListed { entry: String },
    #[error("{entry} is refused: only ports 80 and 443 are open; {}", remedy(.entry))]
    Port { entry: String },
    #[error("{entry} is refused: its address is not public; {}", remedy(.entry))]
    NotPublic { entry: String },
    /// The rules had no objection, but the lookup failed; it may work later.
    #[error("cannot resolve {host}: {cause}")]
    Unresolved { host: String, cause: String },
}

/// The operator's rules. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Policy {
    listed: Arc<[Pattern]>,
    pub(crate) upstream: Arc<Upstream>,
}

/// What the rules say of a target before any lookup.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Admission {
    Listed,
    IfPublic,
}

impl Policy {
    /// Takes the upstream proxy from `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
    pub fn new(settings: &EgressSettings) -> Result<Self, SettingsError> {
        Self::with_environment(settings, |name| std::env::var(name).ok())
    }

    /// Like [`Policy::new`], with `variable` in place of the process's environment.
    pub fn with_environment(
        settings: &EgressSettings,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, SettingsError> {
        let listed = settings.allow_hosts.iter().map(|entry| entry.parse());
        Ok(Self {
            listed: listed.collect::<Result<_, _>>()?,
            upstream: Arc::new(Upstream::new(variable, settings.upstream_resolves)?),
        })
    }

    /// The addresses that may be used for `host`, never none. Connect to these and not to the name,
    /// which may resolve differently the next time.
    pub async fn resolve(
        &self,
        host: &str,
        port: u16,
        reach: Reach,
    ) -> Result<Vec<SocketAddr>, Refusal> {
        let target = Target::parse(host, port).ok_or(Refusal::Malformed)?;
        self.admit(&target, reach)?.resolve(&target).await
    }

    /// Text that differs between policies that list different hosts.
    pub fn listed_hosts(&self) -> String {
        format!("{:?}", self.listed)
    }

    /// Refuses a host that the operator has not listed, with no lookup.
    pub fn require_listed(&self, host: &str, port: u16) -> Result<(), Refusal> {
        let target = Target::parse(host, port).ok_or(Refusal::Malformed)?;
        self.admit(&target, Reach::ListedOnly).map(drop)
    }

    /// Comes before any lookup, since a lookup alone can carry data out.
    pub(crate) fn admit(&self, target: &Target, reach: Reach) -> Result<Admission, Refusal> {
        let entry = target.entry();
        if self.listed.iter().any(|pattern| pattern.matches(target)) {
            Ok(Admission::Listed)
        } else if reach == Reach::ListedOnly {
            Err(Refusal::NotListed { entry })
        } else if !WEB_PORTS.contains(&target.port) {
            Err(Refusal::Port { entry })
        } else {
            Ok(Admission::IfPublic)
        }
    }
}

impl Admission {
    pub(crate) async fn resolve(self, target: &Target) -> Result<Vec<SocketAddr>, Refusal> {
        self.keep_allowed(target, look_up(target).await?)
    }

    fn keep_allowed(
        self,
        target: &Target,
        mut found: Vec<SocketAddr>,
    ) -> Result<Vec<SocketAddr>, Refusal> {
        found.retain(|address| self == Self::Listed || is_public(address.ip()));
        if found.is_empty() {
            let entry = target.entry();
            return Err(Refusal::NotPublic { entry });
        }
        Ok(found)
    }
}

async fn look_up(target: &Target) -> Result<Vec<SocketAddr>, Refusal> {
    let lookup = tokio::net::lookup_host(target.to_string());
    let found = tokio::time::timeout(LOOKUP_DEADLINE, lookup).await;
    let found = found.unwrap_or_else(|elapsed| Err(elapsed.into()));
    found
        .map(Iterator::collect)
        .map_err(|cause| Refusal::Unresolved {
            host: target.host.to_string(),
            cause: cause.to_string(),
        })
}

fn remedy(entry: &str) -> String {
    format!("the operator can allow it with --allow-host {entry} or in egress.allow_hosts")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admit(host: &str, port: u16, reach: Reach) -> Result<Admission, Refusal> {
        let settings = EgressSettings {
            allow_hosts: vec!["mirror.test".into()],
            ..EgressSettings::default()
        };
        let policy = Policy::with_environment(&settings, |_| None).unwrap();
        policy.admit(&Target::parse(host, port).unwrap(), reach)
    }

    fn keep_allowed(admission: Admission, found: &[&str]) -> Result<Vec<String>, Refusal> {
        let found = found.iter().map(|text| text.parse().unwrap()).collect();
        let kept = admission.keep_allowed(&Target::parse("a.test", 443).unwrap(), found)?;
        Ok(kept.iter().map(ToString::to_string).collect())
    }

    #[test]
    fn a_public_run_may_try_any_name_on_the_web_ports_alone() {
        assert_eq!(admit("a.test", 443, Reach::Public), Ok(Admission::IfPublic));
        let entry = "a.test:22".to_owned();
        assert_eq!(
            admit("a.test", 22, Reach::Public),
            Err(Refusal::Port { entry })
        );
    }

    #[test]
    fn a_listed_only_run_is_refused_other_names_without_a_lookup() {
        let entry = "a.test".to_owned();
        assert_eq!(
            admit("a.test", 443, Reach::ListedOnly),
            Err(Refusal::NotListed { entry })
        );
        assert_eq!(
            admit("mirror.test", 443, Reach::ListedOnly),
            Ok(Admission::Listed)
        );
    }

    #[test]
    fn only_the_public_part_of_an_answer_is_used() {
        let kept = keep_allowed(
            Admission::IfPublic,
            &["10.0.0.1:443", "11.0.0.1:443", "[::1]:443"],
        );
        assert_eq!(kept.unwrap(), ["11.0.0.1:443"]);
    }

    #[test]
    fn a_private_answer_is_refused_unless_the_host_is_listed() {
        assert_eq!(
            keep_allowed(Admission::Listed, &["10.0.0.1:443"]).unwrap(),
            ["10.0.0.1:443"]
        );
        assert_eq!(
            keep_allowed(Admission::IfPublic, &["10.0.0.1:443"])
                .unwrap_err()
                .to_string(),
            "a.test is refused: its address is not public; the operator can allow it with \
             --allow-host a.test or in egress.allow_hosts"
        );
    }
}
