//! The company proxy that the worker itself must go through.

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

use crate::{SettingsError, hosts::Target};

/// Its `Debug` leaves credentials out.
#[derive(Debug)]
pub(crate) struct Upstream {
    matcher: Matcher,
    pub resolves: bool,
}

/// How a client asks for a target, which picks the variable that applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scheme {
    Http,
    Connect,
}

impl Upstream {
    pub fn new(
        variable: impl Fn(&str) -> Option<String>,
        resolves: bool,
    ) -> Result<Self, SettingsError> {
        let read = |name: &str| {
            let set = |name: &str| variable(name).filter(|value| !value.is_empty());
            set(name)
                .or_else(|| set(&name.to_lowercase()))
                .unwrap_or_default()
        };
        let proxy = |name| {
            let value = read(name);
            let usable = value.is_empty() || is_plain_http(&value);
            usable.then_some(value).ok_or(SettingsError::Upstream(name))
        };
        let matcher = Matcher::builder()
            .http(proxy("HTTP_PROXY")?)
            .https(proxy("HTTPS_PROXY")?)
            .no(read("NO_PROXY"))
            .build_lossy();
        Ok(Self { matcher, resolves })
    }

    pub fn for_target(&self, target: &Target, scheme: Scheme) -> Option<Intercept> {
        let scheme = match scheme {
            Scheme::Http => "http",
            Scheme::Connect => "https",
        };
        self.matcher
            .intercept(&format!("{scheme}://{target}").parse().ok()?)
    }
}

/// Whether the proxy's URL has a form that can be used. A second `@` would leave part of the
/// password in what is taken for the proxy's address.
fn is_plain_http(proxy: &str) -> bool {
    let plain = |uri: Uri| uri.host().is_some() && matches!(uri.scheme_str(), None | Some("http"));
    proxy.matches('@').count() <= 1 && proxy.parse().is_ok_and(plain)
}
