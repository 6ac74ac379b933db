//! Reads a job from JSON, YAML or TOML.

use serde::de::DeserializeOwned;

use super::{Job, JobError, size_limit, yaml};
use crate::text::{headline, suggest_nearest};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Yaml,
    Toml,
}

impl Job {
    /// Reads a job. It checks the form only, so that flags can still complete the job.
    pub fn parse(bytes: &[u8], format: Format) -> Result<Job, JobError> {
        format.parse(bytes)
    }
}

impl Format {
    /// The format of a file. YAML is the default because it also reads JSON.
    pub fn of_extension(extension: &str) -> Self {
        match extension.to_lowercase().as_str() {
            "json" | "jsonl" => Format::Json,
            "toml" => Format::Toml,
            _ => Format::Yaml,
        }
    }

    /// Reads a file that a person wrote. Errors name the key at fault.
    pub fn parse<T: DeserializeOwned>(self, bytes: &[u8]) -> Result<T, JobError> {
        let limit = size_limit(bytes);
        if bytes.len() > limit {
            return Err(JobError(format!(
                "the job is larger than {} MiB; shorten it",
                limit >> 20
            )));
        }
        let text = str::from_utf8(bytes)
            .map_err(|error| JobError(format!("{error}; save the file as UTF-8")))?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        match self {
            Format::Json => {
                let mut reader = serde_json::Deserializer::from_str(&text);
                let value = read(&mut reader)?;
                reader.end().map(|()| value).map_err(explain)
            }
            Format::Yaml => {
                let value = serde_yaml_ng::from_str(&text).map_err(explain)?;
                yaml::check(&text).map(|()| value)
            }
            Format::Toml => read_toml(&text),
        }
    }
}

fn read<'a, T: DeserializeOwned>(reader: impl serde::Deserializer<'a>) -> Result<T, JobError> {
    serde_path_to_error::deserialize(reader).map_err(explain)
}

/// Reads TOML, and names the line at fault.
/// The parser's own message draws the line at fault, which does not survive being put on one line.
fn read_toml<T: DeserializeOwned>(text: &str) -> Result<T, JobError> {
    let located = |error: &toml::de::Error| {
        let before = error
            .span()
            .and_then(|span| text.get(..span.start))
            .unwrap_or_default();
        format!(
            "line {}: {}",
            before.matches('\n').count() + 1,
            error.message()
        )
    };
    let reader = toml::Deserializer::parse(text).map_err(|error| explain(located(&error)))?;
    serde_path_to_error::deserialize(reader)
        .map_err(|it| explain(format!("{}: {}", it.path(), located(it.inner()))))
}

fn explain(error: impl ToString) -> JobError {
    JobError(headline(&suggest_nearest(&error.to_string()), 400))
}
