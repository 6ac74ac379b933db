//! What agents are told of the materials that a job brings.

use triyoke_domain::{Job, job::ATTACHMENTS_FOLDER};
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
        "These files are part of the request, and a mock-up sets the layout, words and look of what \
         it shows. Every sandbox has them in {ATTACHMENTS_FOLDER}, but \
         the delivered app does not, so what the app needs of them belongs in its repository.\n\n{}",
        bullets(files)
    )
}

pub(super) fn workdir(job: &Job) -> String {
    let told = |folder| {
        format!(
            "The app is the folder `{folder}` of the repository in /workspace. That folder takes \
             the place of the workspace's root: the set-up, the start, tests, checks and your own \
             commands run there, and relative paths begin there. The whole repository is \
             committed, so change other folders only where the app needs it."
        )
    };
    job.folder().map(told).unwrap_or_default()
}

pub(super) fn env(job: &Job) -> String {
    if job.env.is_empty() {
        return String::new();
    }
    format!(
        "The app and every command get these variables, whose values are private. In a browser \
         action, write `${{NAME}}` for a value; in a command, `\"$NAME\"`. Output shows `${{NAME}}` \
         where a value stood. Have the app read them at run time, and write no value into a \
         committed file.\n\n{}",
        bullets(job.env.keys())
    )
}
