//! Each preview has a host name of its own, since cookies do not tell ports apart.
//!
//! With no settings it is `preview-RUN.localhost`, which browsers resolve themselves. It lies
//! straight under `localhost`, so that two previews have no parent to share a cookie on.

use triyoke_domain::{RunId, is_loopback};
use url::Url;

const PREFIX: &str = "preview-";
const LOCAL: &str = "localhost";

/// The origin of a run's preview, for a person who reaches the dashboard at the host `dashboard`.
pub(super) fn origin_of(base: Option<&Url>, dashboard: &str, run: &RunId) -> Result<Url, String> {
    let is_local =
        |url: &Url| is_loopback(url) || url.domain().is_some_and(|it| it.ends_with(".localhost"));
    let local = Url::parse(&format!("http://{dashboard}")).ok();
    let mut origin = base.cloned().or(local.filter(is_local)).ok_or(
        "previews need host names of their own; set server.previews.url, or reach this server at localhost",
    )?;
    let host = format!("{PREFIX}{run}.{}", domain(base));
    origin
        .set_host(Some(&host))
        .map_err(|error| format!("{host} cannot be a preview's host: {error}"))?;
    Ok(origin)
}

/// The run whose preview a `Host` header names, and that preview's origin.
pub(super) fn named_by(base: Option<&Url>, host: &str) -> Option<(RunId, Url)> {
    let scheme = base.map_or("http", Url::scheme);
    let asked = Url::parse(&format!("{scheme}://{host}")).ok()?;
    let (label, parent) = asked.domain()?.trim_end_matches('.').split_once('.')?;
    let run = label.strip_prefix(PREFIX)?.parse().ok()?;
    if parent != domain(base) {
        return None;
    }
    let origin = origin_of(base, host, &run).ok()?;
    Some((run, origin))
}

fn domain(base: Option<&Url>) -> &str {
    base.and_then(Url::domain).unwrap_or(LOCAL)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use url::Position;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_previews_host_names_its_run_and_the_dashboards_names_none(
            run in "[a-z0-9]{1,40}",
            base in prop::option::of("https?://apps\\.example(:8443)?"),
            dashboard in r"(localhost|127\.0\.0\.1|\[::1\]|triyoke\.localhost)(:8080)?",
        ) {
            let run: RunId = run.parse().unwrap();
            let base = base.map(|it| Url::parse(&it).unwrap());
            let origin = origin_of(base.as_ref(), &dashboard, &run).unwrap();
            let host = &origin[Position::BeforeHost..Position::AfterPort];
            prop_assert_eq!(named_by(base.as_ref(), host), Some((run, origin.clone())));
            prop_assert_eq!(named_by(base.as_ref(), &dashboard), None);
            prop_assert_eq!(named_by(base.as_ref(), &format!("a.{host}")), None);
        }
    }

    #[test]
    fn a_server_on_another_machine_needs_a_domain() {
        let refusal = origin_of(None, "triyoke.example", &"a1".parse().unwrap()).unwrap_err();
        assert!(refusal.contains("server.previews.url"));
    }
}
