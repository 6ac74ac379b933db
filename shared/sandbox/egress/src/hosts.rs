//! Destinations in one canonical spelling, and the operator's patterns for them.

use std::{fmt, net::IpAddr, str::FromStr};

use url::Host;

use crate::SettingsError;

pub(crate) const WEB_PORTS: [u16; 2] = [80, 443];
const MAX_NAME_BYTES: usize = 253;

/// Where a connection is to go.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Target {
    pub host: Host,
    pub port: u16,
}

/// One entry of `allow_hosts`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Pattern {
    host: Host,
    subdomains: bool,
    port: Option<u16>,
}

impl Target {
    pub fn parse(host: &str, port: u16) -> Option<Self> {
        canonical(host).map(|host| Self { host, port })
    }

    /// The address, when the host is written as one.
    pub fn literal(&self) -> Option<IpAddr> {
        match self.host {
            Host::Domain(_) => None,
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
        }
    }

    /// The narrowest entry of `allow_hosts` that an operator would write for it.
    pub fn entry(&self) -> String {
        if WEB_PORTS.contains(&self.port) {
            self.host.to_string()
        } else {
            self.to_string()
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl Pattern {
    pub fn matches(&self, target: &Target) -> bool {
        let port = match self.port {
            Some(port) => port == target.port,
            None => WEB_PORTS.contains(&target.port),
        };
        let host = match (&self.host, &target.host) {
            (Host::Domain(domain), Host::Domain(name)) if self.subdomains => name
                .strip_suffix(domain.as_str())
                .is_some_and(|labels| labels.ends_with('.')),
            (listed, host) => listed == host,
        };
        port && host
    }
}

impl FromStr for Pattern {
    type Err = SettingsError;

    fn from_str(entry: &str) -> Result<Self, SettingsError> {
        parse_pattern(entry.trim()).ok_or_else(|| SettingsError::AllowHost(entry.to_owned()))
    }
}

fn parse_pattern(entry: &str) -> Option<Pattern> {
    let (host, port) = match entry.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
            (host, Some(port.parse().ok().filter(|port| *port != 0)?))
        }
        _ => (entry, None),
    };
    let domain = host.strip_prefix("*.");
    let host = canonical(domain.unwrap_or(host))?;
    let subdomains = domain.is_some();
    (!subdomains || matches!(host, Host::Domain(_))).then_some(Pattern {
        host,
        subdomains,
        port,
    })
}

/// Folds case and a final dot, and reads every spelling of an address (`0x7f.1`) as that address.
fn canonical(host: &str) -> Option<Host> {
    if let Ok(address) = host.parse() {
        return Some(Host::Ipv6(address));
    }
    let host = Host::parse(host.strip_suffix('.').unwrap_or(host)).ok()?;
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    match &host {
        Host::Domain(name) if name.len() > MAX_NAME_BYTES || !name.bytes().all(plain) => None,
        _ => Some(host),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    use super::*;

    fn matches(entry: &str, host: &str, port: u16) -> bool {
        let pattern: Pattern = entry.parse().unwrap();
        pattern.matches(&Target::parse(host, port).unwrap())
    }

    #[test]
    fn an_entry_covers_the_web_ports_or_else_the_one_it_names() {
        let ports = |entry| [22, 80, 443, 8080].map(|port| matches(entry, "a.test", port));
        assert_eq!(ports("a.test"), [false, true, true, false]);
        assert_eq!(ports("a.test:8080"), [false, false, false, true]);
    }

    #[test]
    fn a_wildcard_covers_subdomains_and_nothing_that_only_looks_like_one() {
        let hosts = [
            "x.a.test",
            "Y.x.A.test.",
            "a.test",
            "xa.test",
            "a.test.b.test",
        ];
        let covered = hosts.map(|host| matches("*.a.test", host, 443));
        assert_eq!(covered, [true, true, false, false, false]);
    }

    #[test]
    fn an_address_matches_in_every_spelling() {
        assert!(matches("127.0.0.1", "0x7f.1", 80));
        assert!(matches("127.0.0.1", "2130706433", 80));
        assert!(matches("[::1]:81", "0:0::1", 81));
        assert!(matches("::1", "[::1]", 80));
    }

    #[test]
    fn an_entry_that_is_not_a_host_is_refused_by_name() {
        for entry in [
            "",
            "*",
            "a*.test",
            "https://a.test",
            "a.test/x",
            "a.test:0",
            "*.10.0.0.1",
        ] {
            let refused = SettingsError::AllowHost(entry.to_owned());
            assert_eq!(entry.parse::<Pattern>(), Err(refused));
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn the_entry_that_a_refusal_suggests_allows_its_target(
            host in "[a-zA-Z0-9]{1,5}(\\.[a-z0-9_-]{1,5}){0,3}\\.?|[0-9a-f]{1,4}::[0-9a-f]{1,4}",
            port in prop_oneof![Just(443_u16), 1_u16..],
        ) {
            if let Some(target) = Target::parse(&host, port) {
                prop_assert!(matches(&target.entry(), &host, port));
            }
        }
    }
}
