//! Tells from git's words why a fetch or a push failed.

use url::Url;

use crate::GitError;

/// How GitHub rejects a push during an incident of its own.
const GITHUB_INCIDENT: [&str; 3] = ["(failure)", "commit_refs", "Internal Server Error"];
/// Git's words for a login that is missing, has expired or lacks a permission.
const NO_ACCESS: [&str; 6] = [
    "could not read Username",
    "Authentication failed",
    "error: 401",
    "error: 403",
    "HTTP 401",
    "HTTP 403",
];
/// Git's words for failures that do not pass by themselves, what each means, and its kind.
const LASTING: [(&[&str], &str, Kind); 9] = [
    (
        &["refusing to allow"],
        "takes a change under .github/workflows only from a login with write access to workflows; grant that",
        GitError::Denied,
    ),
    (
        &NO_ACCESS,
        "refused access; check the address, and git.credentials for its host and this tenant",
        GitError::Denied,
    ),
    (
        &["error: 30"],
        "has moved; give the address that it redirects to",
        GitError::Refused,
    ),
    (
        &[
            "couldn't find remote ref",
            "not our ref",
            "invalid refspec",
            "unadvertised object",
        ],
        "has no such branch, tag or commit",
        GitError::Refused,
    ),
    (
        &["[rejected]", "[remote rejected]", "HTTP 413"],
        "rejected the push",
        GitError::Refused,
    ),
    // GitHub hides a private repository from a token that may not read it.
    (
        &["not found"],
        "is not a git repository, or the login may not see it",
        GitError::Denied,
    ),
    (
        &["not valid: is this a git repository"],
        "is not a git repository",
        GitError::Refused,
    ),
    (
        &["certificate"],
        "has a certificate that is not trusted; set git.ca_file",
        GitError::Refused,
    ),
    (
        &["mismatched algorithms"],
        "does not use SHA-1 object names, the only kind supported",
        GitError::Refused,
    ),
];

type Kind = fn(String) -> GitError;

/// The error for a failed command. Git has one exit status for every failure, so only its words
/// tell a lasting one from an outage.
pub(crate) fn diagnose(url: &Url, message: &str) -> GitError {
    let words = message.replace(url.as_str(), "");
    let shows = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
    let advice = LASTING
        .iter()
        .find(|(signs, ..)| shows(signs) && !shows(&GITHUB_INCIDENT));
    let Some((_, advice, kind)) = advice else {
        return GitError::Unavailable(format!("cannot reach {url}: {message}"));
    };
    kind(format!("{url} {advice} ({message})"))
}

/// Whether a fetch failed only because the remote has no ref of that name.
pub(crate) fn is_missing_ref(error: &GitError) -> bool {
    let signs = ["couldn't find remote ref", "invalid refspec"];
    matches!(error, GitError::Refused(words) if signs.iter().any(|sign| words.contains(sign)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_incident_is_an_outage_whatever_the_repository_is_called() {
        let url: Url = "https://git.test/acme/certificates".parse().unwrap();
        let messages = [
            "unable to access 'https://git.test/acme/certificates/': The requested URL returned error: 502",
            "[remote rejected] (Internal Server Error)",
            "[remote rejected] (protected branch hook declined)",
        ];
        assert_eq!(
            messages.map(|message| diagnose(&url, message).is_transient()),
            [true, true, false]
        );
    }
}
