//! From messages on the jobs queue to runs.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream::FuturesUnordered};
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;
use triyoke_broker::{BrokerError, Delivery, Message, Queue};
use triyoke_domain::{
    AdmittedJob, DEFAULT_TENANT, Job, JobError, Origin, job::Format, text::headline,
};
use triyoke_runs::{Admission, ReplyAddress, RunsError, Submission, now};

use crate::{Courier, dispatch::grace, event::CloudEvent};

const JOBS_AT_ONCE: usize = 16;
const STORE_RETRY: Duration = Duration::from_secs(1);
/// A job that cannot be stored goes back to its queue after this long, well before RabbitMQ would
/// take it back.
const HOLD_FOR: Duration = Duration::from_secs(45);

impl Courier {
    /// Turns the messages on `triyoke.jobs` into runs until `shutdown`.
    ///
    /// `precheck` sees each admitted job and its tenant, and may refuse it.
    pub async fn take_in_jobs(
        &self,
        precheck: impl Fn(&AdmittedJob, &str) -> Result<(), JobError> + Sync,
        shutdown: CancellationToken,
    ) {
        let mut consumer = self.runs.broker().consume(&Queue::Jobs);
        let mut active = FuturesUnordered::new();
        loop {
            tokio::select! {
                () = shutdown.cancelled() => break,
                Some(()) = active.next() => {}
                delivery = consumer.next(), if active.len() < JOBS_AT_ONCE => {
                    active.push(self.take_in(delivery, &precheck));
                }
            }
        }
        let finishing = async { tokio::join!(consumer.pause(), active.count()) };
        tokio::select! {
            _ = finishing => {}
            () = grace(&shutdown) => {}
        }
    }

    /// Stores or refuses one job. A delivery that is dropped unsettled goes back to the queue.
    async fn take_in(
        &self,
        delivery: Delivery,
        precheck: &impl Fn(&AdmittedJob, &str) -> Result<(), JobError>,
    ) {
        let settled = match self.store(&delivery.message, precheck).await {
            Ok(()) => delivery.ack().await,
            Err(error @ (RunsError::Refused(_) | RunsError::KeyReused(_))) => {
                self.refuse(delivery, &error).await
            }
            Err(error @ RunsError::Unreadable { .. }) => self.refuse(delivery, &error).await,
            Err(error) => {
                tracing::warn!(%error, "a job stays in its queue");
                return tokio::time::sleep(STORE_RETRY).await;
            }
        };
        if let Err(error) = settled {
            tracing::warn!(%error, "a job will be delivered again");
        }
    }

    async fn store(
        &self,
        message: &Message,
        precheck: &impl Fn(&AdmittedJob, &str) -> Result<(), JobError>,
    ) -> Result<(), RunsError> {
        let origin = origin_of(message, self.settings.require_user_id)?;
        let job = Job::parse(&message.body, Format::Json)?;
        let submission = Submission {
            job,
            origin,
            local_repo: None,
        };
        let admission = self.runs.admit(submission).await?;
        let tenant = &admission.origin().tenant;
        precheck(admission.job(), tenant)?;
        self.check(admission.job(), tenant).await?;
        let started = Instant::now();
        loop {
            match self.submit(admission.clone()).await {
                Err(error) if error.is_transient() && started.elapsed() < HOLD_FOR => {
                    tokio::time::sleep(STORE_RETRY).await
                }
                outcome => return outcome,
            }
        }
    }

    async fn submit(&self, admission: Admission) -> Result<(), RunsError> {
        let Origin {
            reply_to,
            correlation_id,
            ..
        } = admission.origin().clone();
        let submitted = self.runs.create(admission).await?;
        match reply_to.filter(|_| !submitted.created) {
            Some(reply_to) => {
                self.runs
                    .reply_again(
                        &submitted.id,
                        &ReplyAddress {
                            reply_to,
                            correlation_id,
                        },
                    )
                    .await
            }
            None => Ok(()),
        }
    }

    /// Replies first, so that a crash can repeat the refusal but not lose it.
    async fn refuse(&self, delivery: Delivery, error: &RunsError) -> Result<(), BrokerError> {
        let message = &delivery.message;
        let reason = headline(&self.runs.mask().apply(error.to_string()), 1000);
        tracing::warn!(reason, "a job is refused and goes to the dead letters");
        if let Some(reply_to) = given(&message.reply_to) {
            let refusal = CloudEvent::refusal(refusal_id(message, &reason), now(), &reason);
            match self
                .runs
                .broker()
                .reply(&reply_to, refusal.message(correlation_of(message)))
                .await
            {
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => tracing::warn!(%error, "the sender cannot be told of the refusal"),
                Ok(()) => {}
            }
        }
        delivery.dead_letter(&reason).await
    }
}

fn origin_of(message: &Message, require_user_id: bool) -> Result<Origin, JobError> {
    let tenant = given(&message.user_id).or((!require_user_id).then(|| DEFAULT_TENANT.to_owned()));
    let anonymous = || {
        JobError(
            "the message has no user_id; set it to the name that you log in to RabbitMQ with"
                .into(),
        )
    };
    // With a key of our own, asking the store again after a lost answer cannot make a second run.
    let key =
        given(&message.message_id).unwrap_or_else(|| format!("{:032x}", rand::random::<u128>()));
    Ok(Origin {
        idempotency_key: Some(key),
        reply_to: given(&message.reply_to),
        correlation_id: correlation_of(message),
        traceparent: message
            .headers
            .get("traceparent")
            .filter(|value| Origin::is_traceparent(value))
            .cloned(),
        ..Origin::of_tenant(&tenant.ok_or_else(anonymous)?)
    })
}

fn correlation_of(message: &Message) -> Option<String> {
    given(&message.correlation_id).or_else(|| given(&message.message_id))
}

/// The property, unless it is empty. Some clients send every property, with the unset ones empty.
fn given(property: &Option<String>) -> Option<String> {
    property.clone().filter(|value| !value.is_empty())
}

fn refusal_id(message: &Message, reason: &str) -> String {
    let facts = serde_json::json!([
        message.user_id,
        message.message_id,
        message.correlation_id,
        reason
    ]);
    hex::encode(
        &Sha256::new()
            .chain_update(facts.to_string())
            .chain_update(&message.body)
            .finalize()[..16],
    )
}
