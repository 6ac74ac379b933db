use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

use serde::Deserialize;
use url::Url;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PreviewSettings {
    /// Each preview is served at a name under this one's host. By default that is `localhost`.
    pub url: Option<Url>,
    /// How many previews a tenant may have awake. With 0 there are none.
    pub per_tenant: usize,
    /// How long a preview stays awake with nothing sent to it.
    #[serde(with = "humantime_serde")]
    pub idle: Duration,
    /// How long a shared link, and a browser that was let in, can use a preview.
    #[serde(with = "humantime_serde")]
    pub link_ttl: Duration,
    /// Where other replicas reach this one, if it binds every address.
    pub own_address: Option<IpAddr>,
}

impl PreviewSettings {
    pub(super) fn address_for_replicas(&self, bound: SocketAddr) -> SocketAddr {
        let specific = Some(bound.ip()).filter(|address| !address.is_unspecified());
        let address = self.own_address.or(specific);
        (address.unwrap_or(Ipv4Addr::LOCALHOST.into()), bound.port()).into()
    }

    pub(crate) fn check(&self, dashboard: Option<&Url>) -> Result<(), &'static str> {
        if self.idle.is_zero() || self.link_ttl.is_zero() {
            return Err("server.previews.idle and link_ttl must be above 0");
        }
        let Some(url) = &self.url else {
            return Ok(());
        };
        let is_bare = matches!(url.scheme(), "http" | "https")
            && url.as_str() == format!("{}/", url.origin().ascii_serialization());
        let Some(domain) = url.domain().filter(|name| is_bare && !name.contains('*')) else {
            return Err(
                "server.previews.url must be a scheme and a name, such as https://apps.example",
            );
        };
        let is_within =
            |inner: &str, outer: &str| format!(".{inner}").ends_with(&format!(".{outer}"));
        // A sibling can set cookies for the parent that both have.
        let is_sibling = |own: &str| {
            let parent = own.split_once('.').map(|(_, parent)| parent);
            parent.is_some_and(|parent| parent.contains('.') && is_within(domain, parent))
        };
        match dashboard.and_then(Url::domain) {
            Some(own) if is_within(own, domain) || is_within(domain, own) || is_sibling(own) => {
                Err(
                    "server.previews.url needs a domain apart from server.public_url, or apps could set the dashboard's cookies",
                )
            }
            _ => Ok(()),
        }
    }
}

impl Default for PreviewSettings {
    fn default() -> Self {
        Self {
            url: None,
            per_tenant: 3,
            idle: Duration::from_secs(15 * 60),
            link_ttl: Duration::from_secs(86_400),
            own_address: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn previews_need_a_bare_domain_apart_from_the_dashboards() {
        let dashboard = Url::parse("https://triyoke.corp.example").unwrap();
        for (url, is_taken) in [
            ("https://apps.example:8443", true),
            ("https://corp.example", false),
            ("https://apps.corp.example", false),
            ("https://triyoke.corp.example:8443", false),
            ("https://apps.triyoke.corp.example", false),
            ("https://*.apps.example", false),
            ("https://apps.example/path", false),
            ("http://192.0.2.1", false),
        ] {
            let settings = PreviewSettings {
                url: Some(url.parse().unwrap()),
                ..Default::default()
            };
            assert_eq!(settings.check(Some(&dashboard)).is_ok(), is_taken, "{url}");
        }
    }
}
