//! Which kind of sandbox a job gets.

use std::sync::Arc;

use triyoke_connection::Backend;
use triyoke_domain::{Job, JobError, is_given_to, text::headline};
use triyoke_egress::Policy;

use crate::services::Services;

/// One of the operator's sandbox profiles, ready for use.
pub struct Profile {
    pub backend: Arc<dyn Backend>,
    pub egress: Policy,
    pub tenants: Vec<String>,
}

impl Services {
    /// What starts the job's sandboxes, and what they may reach. Another tenant's profile is refused
    /// in the same words as a missing one.
    pub fn sandboxes_for(
        &self,
        job: &Job,
        tenant: &str,
    ) -> Result<(&dyn Backend, &Policy), JobError> {
        let Some(wanted) = &job.profile else {
            return Ok((&*self.backend, &self.egress));
        };
        let profiles = self.profiles.iter();
        let given = profiles.filter(|(_, profile)| is_given_to(&profile.tenants, tenant));
        if let Some((_, profile)) = given.clone().find(|(name, _)| *name == wanted) {
            return Ok((&*profile.backend, &profile.egress));
        }
        let names: Vec<&str> = given.map(|(name, _)| name.as_str()).collect();
        let remedy = match names[..] {
            [] => "the operator can give one in sandbox.profiles".to_owned(),
            _ => format!("use {}", names.join(" or ")),
        };
        Err(JobError(format!(
            "there is no profile `{}` for tenant {tenant}; {remedy}",
            headline(wanted, 60)
        )))
    }
}
