//! Values that are well-formed, but plainly not what was meant.

use std::time::Duration;

use super::{Job, JobError, limits::require};
use crate::text::headline;

const DOCUMENTS: [&str; 6] = ["md", "markdown", "feature", "docx", "rst", "adoc"];
/// Extensions that count only in a single word, since a sentence may end with one: "It exports
/// notes.txt".
const OTHER_FILES: [&str; 9] = [
    "txt", "doc", "pdf", "html", "csv", "json", "yaml", "yml", "toml",
];
/// What `1M` means in a time.
const MONTH_SECONDS: u64 = 2_630_016;

impl Job {
    pub(super) fn check_mistakes(&self) -> Result<(), JobError> {
        let spec = self.spec.as_deref().unwrap_or_default().trim();
        let is_place =
            spec.is_ascii() && spec.contains(['/', '\\']) && !spec.contains(char::is_whitespace);
        require(
            !is_place && !is_file_name(spec, 4),
            not_a_file("spec", spec, "use --spec FILE"),
        )?;
        require(
            !is_file_name(&self.prompt, 1),
            not_a_file("prompt", &self.prompt, "use -f JOB or --spec FILE"),
        )?;
        for (name, text) in &self.prompts {
            let remedy = format!("use --prompt-file {name}=FILE");
            require(
                !is_file_name(text, 1),
                not_a_file(&format!("prompts.{name}"), text, &remedy),
            )?;
        }
        require(
            self.tests.iter().all(|test| !test.trim().is_empty()),
            "tests holds an empty command, which always passes",
        )?;
        let commands = [
            ("setup", self.setup.as_slice()),
            ("start", self.start.as_slice()),
            ("tests", &self.tests),
        ];
        for (key, commands) in commands {
            let is_escape = |c: char| c.is_control() && !matches!(c, '\n' | '\r' | '\t');
            let advice = format!(
                "{key} holds a control character, as `\\b` gives in double quotes; double the backslash"
            );
            require(
                !commands.iter().any(|command| command.contains(is_escape)),
                advice,
            )?;
        }
        check_minutes("max_time", self.max_time)
    }
}

/// Refuses a time in months. `30M` is thirty months, and so no cap at all.
pub(crate) fn check_minutes(key: &str, time: Option<Duration>) -> Result<(), JobError> {
    let is_months =
        time.is_some_and(|time| time.as_secs() > 0 && time.as_secs().is_multiple_of(MONTH_SECONDS));
    require(
        !is_months,
        format!(
            "{key} is given in months, since `M` means those; write minutes as `m`, and months in days"
        ),
    )
}

/// Whether the whole text is the name of a file, of up to `most_words` words.
fn is_file_name(text: &str, most_words: usize) -> bool {
    let words = text.split_whitespace().count();
    let Some((stem, extension)) = text.trim().rsplit_once('.') else {
        return false;
    };
    let extension = extension.to_lowercase();
    let is_known = DOCUMENTS.contains(&extension.as_str())
        || words == 1 && OTHER_FILES.contains(&extension.as_str());
    is_known
        && words <= most_words
        && !stem.contains('\n')
        && !stem.starts_with(['-', '*', '#', '['])
}

fn not_a_file(key: &str, text: &str, remedy: &str) -> String {
    format!(
        "{key} takes the text itself, and `{}` names a file or an address; give the text, or {remedy}",
        headline(text, 60)
    )
}
