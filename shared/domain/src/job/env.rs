//! A job's variables for its app, and how their values are kept out of sight.

use std::collections::BTreeMap;

use super::{Job, JobError, limits::require};
use crate::text::{Mask, headline};

const MAX_VARIABLES: usize = 50;
const MAX_NAME_BYTES: usize = 100;
const MAX_VALUE_BYTES: usize = 8 << 10;
/// What a sandbox's shells, git, browser, proxy, mail and clock depend on. `*` stands for any text.
const RESERVED: [&str; 26] = [
    "HOME",
    "PATH",
    "PORT",
    "PWD",
    "SHELL",
    "TMPDIR",
    "USER",
    "BASH*",
    "CDPATH",
    "GLOBIGNORE",
    "IFS",
    "POSIXLY_CORRECT",
    "SHELLOPTS",
    "__*",
    "LD_*",
    "GIT_*",
    "XDG_*",
    "TRIYOKE_*",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "NODE_USE_ENV_PROXY",
    "SMTP_HOST",
    "SMTP_PORT",
    "FAKETIME*",
];
/// Git reads none of these, and apps often do.
const HARMLESS: [&str; 4] = ["GIT_BRANCH", "GIT_COMMIT", "GIT_SHA", "GIT_TAG"];
/// What the harness sets for an app with AI features.
const MODEL_ENDPOINT: [&str; 3] = ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_MODEL"];
const SHORTEST_HIDDEN: usize = 6;
const SECRET_NAMES: [&str; 4] = ["PASS", "SECRET", "TOKEN", "KEY"];

/// What stands for a variable's value wherever that would be shown.
pub fn placeholder(name: &str) -> String {
    format!("${{{name}}}")
}

impl Job {
    /// `mask`, which then also replaces the values of `env`.
    pub fn masking_env(&self, mask: &Mask) -> Mask {
        mask.and(
            self.hidden_env()
                .map(|(name, value)| (value.clone(), placeholder(name))),
        )
    }

    /// The variables whose values nothing may show.
    pub fn hidden_env(&self) -> impl Iterator<Item = (&String, &String)> {
        self.env
            .iter()
            .filter(|(name, value)| is_hidden(name, value))
    }

    pub(super) fn shown_env(&self) -> BTreeMap<String, String> {
        let shown = |name: &String| (name.clone(), placeholder(name));
        self.env.keys().map(shown).collect()
    }

    /// No error quotes a value.
    pub fn check_env(&self) -> Result<(), JobError> {
        require(
            self.env.len() <= MAX_VARIABLES,
            format!("env holds more than {MAX_VARIABLES} variables"),
        )?;
        for (name, value) in &self.env {
            if let Some(problem) = self.problem_of_variable(name, value) {
                return Err(JobError(format!("env: {problem}")));
            }
        }
        Ok(())
    }

    fn problem_of_variable(&self, name: &str, value: &str) -> Option<String> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        let is_name = (1..=MAX_NAME_BYTES).contains(&name.len())
            && name.bytes().all(is_plain)
            && !name.starts_with(|first: char| first.is_ascii_digit());
        Some(if !is_name {
            let name = headline(name.split('=').next().unwrap_or_default(), 60);
            format!(
                "`{name}` is no name; use up to {MAX_NAME_BYTES} letters, digits or _, with no digit first"
            )
        } else if is_reserved(name) || self.ai_features && MODEL_ENDPOINT.contains(&name) {
            format!(
                "the sandbox itself depends on {name}; if the app needs another value, set it in the start command"
            )
        } else if value.len() > MAX_VALUE_BYTES || value.contains('\0') {
            let limit = MAX_VALUE_BYTES >> 10;
            format!("{name} may have {limit} KiB, and no NUL character")
        } else if value == placeholder(name) {
            format!("nothing fills in {value}; give the value itself, or use --env {name}")
        } else {
            return None;
        })
    }
}

fn is_reserved(name: &str) -> bool {
    // Programs read the proxy's variables in either case.
    let name = match name.to_uppercase() {
        upper if upper.ends_with("_PROXY") => upper,
        _ => name.to_owned(),
    };
    let matches = |pattern: &&str| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == *pattern,
    };
    RESERVED.iter().any(matches) && !HARMLESS.contains(&name.as_str())
}

/// Whether a value is replaced in what apps print. Replacing `1`, `production` or the `admin` of
/// `ADMIN_PASSWORD` would corrupt the code and the pages that agents read.
fn is_hidden(name: &str, value: &str) -> bool {
    let name = name.to_uppercase();
    let is_word = value.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_named_secret = SECRET_NAMES.iter().any(|part| name.contains(part));
    value.chars().count() >= SHORTEST_HIDDEN
        && (is_named_secret || !is_word)
        && !name.contains(&value.to_uppercase())
}
