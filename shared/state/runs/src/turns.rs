//! Lets tenants take turns at a role's workers, although its queue is first come, first served.
//!
//! The store keeps each tenant's ready steps in a line, and the tenants in the order of their
//! turns. Both only advise: a step that is missing from them is still served through its own
//! message, and the sweep puts it back.

use std::time::Duration;

use triyoke_domain::{Role, StepId};
use triyoke_store::{Range, Score, Write};

use crate::{Result, Runs, keys};

const NOW: Score = Score::After(Duration::ZERO);

/// The step whose turn it is.
#[derive(Clone, Debug, PartialEq)]
pub struct TenantTurn {
    pub step: StepId,
    role: Role,
    tenant: String,
}

impl Runs {
    /// Another tenant's step, if one is to be served before `offered`, which is next in the role's
    /// queue.
    pub async fn turn_before(&self, role: Role, offered: &StepId) -> Result<Option<TenantTurn>> {
        let tenants = self
            .store
            .range(&keys::turns(role), Range::default())
            .await?;
        if tenants.len() < 2 {
            return Ok(None);
        }
        let own = self.run(&offered.run).await?.origin.tenant;
        for (tenant, _) in tenants.into_iter().take_while(|(tenant, _)| *tenant != own) {
            match self.first_in_line(role, &tenant).await? {
                Some(step) => return Ok(Some(TenantTurn { step, role, tenant })),
                None => self.forget_tenant(role, tenant).await?,
            }
        }
        Ok(None)
    }

    /// Takes a step that could not be claimed out of its line, so that it holds up nobody.
    pub async fn pass_turn(&self, turn: &TenantTurn) -> Result<()> {
        self.store
            .commit_even_if_full(&[], vec![leave(turn.role, &turn.tenant, &turn.step)])
            .await?;
        Ok(())
    }

    async fn first_in_line(&self, role: Role, tenant: &str) -> Result<Option<StepId>> {
        let first = self
            .store
            .range(
                &keys::line(role, tenant),
                Range {
                    limit: 1,
                    ..Range::default()
                },
            )
            .await?;
        Ok(first.first().and_then(|(member, _)| member.parse().ok()))
    }

    /// Forgets a tenant whose line is empty. It looks again afterwards, since a step may have
    /// joined meanwhile.
    async fn forget_tenant(&self, role: Role, tenant: String) -> Result<()> {
        let forget = Write::Unindex {
            index: keys::turns(role),
            member: tenant.clone(),
        };
        self.store.commit_even_if_full(&[], vec![forget]).await?;
        if self.first_in_line(role, &tenant).await?.is_some() {
            self.store
                .commit_even_if_full(&[], vec![add_tenant(role, &tenant)])
                .await?;
        }
        Ok(())
    }
}

/// Puts a published step in its line. One that is there already keeps its place, and so does its
/// tenant.
pub(crate) fn join(role: Role, tenant: &str, step: &StepId) -> [Write; 2] {
    [
        Write::IndexIfAbsent {
            index: keys::line(role, tenant),
            member: step.to_string(),
            score: NOW,
        },
        add_tenant(role, tenant),
    ]
}

/// Takes a claimed step out of its line, and makes its tenant's turn the last.
pub(crate) fn take(role: Role, tenant: &str, step: &StepId) -> [Write; 2] {
    [
        leave(role, tenant, step),
        Write::Index {
            index: keys::turns(role),
            member: tenant.to_owned(),
            score: NOW,
        },
    ]
}

/// Takes a step out of its line.
pub(crate) fn leave(role: Role, tenant: &str, step: &StepId) -> Write {
    Write::Unindex {
        index: keys::line(role, tenant),
        member: step.to_string(),
    }
}

fn add_tenant(role: Role, tenant: &str) -> Write {
    Write::IndexIfAbsent {
        index: keys::turns(role),
        member: tenant.to_owned(),
        score: NOW,
    }
}
