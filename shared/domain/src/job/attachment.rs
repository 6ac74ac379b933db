//! The files that come with a job.

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
    prelude::BASE64_STANDARD,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Job, JobError, MAX_JOB_BYTES, deliver::check_url, limits::require};
use crate::text::{headline, inert};

/// Where a sandbox has them.
pub const ATTACHMENTS_FOLDER: &str = "/tmp/attachments";
/// Of all of a job's files together.
pub const MAX_ATTACHED_BYTES: usize = 10 << 20;
const MAX_ATTACHMENTS: usize = 20;
const MAX_NAME_BYTES: usize = 200;
const PICTURE_ENDINGS: [&str; 5] = [".png", ".jpg", ".jpeg", ".gif", ".webp"];

const PADDED_OR_NOT: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// A file, given by `base64` or by `url`. A run shows only its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Attachment {
    /// The file's name, with no folder.
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base64: Option<String>,
    /// Fetched once, when the job is taken in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

impl Attachment {
    pub fn new(name: impl Into<String>, content: &[u8]) -> Self {
        Self {
            name: name.into(),
            base64: Some(BASE64_STANDARD.encode(content)),
            url: None,
        }
    }

    /// The file, unless it is given by `url`. The base64 may be wrapped in lines.
    pub fn content(&self) -> Result<Option<Vec<u8>>, JobError> {
        let decode = |text: &String| {
            let joined: String = text.split_ascii_whitespace().collect();
            PADDED_OR_NOT.decode(joined).map_err(|_| {
                self.refusal("base64 cannot be decoded; give the file's bytes alone in base64")
            })
        };
        self.base64.as_ref().map(decode).transpose()
    }

    /// An error that names this attachment.
    pub fn refusal(&self, problem: impl std::fmt::Display) -> JobError {
        let name = headline(&self.name, 60);
        JobError(format!("attachment `{name}`: {problem}"))
    }

    /// The refusal of the file that takes its job past [`MAX_ATTACHED_BYTES`].
    pub fn too_large(&self) -> JobError {
        self.refusal(format!(
            "a job's attachments may have {} MiB in all; attach less",
            MAX_ATTACHED_BYTES >> 20
        ))
    }

    fn check(&self) -> Result<(), JobError> {
        let name = &self.name;
        let is_plain = !["", ".", ".."].contains(&name.trim())
            && name.len() <= MAX_NAME_BYTES
            && !name.contains(['/', '\\', '\n', '\t'])
            && inert(name) == *name;
        if !is_plain {
            return Err(self.refusal(format!(
                "name must be a file's name of 1 to {MAX_NAME_BYTES} bytes, with no folder"
            )));
        }
        match (&self.base64, &self.url) {
            (Some(_), None) => Ok(()),
            (None, Some(url)) => check_url("url", url).map_err(|error| self.refusal(error)),
            _ => Err(self.refusal("give either base64 or url")),
        }
    }
}

/// Whether a file's name says that it is a picture of a kind that models can see.
pub fn is_picture(name: &str) -> bool {
    let name = name.to_lowercase();
    PICTURE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

impl Job {
    /// Takes the attachments out, and leaves their names.
    pub fn take_attachments(&mut self) -> Vec<Attachment> {
        let take = |attachment: &mut Attachment| Attachment {
            name: attachment.name.clone(),
            base64: attachment.base64.take(),
            url: attachment.url.take(),
        };
        self.attachments.iter_mut().map(take).collect()
    }

    pub(super) fn check_attachments(&self) -> Result<(), JobError> {
        if self.attachments.is_empty() {
            return Ok(());
        }
        require(
            self.attachments.len() <= MAX_ATTACHMENTS,
            format!("attachments holds more than {MAX_ATTACHMENTS} files"),
        )?;
        let mut bytes = 0;
        for (index, attachment) in self.attachments.iter().enumerate() {
            attachment.check()?;
            let mut earlier = self.attachments[..index].iter();
            if earlier.any(|other| other.name == attachment.name) {
                return Err(attachment.refusal("the name is given twice; rename one"));
            }
            bytes += attachment.content()?.map_or(0, |content| content.len());
            if bytes > MAX_ATTACHED_BYTES {
                return Err(attachment.too_large());
            }
        }
        let mut rest = self.clone();
        rest.attachments.clear();
        require(
            serde_json::json!(rest).to_string().len() <= MAX_JOB_BYTES,
            format!(
                "without its attachments, the job is larger than {} MiB; shorten it",
                MAX_JOB_BYTES >> 20
            ),
        )
    }
}
