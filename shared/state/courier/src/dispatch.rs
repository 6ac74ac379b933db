//! Claims outboxes that are due and sends their announcements, whatever the channel.

use std::{collections::HashSet, time::Duration};

use tokio::{task::JoinSet, time::Instant};
use tokio_util::sync::CancellationToken;
use triyoke_domain::RunId;
use triyoke_runs::{Announcement, Channel, Outbox, Result, RunsError, SendOutcome, now};

use crate::{
    Courier,
    error::SendError,
    event::{CloudEvent, routing_key},
    retry::{Next, next},
};

/// How soon retries, and announcements that another process left, are noticed. This process's own
/// are noticed at once.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Under load, this lets a run's announcements gather, so that one claim sends several.
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);
const AFTER_ERROR: Duration = Duration::from_secs(3);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);

impl Courier {
    /// Sends events, replies, webhooks and deliveries until `shutdown`. No channel waits for
    /// another.
    pub async fn deliver(&self, shutdown: CancellationToken) {
        futures::future::join_all(Channel::ALL.map(|channel| self.serve(channel, &shutdown))).await;
    }

    /// Returns once all that the run has to send has been tried, for a process that is about to
    /// exit. It works with or without [`Self::deliver`]. What fails is in the run's events, and is
    /// retried by the next courier to run.
    pub async fn flush(&self, id: &RunId) -> Result<()> {
        let mut tried = Vec::new();
        while let Some(channel) = self
            .runs
            .unsent_channels(id)
            .await?
            .into_iter()
            .find(|it| !tried.contains(it))
        {
            match self.runs.claim_outbox(channel, id, true).await? {
                Some(outbox) => {
                    self.send_all(outbox, &CancellationToken::new()).await?;
                    tried.push(channel);
                }
                None => tokio::time::sleep(BETWEEN_LOOKS * 5).await,
            }
        }
        Ok(())
    }

    async fn serve(&self, channel: Channel, shutdown: &CancellationToken) {
        let mut posted = self.runs.watch_outboxes();
        let mut tasks = JoinSet::new();
        let mut active = HashSet::new();
        let slots = slots(channel);
        while let Some(due) = shutdown
            .run_until_cancelled(self.runs.due_outboxes(channel, slots))
            .await
        {
            let due = due
                .inspect_err(|error| tracing::warn!(%error, "cannot look for announcements"))
                .unwrap_or_default();
            let has_backlog = due.len() + tasks.len() >= slots;
            for id in due {
                if tasks.len() < slots && !active.contains(&id) {
                    active.insert(id.clone());
                    tasks.spawn(self.clone().claim_and_send(channel, id, shutdown.clone()));
                }
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
            tokio::select! {
                _ = posted.changed() => {}
                () = tokio::time::sleep(LOOK_EVERY) => {}
                () = shutdown.cancelled() => {}
                Some(ended) = tasks.join_next(), if has_backlog => forget(&mut active, ended),
            }
            while let Some(ended) = tasks.try_join_next() {
                forget(&mut active, ended);
            }
        }
        // Claims that cannot be given back in time lapse by themselves.
        let _ = tokio::time::timeout(SHUTDOWN_GRACE * 2, async {
            while tasks.join_next().await.is_some() {}
        })
        .await;
    }

    async fn claim_and_send(
        self,
        channel: Channel,
        id: RunId,
        shutdown: CancellationToken,
    ) -> RunId {
        let sending = async {
            let Some(outbox) = self.runs.claim_outbox(channel, &id, false).await? else {
                return Ok(());
            };
            self.send_all(outbox, &shutdown).await
        };
        match sending.await {
            Ok(()) | Err(RunsError::Fenced | RunsError::NotFound(_)) => {}
            Err(error) => {
                tracing::warn!(run = %id, %channel, %error, "announcements stay in their outbox");
                shutdown
                    .run_until_cancelled(tokio::time::sleep(AFTER_ERROR))
                    .await;
            }
        }
        id
    }

    /// Sends announcements in order, until none is left or one has to wait.
    async fn send_all(&self, mut outbox: Outbox, shutdown: &CancellationToken) -> Result<()> {
        let renew_every = self.runs.timing().renew_every;
        let mut renewals = tokio::time::interval_at(Instant::now() + renew_every, renew_every);
        loop {
            for announcement in outbox.unsent().await? {
                let channel = outbox.channel;
                let mut sending = std::pin::pin!(self.send(channel, &announcement));
                let mut stopping = std::pin::pin!(grace(shutdown));
                let outcome = loop {
                    tokio::select! {
                        outcome = &mut sending => break outcome,
                        _ = renewals.tick() => outbox.save(None).await?,
                        () = &mut stopping => return outbox.postpone(Duration::ZERO, None).await,
                    }
                };
                let outcome = outcome.map_err(|error| self.logged(error, &outbox));
                let at_least = match outcome {
                    Err(SendError::Limited { rest, .. }) => rest,
                    _ => Duration::ZERO,
                };
                match next(
                    channel,
                    outcome,
                    outbox.failures(),
                    now() - announcement.at,
                    &self.settings,
                ) {
                    Next::Pass(sent) => {
                        outbox.pass();
                        if sent.is_some() {
                            outbox.save(sent).await?;
                        }
                    }
                    Next::Retry(wait, sent) => {
                        outbox.count_failure();
                        let wait = wait.mul_f64(rand::random_range(0.8..1.0));
                        return outbox.postpone(wait.max(at_least), sent).await;
                    }
                    Next::Defer(wait) => return outbox.postpone(wait, None).await,
                }
            }
            if outbox.close().await? {
                return Ok(());
            }
        }
    }

    async fn send(
        &self,
        channel: Channel,
        announcement: &Announcement,
    ) -> Result<Option<SendOutcome>, SendError> {
        let broker = self.runs.broker();
        let event = CloudEvent::of(announcement, self.settings.dashboard_url.as_ref());
        match (channel, &announcement.to) {
            (Channel::Delivery, _) => return self.push_app(announcement).await.map(Some),
            (Channel::Webhook, _) => self.call_webhook(announcement).await?,
            // A process with no RabbitMQ can share a store with those that have one.
            _ if broker.is_local() => return Err(SendError::NotTried),
            (_, Some(address)) => {
                broker
                    .reply(
                        &address.reply_to,
                        event.message(address.correlation_id.clone()),
                    )
                    .await?
            }
            (_, None) => {
                broker
                    .emit(&routing_key(announcement), event.message(None))
                    .await?
            }
        }
        Ok(None)
    }

    /// Masks the error's reason, since a server can quote what it was sent, and logs it.
    fn logged(&self, error: SendError, outbox: &Outbox) -> SendError {
        error.reworded(|reason| {
            let reason = self.runs.mask().apply(reason.to_owned());
            let Outbox { run, channel, .. } = outbox;
            tracing::warn!(%run, %channel, reason, "an announcement did not arrive");
            reason
        })
    }
}

/// Ends a little after `shutdown`, which lets work that is nearly done finish.
pub(crate) async fn grace(shutdown: &CancellationToken) {
    shutdown.cancelled().await;
    tokio::time::sleep(SHUTDOWN_GRACE).await;
}

/// How many outboxes one process sends at once. A delivery holds its repository in memory.
fn slots(channel: Channel) -> usize {
    match channel {
        Channel::Delivery => 4,
        Channel::Events | Channel::Replies => 32,
        Channel::Webhook => 128,
    }
}

/// Takes an ended task's run out of `active`. After a panic it is not known which run that is.
/// Forgetting all is safe, because claims exclude each other.
fn forget(active: &mut HashSet<RunId>, ended: Result<RunId, tokio::task::JoinError>) {
    match ended {
        Ok(id) => drop(active.remove(&id)),
        Err(_) => active.clear(),
    }
}
