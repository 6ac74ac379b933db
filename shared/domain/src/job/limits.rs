//! What makes a well-formed job unacceptable.

use super::{Job, JobError, MAX_SPEC_BYTES, Mode};
use crate::{Launch, Role, Rubric, Spec, text::headline};

pub const MAX_JOB_BYTES: usize = 2 << 20;
/// Of a job with the base64 of its attachments.
pub const MAX_SENT_BYTES: usize = 16 << 20;
pub const MAX_PROMPT_BYTES: usize = 64 << 10;
const MAX_SHORT_TEXT_BYTES: usize = 8 << 10;
const MAX_LABELS: usize = 16;
const MAX_ANALYZED_RUNS: usize = 100;

impl Job {
    pub fn validate(&self) -> Result<(), JobError> {
        self.check_request()?;
        self.check_effects()?;
        self.check_numbers()?;
        self.check_mistakes()?;
        self.check_texts()?;
        self.check_labels()?;
        self.check_attachments()?;
        self.check_env()?;
        self.check_workdir()?;
        self.check_destinations()?;
        Rubric::check(self)
    }

    /// Refuses a replacement for a prompt that is not among the `known` ones.
    pub fn check_prompt_names(&self, known: &[&str]) -> Result<(), JobError> {
        match self
            .prompts
            .keys()
            .find(|name| !known.contains(&name.as_str()))
        {
            Some(name) => Err(JobError(format!(
                "unknown prompt `{}`; the prompts are {}",
                headline(name, 60),
                known.join(", ")
            ))),
            None => Ok(()),
        }
    }

    fn check_request(&self) -> Result<(), JobError> {
        require(
            !self.prompt.trim().is_empty() || self.spec.is_some() || self.retry,
            "prompt is empty; say what to build",
        )?;
        require(
            self.repo.is_none() || self.continues.is_none(),
            "give either repo or continues, not both",
        )?;
        self.app.as_deref().map(check_app_name).transpose()?;
        let judgeable = self.spec.is_some() && (self.repo.is_some() || self.continues.is_some());
        require(
            self.mode != Mode::Evaluate || judgeable,
            "mode evaluate needs a repo and a spec",
        )?;
        require(
            self.analyzes.is_empty() != (self.mode == Mode::Analyze),
            "mode analyze and `analyzes` go together",
        )?;
        require(
            self.analyzes.len() <= MAX_ANALYZED_RUNS,
            format!("analyze at most {MAX_ANALYZED_RUNS} runs at once"),
        )?;
        let plans = matches!(
            self.mode,
            Mode::Continuous | Mode::Sprints | Mode::Incremental
        );
        require(
            !self.approve_spec || plans,
            format!(
                "approve_spec does not fit mode {}, which writes no spec",
                self.mode
            ),
        )?;
        for (key, value) in [("repo", &self.repo), ("ref", &self.git_ref)] {
            let plain = |text: &String| {
                !text.is_empty() && !text.starts_with('-') && !text.contains(char::is_control)
            };
            require(
                value.as_ref().is_none_or(plain),
                format!("{key} must be one line that does not start with a dash"),
            )?;
        }
        let repo_url = self
            .repo
            .as_deref()
            .and_then(|repo| url::Url::parse(repo).ok());
        let has_login = |url: url::Url| {
            url.password().is_some() || url.scheme().starts_with("http") && url.username() != ""
        };
        require(
            !repo_url.is_some_and(has_login),
            "repo must not hold credentials; set git.credentials for its host",
        )?;
        if let Some(url) = &self.url {
            Launch::local_address(url).map_err(|problem| JobError(format!("url {problem}")))?;
        }
        Ok(())
    }

    fn check_numbers(&self) -> Result<(), JobError> {
        self.max_usd.map(check_usd).transpose()?;
        require(self.max_tokens != Some(0), "max_tokens must be above 0")?;
        require(
            self.max_time.is_none_or(|time| !time.is_zero()),
            "max_time must be above 0, such as 4h",
        )?;
        require(
            (1..=50).contains(&self.round_limit()),
            "max_rounds must be from 1 to 50",
        )?;
        require(
            (1..=64).contains(&self.parallel_limit()),
            "max_parallel must be from 1 to 64",
        )?;
        require(self.tests.len() <= 50, "tests holds more than 50 commands")?;
        let named = Role::ALL.iter().flat_map(|&role| {
            [
                &self.options(role).model,
                &self.options(role).fallback_model,
            ]
        });
        for model in named.chain([&self.model]).flatten() {
            let whole = model
                .split_once('/')
                .is_some_and(|(provider, name)| !provider.is_empty() && !name.is_empty());
            let plain = model.len() <= 200 && model.bytes().all(|b| b.is_ascii_graphic());
            let advice = format!(
                "model `{}` is not PROVIDER/NAME, such as {}",
                headline(model, 60),
                super::DEFAULT_MODEL
            );
            require(whole && plain, advice)?;
        }
        Ok(())
    }

    fn check_texts(&self) -> Result<(), JobError> {
        within("prompt", &self.prompt, MAX_PROMPT_BYTES)?;
        if let Some(spec) = &self.spec {
            within("spec", spec, MAX_SPEC_BYTES)?;
            Spec::from_markdown(spec, true).map_err(|error| JobError(format!("spec: {error}")))?;
        }
        let short = [
            ("stack", &self.stack),
            ("setup", &self.setup),
            ("start", &self.start),
            ("repo", &self.repo),
            ("profile", &self.profile),
        ];
        for (key, text) in short
            .into_iter()
            .chain([("ref", &self.git_ref), ("url", &self.url)])
        {
            within(key, text.as_deref().unwrap_or(""), MAX_SHORT_TEXT_BYTES)?;
        }
        self.tests
            .iter()
            .try_for_each(|command| within("tests", command, MAX_SHORT_TEXT_BYTES))?;
        self.prompts.iter().try_for_each(|(name, text)| {
            require(!text.trim().is_empty(), format!("prompts.{name} is empty"))?;
            within(&format!("prompts.{name}"), text, MAX_PROMPT_BYTES)
        })
    }

    fn check_workdir(&self) -> Result<(), JobError> {
        let Some(folder) = self.folder() else {
            return Ok(());
        };
        within("workdir", folder, 1 << 10)?;
        let is_name = |part: &str| {
            !["", ".", "..", ".git"].contains(&part)
                && !part.contains(|c: char| c.is_control() || c == '\\')
        };
        require(
            folder.split('/').all(is_name),
            "workdir must be a folder inside the repository, such as apps/shop",
        )
    }

    fn check_labels(&self) -> Result<(), JobError> {
        require(
            self.labels.len() <= MAX_LABELS,
            format!("labels holds more than {MAX_LABELS} entries"),
        )?;
        self.labels.iter().try_for_each(|(key, value)| {
            let plain = |b: u8| b.is_ascii_alphanumeric() || b"-_./".contains(&b);
            let fits = (1..=63).contains(&key.len()) && key.bytes().all(plain);
            require(
                fits,
                format!(
                    "label `{}` must be 1 to 63 letters, digits or -_./",
                    headline(key, 60)
                ),
            )?;
            within(&format!("labels.{key}"), value, 1 << 10)
        })
    }
}

/// The most bytes that this text of a job may have, told before it is parsed.
pub fn size_limit(text: &[u8]) -> usize {
    if String::from_utf8_lossy(text).contains("attachments") {
        MAX_SENT_BYTES
    } else {
        MAX_JOB_BYTES
    }
}

pub fn check_app_name(name: &str) -> Result<(), JobError> {
    let plain = |b: u8| b.is_ascii_lowercase() || b.is_ascii_digit() || b"-_.".contains(&b);
    require(
        name.len() <= 63
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.bytes().all(plain),
        format!(
            "app `{}` must be 1 to 63 small letters, digits or -_., with a letter or digit first",
            headline(name, 70)
        ),
    )
}

pub fn check_usd(usd: f64) -> Result<(), JobError> {
    require(
        usd > 0.0 && usd <= 1e6,
        "max_usd must be above 0 and at most 1,000,000",
    )
}

/// Requires a text of at most `max` bytes, which must be whole KiB.
fn within(key: &str, text: &str, max: usize) -> Result<(), JobError> {
    require(
        text.len() <= max,
        format!(
            "{key} has {} bytes, and the limit is {} KiB; shorten it",
            text.len(),
            max >> 10
        ),
    )
}

pub(super) fn require(holds: bool, otherwise: impl Into<String>) -> Result<(), JobError> {
    if holds {
        Ok(())
    } else {
        Err(JobError(otherwise.into()))
    }
}
