//! Reads a registry's passing errors from what package managers print, since the proxy cannot see
//! inside HTTPS.

/// The answers that say nothing about the request. Each stands in for `STATUS` in a sign.
const PASSING_STATUSES: [&str; 12] = [
    "408", "429", "500", "502", "503", "504", "520", "521", "522", "523", "524", "527",
];

/// What only a package manager prints. A line must hold all parts of a sign.
const SIGNS: &[&[&str]] = &[
    &["npm ", "code ESTATUS"],
    &["npm ", "code FETCH_ERROR"],
    &["npm ", "code ECONNRESET"],
    &["npm ", "code ETIMEDOUT"],
    &["npm ", "code EIDLETIMEOUT"],
    &["npm ", "code ERR_SOCKET_TIMEOUT"],
    &["ERR_PNPM_FETCH_STATUS"],
    &["ERR_PNPM_META_FETCH_FAIL", "timeout"],
    &["Request failed \\\"STATUS"],
    &["YN0035", "Response Code: STATUS"],
    &["pip._vendor.", "TimeoutError"],
    &["pip._vendor.", "ProtocolError"],
    &["HTTP error STATUS while getting"],
    &[
        "Could not install packages due to an OSError",
        "too many STATUS",
    ],
    &["failed to get successful HTTP response", "got STATUS"],
];

/// What any HTTP client prints. In a set-up that is a download, whereas a test may be calling its
/// own app.
const SETUP_SIGNS: &[&[&str]] = &[
    &["code ESTATUS"],
    &["code ECONNRESET"],
    &["code ETIMEDOUT"],
    &["FETCH_ERROR"],
    &["ESOCKETTIMEDOUT"],
    &["ReadTimeoutError"],
    &["ConnectTimeoutError"],
    &["Read timed out"],
    &["Connection broken:"],
    &["Connection aborted."],
    &["too many STATUS"],
    &["STATUS Server Error"],
    &["STATUS Client Error"],
    &["STATUS Bad Gateway"],
    &["STATUS Service Unavailable"],
    &["STATUS Gateway Time"],
    &["STATUS Too Many Requests"],
    &["HTTP status server error (STATUS"],
    &["HTTP Error STATUS"],
    &["The requested URL returned error: STATUS"],
    &["operation timed out"],
    &["due to network timeout"],
    &["Timeout was reached"],
];

/// The line of a failed command's `log` that blames a registry. `is_explained` rules lines out.
pub(crate) fn trouble(
    log: &str,
    in_setup: bool,
    is_explained: impl Fn(&str) -> bool,
) -> Option<&str> {
    let signs = || SIGNS.iter().chain(SETUP_SIGNS.iter().filter(|_| in_setup));
    // A request that was tried again may have got through. When it did not, pip only says that it
    // found nothing.
    let found_nothing = log.contains("No matching distribution found");
    let last = log.lines().rfind(|line| !line.trim().is_empty());
    let was_overcome = |line: &str| is_warning(line) && !found_nothing && last != Some(line);
    log.lines().find(|line| {
        signs().any(|sign| shows(line, sign)) && !was_overcome(line) && !is_explained(line)
    })
}

fn shows(line: &str, sign: &[&str]) -> bool {
    sign.iter().all(|part| match part.split_once("STATUS") {
        Some((before, after)) => line.contains(before) && has_status(line, before, after),
        None => line.contains(part),
    })
}

fn has_status(line: &str, before: &str, after: &str) -> bool {
    PASSING_STATUSES
        .iter()
        .any(|status| line.contains(&format!("{before}{status}{after}")))
}

fn is_warning(line: &str) -> bool {
    let line = line.trim_start().to_ascii_lowercase();
    line.starts_with("warn") || line.starts_with("npm warn")
}

#[cfg(test)]
mod tests {
    use super::*;

    const PIP_RETRY: &str = "WARNING: Retrying (Retry(total=0)) after connection broken by \
        'ReadTimeoutError(\"HTTPSConnectionPool(host='mirror.test', port=443): Read timed out.\")': /thing/";
    const PIP_FOUND_NOTHING: &str = "ERROR: No matching distribution found for thing";

    fn is_outage(log: &str, in_setup: bool) -> bool {
        trouble(log, in_setup, |_| false).is_some()
    }

    #[test]
    fn a_registry_that_times_out_or_answers_with_a_passing_error_is_an_outage() {
        for log in [
            "npm error code FETCH_ERROR\nnpm error network timeout at: https://mirror.test/thing",
            "npm ERR! code E504",
            " ERR_PNPM_FETCH_503  GET https://mirror.test/thing",
            "pip._vendor.urllib3.exceptions.ReadTimeoutError: Read timed out.",
            "  ERROR: HTTP error 504 while getting https://mirror.test/thing.whl",
            "Could not fetch URL https://mirror.test/thing/: 504 Server Error: Gateway Timeout - skipping",
            "curl: (22) The requested URL returned error: 503",
            &format!("{PIP_RETRY}\n{PIP_FOUND_NOTHING}"),
        ] {
            assert!(is_outage(log, true), "{log}");
        }
    }

    #[test]
    fn a_missing_package_a_refusal_and_an_error_after_a_retry_are_the_apps_fault() {
        for log in [
            "npm error code E404",
            "npm error code E403",
            &format!(
                "{PIP_FOUND_NOTHING}\nCould not fetch URL https://mirror.test/thing/: 404 Client Error"
            ),
            &format!("{PIP_RETRY}\nSyntaxError: invalid syntax"),
        ] {
            assert!(!is_outage(log, true), "{log}");
        }
    }

    #[test]
    fn after_the_set_up_only_a_package_managers_own_words_count() {
        assert!(is_outage("npm error code E503", false));
        assert!(!is_outage(
            "requests.exceptions.HTTPError: 500 Server Error for url: http://localhost:8000/",
            false
        ));
        assert!(!is_outage(
            "urllib3.exceptions.ReadTimeoutError: Read timed out.",
            false
        ));
    }
}
