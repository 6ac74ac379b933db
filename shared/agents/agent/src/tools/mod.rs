//! What agents can do.

mod browser;
pub mod checking;
mod criteria;
mod extensions;
mod files;
mod shell;
mod submit;
mod tool;

pub use browser::BrowserTool;
pub use criteria::CriterionInput;
pub(crate) use extensions::from_extensions;
pub use files::{EditFile, ReadFile, WriteFile};
pub use shell::{Bash, JobTool};
pub use submit::Submit;
pub use tool::{Tool, ToolContext};
pub use triyoke_tool::{Returned, Schema, spec};
pub use triyoke_transcript::ToolSpec;
use triyoke_workspace::Workspace;

/// The tools of an agent that only looks at a workspace.
pub fn for_reading(workspace: &Workspace) -> Vec<Box<dyn Tool>> {
    vec![
        Box::new(Bash(workspace.clone())),
        Box::new(ReadFile(workspace.clone())),
    ]
}

/// Those for reading, with background jobs and the browser.
pub fn for_testing(workspace: &Workspace) -> Vec<Box<dyn Tool>> {
    let more: [Box<dyn Tool>; 2] = [
        Box::new(JobTool(workspace.clone())),
        Box::new(BrowserTool(workspace.clone())),
    ];
    for_reading(workspace).into_iter().chain(more).collect()
}

/// Those for testing, with the tools that change files.
pub fn for_building(workspace: &Workspace) -> Vec<Box<dyn Tool>> {
    let more: [Box<dyn Tool>; 2] = [
        Box::new(WriteFile(workspace.clone())),
        Box::new(EditFile(workspace.clone())),
    ];
    for_testing(workspace).into_iter().chain(more).collect()
}
