//! What agents are told of the materials that a job brings.

use triyoke_domain::job::ATTACHMENTS_FOLDER;
use triyoke_step::StepContext;

use super::bullets;

pub(super) fn attachments(step: &StepContext) -> String {
    let files = &step.job_record().attachments;
    if files.is_empty() {
        return String::new();
    }
    let files = files
        .iter()
        .map(|file| format!("{} ({} bytes)", file.name, file.bytes));
    format!(
        "These files are part of the request. Every sandbox has them in {ATTACHMENTS_FOLDER}, but \
         the delivered app does not, so what the app needs of them belongs in its repository.\n\n{}",
        bullets(files)
    )
}
