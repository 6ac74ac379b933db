//! `triyoke deliver`: sends an ended run's app again.

use clap::Args;
use triyoke_domain::RunId;

use crate::{
    context::{Context, Service},
    exit::Result,
    progress::await_delivery,
    terminal::with_spinner,
};

#[derive(Args)]
pub struct Deliver {
    /// The run's id, as `triyoke list` shows it
    run: RunId,
}

impl Deliver {
    /// Exits with 0 only once the app is delivered.
    pub async fn execute(self, context: Context) -> Result {
        let id = &self.run;
        let context = context.for_run(id)?;
        let service = context.service().await?;
        service.deliver(id).await?;
        let run = match &service {
            Service::Store(node) if !context.has_workers() => {
                with_spinner("Delivering", node.courier.flush(id)).await?;
                service.view(id).await?
            }
            _ => await_delivery(&*service, id).await?,
        };
        context.answer(&run, || {
            run.delivery.iter().map(ToString::to_string).collect()
        })?;
        Ok((&run).into())
    }
}
