//! Tells a fault of the app from an outage of something that it needs.

use triyoke_domain::text::excerpt;
use triyoke_egress::Incident;

use crate::{Result, Workspace, WorkspaceError, registry};

pub(crate) const LOG_BYTES: usize = 6000;
/// The proxy's own answer for a host that it cannot find.
const BAD_GATEWAY: &str = "502";

/// Something that is wrong with the app, told in a first line and then its log.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub report: String,
    /// What a set-up was not allowed to reach, each with the setting that would allow it.
    refused_in_setup: Vec<String>,
}

impl Fault {
    /// Why a person must act, if this is a set-up that was refused a host.
    pub fn unlisted_hosts(&self) -> Option<String> {
        let problem =
            "the repository's set-up needs hosts that are not allowed, and nothing has been spent";
        (!self.refused_in_setup.is_empty())
            .then(|| format!("{problem}: {}", self.refused_in_setup.join("; ")))
    }
}

/// Something that went wrong, before it is known who is to blame.
#[derive(Clone, Copy)]
pub(crate) struct FailedCommand<'a> {
    /// A sentence.
    pub what: &'a str,
    pub log: &'a str,
    pub in_setup: bool,
}

impl Workspace {
    /// Decides whether a failure is the app's fault. For what fails after the set-up.
    pub(crate) async fn fault(&self, what: &str, log: &str) -> Result<Fault> {
        self.blame(FailedCommand {
            what,
            log,
            in_setup: false,
        })
        .await
    }

    pub(crate) async fn blame(&self, failed: FailedCommand<'_>) -> Result<Fault> {
        let incidents = self.proxy.take_incidents();
        let mut missing_hosts = Vec::new();
        for incident in &incidents {
            let Incident::Unreachable { host, port, .. } = incident else {
                continue;
            };
            if !self.proxy.is_missing(host, *port).await {
                // One outage settles it, and further lookups may each wait for a resolver that is
                // down.
                break;
            }
            missing_hosts.push(host.as_str());
        }
        failed.blame(&incidents, &missing_hosts)
    }
}

impl FailedCommand<'_> {
    /// Blames the app only if every host that it was allowed to use answered soundly, or does not
    /// exist.
    fn blame(self, incidents: &[Incident], missing_hosts: &[&str]) -> Result<Fault> {
        let mut lines = vec![self.what.to_owned(), self.short_log()];
        let mut refusals = Vec::new();
        for incident in incidents {
            match incident {
                Incident::Refused { reason, .. } => refusals.push(reason.clone()),
                Incident::Unreachable { host, .. } if missing_hosts.contains(&host.as_str()) => {
                    lines.push(format!(
                        "There is no host named {host}; check its spelling."
                    ));
                }
                Incident::Unreachable { .. } => {
                    return Err(self.outage(&format!("A host that it needs is down: {incident}")));
                }
            }
        }
        let names_missing_host = missing_hosts.iter().any(|host| self.log.contains(host));
        let is_explained = |line: &str| names_missing_host && line.contains(BAD_GATEWAY);
        if let Some(line) = registry::trouble(self.log, self.in_setup, is_explained) {
            return Err(self.outage(&format!(
                "A package registry is in trouble: {}",
                line.trim()
            )));
        }
        let report = [lines, refusals.clone()]
            .concat()
            .join("\n")
            .trim()
            .to_owned();
        let refused_in_setup = if self.in_setup { refusals } else { Vec::new() };
        Ok(Fault {
            report,
            refused_in_setup,
        })
    }

    fn outage(self, why: &str) -> WorkspaceError {
        let cause = format!("{} {why}", self.what);
        WorkspaceError::Outage {
            cause,
            log: self.short_log(),
            in_setup: self.in_setup,
        }
    }

    fn short_log(self) -> String {
        excerpt(self.log.trim(), LOG_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The report of a failed set-up that could not reach `hosts`, of which `typo.test` does not
    /// exist.
    fn blame(log: &str, hosts: &[&str]) -> Result<String, String> {
        let unreachable = |host: &&str| Incident::Unreachable {
            host: (*host).into(),
            port: 443,
            reason: (*host).into(),
        };
        let incidents: Vec<Incident> = hosts.iter().map(unreachable).collect();
        let blamed = FailedCommand {
            what: "Failed.",
            log,
            in_setup: true,
        }
        .blame(&incidents, &["typo.test"]);
        blamed
            .map(|fault| fault.report)
            .map_err(|outage| outage.to_string())
    }

    #[test]
    fn a_host_that_does_not_exist_is_the_apps_fault_unless_another_is_down() {
        let report = "Failed.\ncurl: 502\nThere is no host named typo.test; check its spelling.";
        assert_eq!(blame("curl: 502", &["typo.test"]), Ok(report.into()));
        let outage = "Failed. A host that it needs is down: mirror.test";
        assert_eq!(
            blame("curl: 502", &["typo.test", "mirror.test"]),
            Err(outage.into())
        );
    }

    #[test]
    fn a_missing_host_explains_only_the_proxys_own_answer_about_it() {
        let is_fault = |log| blame(log, &["typo.test"]).is_ok();
        assert!(is_fault(
            "npm error code E502\nnpm error GET https://typo.test/a"
        ));
        assert!(!is_fault(
            "npm error code E502\nnpm error GET https://mirror.test/a"
        ));
        assert!(!is_fault("warning: typo.test\nnpm error code E503"));
    }
}
