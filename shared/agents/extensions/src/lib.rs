//! Tools that the operator adds: skills and MCP servers.
//!
//! Invariant: no credential of a server enters a sandbox.

mod mcp;
mod skills;
mod tool;

use std::{collections::BTreeMap, path::Path, sync::Arc};

use futures::future::join_all;
pub use mcp::McpSettings;
use mcp::{Connection, McpServer};
use skills::{Skill, SkillTool};
pub use tool::{ExtensionError, ExtensionTool};
use triyoke_connection::Sandbox;
use triyoke_domain::{Job, JobError, Role, text::headline};
use triyoke_egress::{Policy, Refusal};

/// The operator's skills and servers. They are read once, when the process starts, so that a
/// mistake stops the worker and not a run.
#[derive(Default)]
pub struct Extensions {
    skills: Arc<BTreeMap<String, Skill>>,
    servers: Vec<Arc<McpServer>>,
}

/// An MCP server that a step may use.
pub struct Server(Arc<McpServer>);

/// One server's tools, or why it gave none.
pub type Listing = Result<Vec<Box<dyn ExtensionTool>>, String>;

impl Extensions {
    pub fn load(
        skills_dir: Option<&Path>,
        mcp: &BTreeMap<String, McpSettings>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let skills = skills_dir.map(skills::load).transpose();
        let skills = skills
            .map_err(|problem| format!("agent.skills_dir: {problem}"))?
            .unwrap_or_default();
        let server = |(name, settings): (&String, _)| {
            McpServer::new(name, settings, &variable)
                .map(Arc::new)
                .map_err(|problem| format!("agent.mcp.{name}: {problem}"))
        };
        Ok(Self {
            skills: Arc::new(skills),
            servers: mcp.iter().map(server).collect::<Result<_, _>>()?,
        })
    }

    pub fn secrets(&self) -> Vec<String> {
        self.servers
            .iter()
            .flat_map(|server| server.secrets())
            .collect()
    }

    /// Refuses a job that asks for a server which the operator has not given to that role and
    /// tenant.
    pub fn check_job(&self, job: &Job, tenant: &str) -> Result<(), JobError> {
        for role in Role::ALL {
            let offered: Vec<&str> = self
                .offered(role, tenant)
                .map(|server| server.name.as_str())
                .collect();
            if let Some(name) = job
                .options(role)
                .mcp
                .iter()
                .flatten()
                .find(|name| !offered.contains(&name.as_str()))
            {
                let name = headline(name, 60);
                let offered = offered.join(", ");
                return Err(JobError(format!(
                    "{role}.mcp: `{name}` is not among the operator's servers [{offered}]"
                )));
            }
        }
        Ok(())
    }

    /// The `skill` tool, if there are skills. `sandbox` is where it puts their files.
    pub fn skill_tool(&self, sandbox: Option<Sandbox>) -> Option<Box<dyn ExtensionTool>> {
        if self.skills.is_empty() {
            return None;
        }
        Some(Box::new(SkillTool {
            skills: self.skills.clone(),
            sandbox,
        }))
    }

    /// The servers that the operator gives to a role and a tenant, and that the job wants.
    pub fn servers(&self, job: &Job, role: Role, tenant: &str) -> Vec<Server> {
        let chosen = job.options(role).mcp.as_ref();
        self.offered(role, tenant)
            .filter(|server| chosen.is_none_or(|names| names.contains(&server.name)))
            .map(|server| Server(server.clone()))
            .collect()
    }

    fn offered(&self, role: Role, tenant: &str) -> impl Iterator<Item = &Arc<McpServer>> {
        self.servers
            .iter()
            .filter(move |server| server.settings.roles.contains(&role) && server.serves(tenant))
    }
}

impl Server {
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn needs_sandbox(&self) -> bool {
        self.0.is_sandboxed()
    }

    /// Refuses a remote server whose host the operator has not listed.
    pub fn may_see_private_code(&self, egress: &Policy) -> Result<(), Refusal> {
        self.0.may_see_private_code(egress)
    }
}

/// Starts all of `servers` at once, and lists their tools in the same order.
pub async fn list_tools(
    servers: Vec<Server>,
    sandbox: Option<Sandbox>,
) -> Vec<Result<Listing, ExtensionError>> {
    let mut listings = Vec::new();
    for Server(server) in servers {
        listings.push(Connection::new(server, sandbox.clone()).tools());
    }
    join_all(listings).await
}
