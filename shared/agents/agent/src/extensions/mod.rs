//! Tools that the operator adds: skills and MCP servers.

mod mcp;
mod mcp_listing;
mod mcp_server;
mod skills;

use std::{collections::BTreeMap, sync::Arc};

use futures::future::join_all;
use mcp::Connection;
use mcp_server::McpServer;
pub use mcp_server::McpSettings;
use skills::{Skill, SkillTool};
use triyoke_domain::{Job, JobError, Role, text::headline};

use crate::{AgentSettings, Result, StepContext, tools::Tool};

/// Read once, when the process starts, so that a mistake stops the worker and not a run.
#[derive(Default)]
pub struct Extensions {
    skills: Arc<BTreeMap<String, Skill>>,
    servers: Vec<Arc<McpServer>>,
}

impl Extensions {
    pub fn load(
        settings: &AgentSettings,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let skills = settings.skills_dir.as_deref().map(skills::load).transpose();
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
            servers: settings.mcp.iter().map(server).collect::<Result<_, _>>()?,
        })
    }

    pub fn secrets(&self) -> Vec<String> {
        self.servers
            .iter()
            .flat_map(|server| server.secrets())
            .collect()
    }

    /// Refuses a job that asks for a server which the operator has not given to that role and tenant.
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

    /// The same tools in the same order for every step of a role, which keeps the provider's cache warm.
    pub(crate) async fn tools(&self, step: &StepContext) -> Result<Vec<Box<dyn Tool>>> {
        let role = step.lease.role();
        let chosen = step.job().options(role).mcp.as_ref();
        let offered = self.offered(role, &step.lease.run.origin.tenant);
        let mut servers = Vec::new();
        for server in
            offered.filter(|server| chosen.is_none_or(|names| names.contains(&server.name)))
        {
            match server.may_see_private_code(&step.services.egress) {
                Err(refusal) if step.lease.job_record.confidential => {
                    step.notify(&format!(
                        "going on without the MCP server {}: {refusal}",
                        server.name
                    ))
                    .await?;
                }
                _ => servers.push(server),
            }
        }
        let mut sandbox = step
            .workspace
            .get()
            .map(|workspace| workspace.sandbox.clone());
        let mut tools: Vec<Box<dyn Tool>> = Vec::new();
        if !self.skills.is_empty() {
            tools.push(Box::new(SkillTool {
                skills: self.skills.clone(),
                sandbox: sandbox.clone(),
            }));
        }
        if sandbox.is_none() && servers.iter().any(|server| server.is_sandboxed()) {
            sandbox = Some(step.open_sandbox().await?.sandbox);
        }
        let listings = servers
            .iter()
            .map(|&server| Connection::new(server.clone(), sandbox.clone()).tools());
        for listing in join_all(listings.collect::<Vec<_>>()).await {
            match listing? {
                Ok(listed) => tools.extend(listed),
                Err(problem) => {
                    step.notify(&format!("going on without its tools: {problem}"))
                        .await?
                }
            }
        }
        Ok(tools)
    }

    fn offered(&self, role: Role, tenant: &str) -> impl Iterator<Item = &Arc<McpServer>> {
        self.servers
            .iter()
            .filter(move |server| server.settings.roles.contains(&role) && server.serves(tenant))
    }
}
