//! A role's conversation with its model: what the role gives, and what it gets back.

mod agent_loop;
mod journal;
pub(crate) mod pictures;

use agent_loop::AgentLoop;
pub use agent_loop::WorkspaceUse;
use journal::Journal;
use serde::de::DeserializeOwned;
use triyoke_step::{Interrupt, Result, StepContext};
use triyoke_transcript::Opening;
use triyoke_workspace::Workspace;

use crate::{
    memory::Memory,
    model_client::ModelClient,
    tools::{self, Tool},
};

/// All that a role decides about a conversation.
#[derive(Default)]
pub struct Conversation<'a> {
    pub system: &'a str,
    /// The start of the first message. Steps that work side by side share it, and so its cache.
    pub shared: String,
    /// Whether the pictures among the job's attachments follow `shared`.
    pub shows_pictures: bool,
    /// The rest of the first message.
    pub task: String,
    /// The role's own tools. `submit` must be among them.
    pub tools: Vec<Box<dyn Tool>>,
    pub workspace: WorkspaceUse,
    /// Tells the agent what it has lost after a takeover.
    pub on_resume: &'a str,
}

/// A step's agent: its model, and what earlier attempts at the step have stored.
pub struct Agent<'a> {
    step: &'a StepContext,
    journal: Journal<'a>,
    client: ModelClient<'a>,
}

/// How a conversation ended.
pub struct Concluded<T> {
    /// What `submit` accepted, or why the agent never got there.
    pub submitted: Result<T, String>,
    pub memory: Memory,
}

impl<'a> Agent<'a> {
    pub async fn load(step: &'a StepContext) -> Result<Self> {
        let client = ModelClient::new(step).await?;
        let journal = Journal::load(step).await?;
        Ok(Self {
            step,
            journal,
            client,
        })
    }

    /// Whether no earlier attempt has opened a conversation.
    pub fn is_new(&self) -> bool {
        self.journal.memory.opening.is_none()
    }

    /// Whether a checkpoint holds files, which then take the place of the step's base commit.
    pub fn has_files(&self) -> bool {
        !self.journal.memory.tree.is_empty()
    }

    /// A fresh sandbox that holds the last checkpoint's files.
    pub async fn open_checkpoint(&self) -> Result<Workspace> {
        let step = self.step;
        let workspace = step.open_sandbox().await?;
        step.restore(&workspace, &self.journal.memory.tree).await?;
        Ok(workspace)
    }

    /// Runs until the agent submits or stalls. A conversation that was taken over keeps its own
    /// opening.
    pub async fn run<T: DeserializeOwned>(
        self,
        conversation: Conversation<'_>,
    ) -> Result<Concluded<T>> {
        let is_new = self.is_new();
        let step = self.step;
        // Nothing that an agent has touched may be kept as a set-up.
        if let Some(workspace) = step.workspace() {
            workspace.set_cache(None);
        }
        let is_outdated = self.lacks_any(&conversation.tools);
        let mut tools = conversation.tools;
        tools.extend(tools::from_extensions(step).await?);
        let specs: Vec<_> = tools.iter().map(|tool| tool.spec()).collect();
        let names = specs.iter().map(|spec| spec.name.clone());
        let mut agent_loop = AgentLoop {
            step,
            journal: self.journal,
            client: self.client,
            tools: names.zip(tools).collect(),
            workspace: conversation.workspace,
            pending_note: None,
            brief_conversations: 0,
        };
        let mut pictures = Vec::new();
        if conversation.shows_pictures && (is_new || is_outdated) {
            pictures = pictures::attached(step).await?;
            agent_loop.journal.load_pictures(&pictures).await?;
        }
        let opening = Opening {
            system: conversation.system.to_owned(),
            tools: specs,
            shared: step.mask(conversation.shared),
            pictures,
            name: step.id().name.clone(),
            task: step.mask(conversation.task),
            carried: None,
        };
        if is_new {
            agent_loop.open(opening);
        } else if is_outdated {
            agent_loop.renew(&opening);
        } else {
            agent_loop.take_over(conversation.on_resume);
        }

        let stalled = agent_loop.run().await;
        if !matches!(stalled, Err(Interrupt::Fenced)) {
            step.flush(&mut agent_loop.journal.pending).await?;
        }
        let memory = agent_loop.journal.memory;
        let submitted = match (stalled?, memory.submitted.clone()) {
            (None, Some(value)) => Ok(serde_json::from_value(value).map_err(Interrupt::failure)?),
            (reason, _) => Err(reason.unwrap_or_default()),
        };
        Ok(Concluded { submitted, memory })
    }

    /// Whether the step is under way in a conversation that was opened without one of `tools`.
    fn lacks_any(&self, tools: &[Box<dyn Tool>]) -> bool {
        let memory = &self.journal.memory;
        let opening = memory
            .opening
            .as_ref()
            .filter(|_| memory.submitted.is_none());
        opening.is_some_and(|opening| {
            let is_known = |name: String| opening.tools.iter().any(|spec| spec.name == name);
            !tools.iter().map(|tool| tool.name()).all(is_known)
        })
    }
}
