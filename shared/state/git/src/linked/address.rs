//! The http(s) addresses of a repository's submodules and of its Git LFS server.

use url::Url;

use crate::{GitError, remote_url};

/// What an address that is written in the repository at `parent` means. One for SSH is taken as the
/// same path over HTTPS, as CI services do. A login in it is dropped, since only the operator's are
/// used.
pub(super) fn resolve(parent: &Url, written: &str) -> Result<Url, GitError> {
    let unusable =
        || GitError::Refused("its address is no URL; commit one that starts with https://".into());
    let written = match written.split_once(':') {
        Some((host, path)) if !host.contains('/') && !path.starts_with("//") => {
            format!("ssh://{host}/{}", path.trim_start_matches('/'))
        }
        _ => written.to_owned(),
    };
    let is_relative = written.starts_with("./") || written.starts_with("../");
    let parsed = if is_relative {
        as_folder(parent).join(&written)
    } else {
        Url::parse(&written)
    };
    let url = parsed.map_err(|_| unusable())?;
    let host = url.host_str().ok_or_else(unusable)?;
    let origin = match url.scheme() {
        "http" | "https" => url.origin().ascii_serialization(),
        "ssh" | "git" | "git+ssh" if parent.host_str() == Some(host) => {
            parent.origin().ascii_serialization()
        }
        "ssh" | "git" | "git+ssh" => format!("https://{host}"),
        _ => return Err(unusable()),
    };
    remote_url(&format!("{origin}{}", url.path()))
}

/// Where to ask for a repository's large files. `named_server` is the one that its `.lfsconfig`
/// names.
pub(super) fn batch_endpoint(
    repository: &Url,
    named_server: Option<&str>,
) -> Result<Url, GitError> {
    let server = match named_server {
        Some(server) => resolve(repository, server)?
            .as_str()
            .trim_end_matches('/')
            .to_owned(),
        None => format!(
            "{}.git/info/lfs",
            repository
                .as_str()
                .trim_end_matches('/')
                .trim_end_matches(".git")
        ),
    };
    remote_url(&format!("{server}/objects/batch"))
}

fn as_folder(url: &Url) -> Url {
    let mut folder = url.clone();
    folder.set_path(&format!("{}/", url.path().trim_end_matches('/')));
    folder
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn parent() -> Url {
        "https://git.test:8443/acme/app.git".parse().unwrap()
    }

    #[test]
    fn addresses_are_read_as_git_reads_them_and_reached_over_https() {
        for (written, meant) in [
            ("../lib.git", "https://git.test:8443/acme/lib.git"),
            ("../../other/lib", "https://git.test:8443/other/lib"),
            ("./lib", "https://git.test:8443/acme/app.git/lib"),
            (
                "git@git.test:acme/lib.git",
                "https://git.test:8443/acme/lib.git",
            ),
            (
                "ssh://git@other.test:2222/acme/lib.git",
                "https://other.test/acme/lib.git",
            ),
            (
                "https://me:marker@other.test/lib?key=marker",
                "https://other.test/lib",
            ),
        ] {
            assert_eq!(resolve(&parent(), written).unwrap().as_str(), meant);
        }
        for written in ["/srv/lib", "file:///srv/lib", "lib", "ftp://other.test/lib"] {
            assert!(resolve(&parent(), written).is_err(), "{written}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn whatever_is_written_gives_a_plain_url_or_a_refusal(
            written in "(https://|ssh://|git@|\\.\\./)?[a-c:/@.?#%]{0,20}",
        ) {
            if let Ok(url) = resolve(&parent(), &written) {
                prop_assert!(
                    url.scheme().starts_with("http")
                        && url.username().is_empty()
                        && url.query().is_none()
                );
            }
        }
    }
}
