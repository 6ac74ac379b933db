//! Rules about URLs.

use triyoke_action::text::quote;
use triyoke_domain::is_loopback;
use url::Url;

/// The URL that `goto` means.
pub fn resolve(given: &str, base: Option<&str>) -> Result<Url, String> {
    let given = given.trim();
    let lacks_scheme = ["localhost:", "127.0.0.1", "[::1]"]
        .iter()
        .any(|host| given.starts_with(host));
    let given = if lacks_scheme {
        format!("http://{given}")
    } else {
        given.into()
    };
    let base = base.and_then(|base| Url::parse(base).ok());
    match Url::options().base_url(base.as_ref()).parse(&given) {
        Ok(url)
            if ["http", "https", "file", "data"].contains(&url.scheme())
                || given == "about:blank" =>
        {
            Ok(url)
        }
        Ok(_) => Err("only http, https, file and data URLs can be opened".into()),
        Err(url::ParseError::RelativeUrlWithoutBase) => Err(
            "the app's address is not known; give a whole URL such as http://localhost:8000/"
                .into(),
        ),
        Err(error) => Err(format!("{} is not a URL: {error}", quote(&given, 100))),
    }
}

/// Whether `url` is served from the sandbox's own loopback.
pub fn is_local(url: &str) -> bool {
    let Ok(url) = Url::parse(url) else {
        return false;
    };
    // Chromium resolves these names itself.
    let is_under_localhost = url
        .domain()
        .is_some_and(|name| name.ends_with(".localhost"));
    (is_loopback(&url) || is_under_localhost) && ["http", "https"].contains(&url.scheme())
}

/// Whether a check may use the page at `url`: one from the loopback but not from the sandbox's
/// proxy, or a blob that such a page made.
pub fn is_apps(url: &str, proxy_port: u16) -> bool {
    let url = url.strip_prefix("blob:").unwrap_or(url);
    is_local(url)
        && Url::parse(url).is_ok_and(|url| url.port_or_known_default() != Some(proxy_port))
}

pub fn path(url: &str) -> String {
    Url::parse(url).map_or_else(|_| url.into(), |url| url.path().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_web_pages_on_the_loopback_are_local() {
        for url in [
            "http://localhost:8000/",
            "https://app.localhost/",
            "http://127.0.0.2/",
            "http://[::1]:3/",
        ] {
            assert!(is_local(url), "{url}");
        }
        for url in [
            "http://localhost.example/",
            "http://localhost@a.example/",
            "file://localhost/a",
            "about:blank",
        ] {
            assert!(!is_local(url), "{url}");
        }
    }

    #[test]
    fn the_apps_pages_include_its_blobs_but_not_the_proxy() {
        for (url, expected) in [
            ("http://localhost:8000/", true),
            ("blob:http://localhost:8000/1", true),
            ("http://127.0.0.1:3128/", false),
            ("blob:null/1", false),
            ("blob:https://a.example/1", false),
            ("data:text/html,a", false),
        ] {
            assert_eq!(is_apps(url, 3128), expected, "{url}");
        }
    }

    #[test]
    fn paths_need_the_apps_address_and_scripts_are_not_addresses() {
        let base = Some("http://localhost:8000");
        assert_eq!(
            resolve("/a?b", base).unwrap().as_str(),
            "http://localhost:8000/a?b"
        );
        assert_eq!(
            resolve("localhost:3000", base).unwrap().as_str(),
            "http://localhost:3000/"
        );
        assert!(
            resolve("/", None)
                .unwrap_err()
                .contains("address is not known")
        );
        assert!(
            resolve("javascript:1", base)
                .unwrap_err()
                .contains("only http")
        );
    }
}
