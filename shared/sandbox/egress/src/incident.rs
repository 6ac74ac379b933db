//! The connections that the proxy refused or could not make.

use std::{
    fmt,
    sync::{Mutex, PoisonError},
};

use crate::{Refusal, hosts::Target};

/// Kept of each kind, so that a flood of refusals cannot hide an outage.
const MAX_OF_A_KIND: usize = 64;

/// A request that did not get through. With these, a mirror's outage can be told from a broken app.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Incident {
    /// The rules forbid it. `reason` names the setting that would allow it.
    Refused {
        host: String,
        port: u16,
        reason: String,
    },
    /// The rules allow it, but the lookup or the connection failed, or the answer was a 5xx.
    Unreachable {
        host: String,
        port: u16,
        reason: String,
    },
}

/// The distinct incidents since they were last taken.
#[derive(Debug, Default)]
pub(crate) struct Incidents(Mutex<Vec<Incident>>);

impl Incident {
    pub(crate) fn refused(target: &Target, refusal: &Refusal) -> Self {
        let host = target.host.to_string();
        let port = target.port;
        let reason = refusal.to_string();
        match refusal {
            Refusal::Unresolved { .. } => Self::Unreachable { host, port, reason },
            _ => Self::Refused { host, port, reason },
        }
    }

    pub(crate) fn unreachable(target: &Target, cause: impl fmt::Display) -> Self {
        Self::Unreachable {
            host: target.host.to_string(),
            port: target.port,
            reason: format!("cannot reach {target}: {cause}"),
        }
    }
}

impl fmt::Display for Incident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Refused { reason, .. } | Self::Unreachable { reason, .. }) = self;
        f.write_str(reason)
    }
}

impl Incidents {
    /// Logs only what it keeps, so that a sandbox cannot flood the worker's log.
    pub fn record(&self, incident: Incident) {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let kind = std::mem::discriminant(&incident);
        let alike = kept
            .iter()
            .filter(|other| std::mem::discriminant(*other) == kind);
        if alike.count() < MAX_OF_A_KIND && !kept.contains(&incident) {
            tracing::warn!("sandbox egress: {incident}");
            kept.push(incident);
        }
    }

    pub fn take(&self) -> Vec<Incident> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
