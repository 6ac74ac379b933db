//! Tells a fault of the app from an outage of something that it needs.

use triyoke_domain::text::excerpt;
use triyoke_egress::Incident;

use crate::{Result, Workspace, WorkspaceError};

pub(crate) const LOG_BYTES: usize = 6000;
/// How npm and pip report a registry's passing errors, which the proxy cannot see inside HTTPS.
const REGISTRY_TROUBLE: [&str; 6] =
    ["code E50", "code E429", "code ECONNRESET", "code ETIMEDOUT", "too many 50", "429 Client Error"];
/// How they report the proxy's own answer for a host that it cannot find.
const BAD_GATEWAY: [&str; 2] = ["code E502", "too many 502"];

/// Something that is wrong with the app, told in a first line and then its log.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub report: String,
    /// What the sandbox was not allowed to reach meanwhile, each with the setting that would allow it.
    pub refusals: Vec<String>,
    /// Whether the log speaks of a host that does not exist.
    names_missing_host: bool,
}

impl Workspace {
    pub(crate) async fn fault(&self, what: &str, log: &str) -> Result<Fault> {
        let (incidents, mut missing_hosts) = (self.proxy.take_incidents(), Vec::new());
        for incident in &incidents {
            let Incident::Unreachable { host, port, .. } = incident else { continue };
            if !self.proxy.is_missing(host, *port).await {
                // One outage settles it, and further lookups may each wait for a resolver that is down.
                break;
            }
            missing_hosts.push(host.as_str());
        }
        Fault::unless_outage(what, log, &incidents, &missing_hosts)
    }
}

impl Fault {
    /// Blames the app only if every host that it was allowed to use answered, or does not exist.
    fn unless_outage(what: &str, log: &str, incidents: &[Incident], missing_hosts: &[&str]) -> Result<Self> {
        let (mut lines, mut refusals) = (vec![what.to_owned(), excerpt(log.trim(), LOG_BYTES)], Vec::new());
        for incident in incidents {
            match incident {
                Incident::Refused { reason, .. } => refusals.push(reason.clone()),
                Incident::Unreachable { host, .. } if missing_hosts.contains(&host.as_str()) => {
                    lines.push(format!("There is no host named {host}; check its spelling."));
                }
                Incident::Unreachable { .. } => {
                    return Err(WorkspaceError::Outage(format!("{what} A host that it needs is down: {incident}")));
                }
            }
        }
        let report = [lines, refusals.clone()].concat().join("\n").trim().to_owned();
        Ok(Self { report, refusals, names_missing_host: missing_hosts.iter().any(|host| log.contains(host)) })
    }

    pub(crate) fn unless_registry_is_down(self) -> Result<Self> {
        let shows = |line: &str, signs: &[&str]| signs.iter().any(|sign| line.contains(sign));
        let is_explained = |line| self.names_missing_host && shows(line, &BAD_GATEWAY);
        match self.report.lines().skip(1).find(|line| shows(line, &REGISTRY_TROUBLE) && !is_explained(line)) {
            Some(line) => Err(WorkspaceError::Outage(format!("A package registry is in trouble: {line}"))),
            None => Ok(self),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The report of a failed set-up that could not reach `hosts`, of which `typo.test` does not exist.
    fn blame(log: &str, hosts: &[&str]) -> Result<String, String> {
        let unreachable =
            |host: &&str| Incident::Unreachable { host: (*host).into(), port: 443, reason: (*host).into() };
        let incidents: Vec<Incident> = hosts.iter().map(unreachable).collect();
        let fault = Fault::unless_outage("Failed.", log, &incidents, &["typo.test"]);
        fault.and_then(Fault::unless_registry_is_down).map(|fault| fault.report).map_err(|outage| outage.to_string())
    }

    #[test]
    fn a_host_that_does_not_exist_is_the_apps_fault_unless_another_is_down() {
        let report = "Failed.\ncurl: 502\nThere is no host named typo.test; check its spelling.";
        assert_eq!(blame("curl: 502", &["typo.test"]), Ok(report.into()));
        let outage = "Failed. A host that it needs is down: mirror.test";
        assert_eq!(blame("curl: 502", &["typo.test", "mirror.test"]), Err(outage.into()));
    }

    #[test]
    fn a_missing_host_explains_only_the_proxys_own_answer_about_it() {
        let is_fault = |log| blame(log, &["typo.test"]).is_ok();
        assert!(is_fault("npm error code E502\nnpm error GET https://typo.test/a"));
        assert!(!is_fault("npm error code E502\nnpm error GET https://mirror.test/a"));
        assert!(!is_fault("warning: typo.test\nnpm error code E503"));
    }
}
