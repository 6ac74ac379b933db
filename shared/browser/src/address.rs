//! Rules about URLs.

use url::{Host, Url};

use crate::text::quote;

/// The URL that `goto` means.
pub fn resolve(given: &str, base: Option<&str>) -> Result<Url, String> {
    let given = given.trim();
    let lacks_scheme = ["localhost:", "127.0.0.1", "[::1]"].iter().any(|host| given.starts_with(host));
    let given = if lacks_scheme { format!("http://{given}") } else { given.into() };
    let base = base.and_then(|base| Url::parse(base).ok());
    match Url::options().base_url(base.as_ref()).parse(&given) {
        Ok(url) if ["http", "https", "file", "data"].contains(&url.scheme()) || given == "about:blank" => Ok(url),
        Ok(_) => Err("only http, https, file and data URLs can be opened".into()),
        Err(url::ParseError::RelativeUrlWithoutBase) => {
            Err("the app's address is not known; give a whole URL such as http://localhost:8000/".into())
        }
        Err(error) => Err(format!("{} is not a URL: {error}", quote(&given, 100))),
    }
}

/// Whether `url` is served from the sandbox's own loopback.
pub fn is_local(url: &str) -> bool {
    let Ok(url) = Url::parse(url) else { return false };
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    is_loopback && ["http", "https"].contains(&url.scheme())
}
