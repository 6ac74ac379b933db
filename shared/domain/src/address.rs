//! Rules about URLs.

use url::{Host, Position, Url};

/// Whether the URL names the machine that uses it, with no lookup.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// The host and port of an address whose other parts may be secret.
pub fn shown_host(address: &str) -> String {
    match Url::parse(address) {
        Ok(url) => url[Position::BeforeHost..Position::AfterPort].to_owned(),
        Err(_) => "[masked]".to_owned(),
    }
}

/// The text with each http(s) URL in it cut down to its host.
pub fn with_hosts_only(text: &str) -> String {
    let mut shown = String::new();
    for piece in text.split_inclusive(|c: char| c.is_whitespace() || c == '"') {
        let word = piece.trim_end_matches(|c: char| c.is_whitespace() || c == '"');
        let lowercase = word.to_ascii_lowercase();
        match ["http:", "https:"]
            .iter()
            .filter_map(|scheme| lowercase.find(scheme))
            .min()
        {
            Some(start) => shown.extend([
                &word[..start],
                &shown_host(&word[start..]),
                &piece[word.len()..],
            ]),
            None => shown.push_str(piece),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Job;

    #[test]
    fn no_part_of_an_address_but_its_host_is_shown() {
        let body = r#"{"webhook":"HTTPS://hooks.test/marker","repo":"https:\/\/me:marker@git.test:8443\/a"} http://[marker"#;
        assert_eq!(
            with_hosts_only(body),
            r#"{"webhook":"hooks.test","repo":"git.test:8443"} [masked]"#
        );
    }

    #[test]
    fn a_repository_with_a_query_is_refused_without_being_quoted() {
        let job = Job {
            repo: Some("https://git.test/app?private_token=marker".into()),
            ..Job::new("Add export")
        };
        let refusal = job.validate().unwrap_err().0;
        assert!(
            refusal.contains("git.credentials") && !refusal.contains("marker"),
            "{refusal}"
        );
        assert_eq!(job.shown().repo.as_deref(), Some("git.test"));
    }
}
