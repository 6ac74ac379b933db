use std::sync::Arc;

use async_trait::async_trait;
use triyoke_domain::{Outcome, Role};

use crate::{context::StepContext, interrupt::Result};

/// One role. It returns an outcome or an interrupt, and the runtime settles the step.
#[async_trait]
pub trait Worker: Send + Sync + 'static {
    fn role(&self) -> Role;

    /// May be dropped at any point, and is called again, here or elsewhere, until it has returned
    /// an outcome.
    async fn work(&self, step: &Arc<StepContext>) -> Result<Outcome>;
}
