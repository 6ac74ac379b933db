//! Tells a name that does not exist from a lookup that cannot be trusted.

use std::net::SocketAddr;

use futures::future::join_all;

use crate::{Policy, Reach, Refusal, hosts::Target, policy::Admission};

/// Names that exist. A machine that is offline, or whose resolver knows no public names, denies
/// these too.
const KNOWN_NAMES: [&str; 2] = ["example.com", "iana.org"];
/// How glibc, musl and macOS word an answer that there is no address, as opposed to getting no
/// answer.
const DENIALS: [&str; 5] = [
    "Name or service not known",
    "No address associated with",
    "Name does not resolve",
    "Name has no usable address",
    "nodename nor servname provided",
];

type Lookup = Result<Vec<SocketAddr>, Refusal>;

impl Policy {
    pub(crate) async fn is_missing(&self, host: &str, port: u16, reach: Reach) -> bool {
        let Some(target) =
            Target::parse(host, port).filter(|target| self.may_be_missing(target, reach))
        else {
            return false;
        };
        let known_names: Vec<Target> = KNOWN_NAMES
            .iter()
            .filter_map(|name| Target::parse(name, port))
            .collect();
        let names = [&target].into_iter().chain(&known_names);
        let lookups = join_all(
            names
                .map(|name| Admission::Listed.resolve(name))
                .collect::<Vec<_>>(),
        )
        .await;
        proves_missing(&lookups[0], &lookups[1..])
    }

    /// The operator vouches for a listed host, and an upstream proxy may know names that the worker
    /// does not.
    fn may_be_missing(&self, target: &Target, reach: Reach) -> bool {
        target.literal().is_none()
            && !self.upstream.resolves
            && self.admit(target, reach) == Ok(Admission::IfPublic)
    }
}

fn proves_missing(name: &Lookup, known_names: &[Lookup]) -> bool {
    let denies = |cause: &str| DENIALS.iter().any(|denial| cause.contains(denial));
    matches!(name, Err(Refusal::Unresolved { cause, .. }) if denies(cause))
        && known_names.iter().all(Result::is_ok)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::EgressSettings;

    #[test]
    fn a_name_is_missing_only_if_a_resolver_that_knows_public_names_denies_it() {
        let failed = |cause: &str| {
            Err(Refusal::Unresolved {
                host: "a.test".into(),
                cause: cause.into(),
            })
        };
        let denied = failed("failed to lookup address information: Name or service not known");
        let silent =
            failed("failed to lookup address information: Temporary failure in name resolution");
        let working = [Ok(Vec::new()), Ok(Vec::new())];
        assert!(proves_missing(&denied, &working));
        assert!(!proves_missing(&silent, &working) && !proves_missing(&working[0], &working));
        assert!(!proves_missing(&denied, &[denied.clone(), denied.clone()]));
        assert!(!proves_missing(&denied, &[Ok(Vec::new()), silent]));
    }

    #[test]
    fn only_an_unlisted_name_that_the_worker_resolves_itself_may_be_missing() {
        let may_be_missing = |host, reach, upstream_resolves| {
            let settings = EgressSettings {
                allow_hosts: vec!["mirror.test".into()],
                upstream_resolves,
            };
            let policy = Policy::with_environment(&settings, |_| None).unwrap();
            policy.may_be_missing(&Target::parse(host, 443).unwrap(), reach)
        };
        assert!(may_be_missing("a.test", Reach::Public, false));
        assert!(
            !may_be_missing("a.test", Reach::Public, true)
                && !may_be_missing("a.test", Reach::ListedOnly, false)
        );
        assert!(
            !may_be_missing("mirror.test", Reach::Public, false)
                && !may_be_missing("::1", Reach::Public, false)
        );
    }
}
