//! Gets one reply from a model: within the run's caps, through retries, and from the fallback if need be.

use std::time::Duration;

use tokio::time::Instant;
use tracing::Instrument;
use triyoke_domain::{Effort, Release, text::headline};
use triyoke_model::{Ask, Billing, CallError, CallErrorKind, History, Model, ModelInfo};
use triyoke_runs::{Batch, now};
use triyoke_transcript::{Reply, Stop};

use crate::{
    Interrupt, Result, StepContext,
    observing::Chat,
    spending::{QUIET_WAIT, SHORTEST_REPLY, charge},
};
use triyoke_transcript::{Entry, Turn, describe};

/// The history that a model has refused only grows, so asking it again would pay for the same refusal.
const SHUN_AFTER_REFUSAL: Duration = Duration::from_hours(24);

pub(crate) struct Asker<'a> {
    step: &'a StepContext,
    /// The role's model, and then its fallback.
    models: Vec<Model>,
    /// Until when the fallback is asked first, so that each turn does not wait for the same retries.
    shunned_until: Instant,
    undercount_reported: bool,
}

pub(crate) enum Asked {
    /// The reply is stored and paid for.
    Replied(Box<Entry>),
    /// The provider will not take this history, for this reason.
    Unfit(String),
    /// The role's own model objects to what this history says, for this reason, and no fallback took over.
    Refused(String),
}

/// How trying one model ended, when it gave no reply.
enum Setback {
    Down { cause: String, wait: Duration },
    Blocked(String),
    Refused(String),
}

impl<'a> Asker<'a> {
    pub async fn new(step: &'a StepContext) -> Result<Self> {
        let job = step.job();
        let role = step.lease.role();
        let mut models = Vec::new();
        for name in [
            Some(job.model_for(role)),
            job.options(role).fallback_model.as_deref(),
        ]
        .into_iter()
        .flatten()
        {
            models.push(step.services.models.look_up(name).await?);
        }
        Ok(Self {
            step,
            models,
            shunned_until: Instant::now(),
            undercount_reported: false,
        })
    }

    pub fn infos(&self) -> Vec<&ModelInfo> {
        self.models.iter().map(Model::info).collect()
    }

    /// `provider/name` of the role's own model.
    pub fn own_model(&self) -> String {
        self.models[0].info().id()
    }

    /// `pending` is stored before the model is called, or before any wait.
    pub async fn ask(&mut self, history: &History, pending: &mut Batch) -> Result<Asked> {
        let mut models = self.models.clone();
        let fallback_first = Instant::now() < self.shunned_until;
        if fallback_first {
            models.reverse();
        }
        let mut setbacks = Vec::new();
        for model in &models {
            if let Some(
                Setback::Down { cause, .. } | Setback::Blocked(cause) | Setback::Refused(cause),
            ) = setbacks.last()
            {
                self.step
                    .notify(&format!("{cause}; trying {}", model.info().id()))
                    .await?;
            }
            match self.ask_one(model, history, pending).await? {
                Ok(asked) => return Ok(asked),
                Err(setback) => setbacks.push(setback),
            }
            let shun_for = match setbacks.last() {
                _ if model.info().id() != self.own_model() => Duration::ZERO,
                Some(Setback::Refused(_)) => SHUN_AFTER_REFUSAL,
                _ => self.step.services.settings.outage_pause,
            };
            self.shunned_until = Instant::now() + shun_for;
        }
        if fallback_first {
            setbacks.reverse();
        }
        // An outage comes first, because it ends by itself.
        setbacks.sort_by_key(|setback| !matches!(setback, Setback::Down { .. }));
        match setbacks.swap_remove(0) {
            Setback::Down { cause, wait } => Err(Interrupt::Release(Release::Outage {
                cause,
                at_least: wait,
            })),
            Setback::Refused(cause) => Ok(Asked::Refused(cause)),
            Setback::Blocked(reason) => Err(Interrupt::blocked(reason)),
        }
    }

    async fn ask_one(
        &mut self,
        model: &Model,
        history: &History,
        pending: &mut Batch,
    ) -> Result<Result<Asked, Setback>> {
        let services = &self.step.services;
        let info = model.info();
        let settings = &services.settings;
        let id = info.id();
        let mut retries = 0;
        loop {
            let rest = services.rest_left(&info.provider);
            if rest > settings.longest_wait {
                return Ok(Err(Setback::Down {
                    cause: format!("{} is rate limited", info.provider),
                    wait: rest,
                }));
            } else if !rest.is_zero() {
                if rest >= QUIET_WAIT {
                    let text = format!(
                        "{} is rate limited; waiting {:.1} s",
                        info.provider,
                        rest.as_secs_f64()
                    );
                    pending.event(self.step.notice(&text));
                }
                self.step.flush(pending).await?;
                self.step
                    .wait(rest + settings.retry_wait.mul_f64(rand::random()))
                    .await?;
                continue;
            }
            let CallError { kind, message, .. } =
                match self.attempt(model, history, pending).await? {
                    Ok(entry) => return Ok(Ok(Asked::Replied(Box::new(entry)))),
                    Err(failure) => failure,
                };
            let cause = format!("{id}: {message}");
            let retry_after = match kind {
                CallErrorKind::Overflow | CallErrorKind::Unbound => {
                    return Ok(Ok(Asked::Unfit(cause)));
                }
                CallErrorKind::Refused => return Ok(Err(Setback::Refused(cause))),
                CallErrorKind::Auth | CallErrorKind::Invalid => {
                    return Ok(Err(Setback::Blocked(cause)));
                }
                CallErrorKind::Quota => {
                    let cause = format!("out of quota at {cause}");
                    return Ok(Err(Setback::Down {
                        cause,
                        wait: settings.outage_pause,
                    }));
                }
                CallErrorKind::Transient { retry_after }
                | CallErrorKind::RateLimited { retry_after } => retry_after,
            };
            let wait = settings.backoff(retries, retry_after);
            if matches!(kind, CallErrorKind::RateLimited { .. }) {
                services.note_rest(&info.provider, wait);
                services
                    .runs
                    .rest_provider(&info.provider, services.rest_left(&info.provider))
                    .await?;
            }
            if retries >= settings.retries || wait > settings.longest_wait {
                return Ok(Err(Setback::Down {
                    cause,
                    wait: retry_after.unwrap_or_default().max(settings.outage_pause),
                }));
            }
            retries += 1;
            self.step
                .notify(&format!(
                    "{cause}; trying again in {:.1} s",
                    wait.as_secs_f64()
                ))
                .await?;
            self.step.wait(wait).await?;
        }
    }

    /// Reserves, calls and settles once.
    async fn attempt(
        &mut self,
        model: &Model,
        history: &History,
        pending: &mut Batch,
    ) -> Result<Result<Entry, CallError>> {
        let step = self.step;
        let info = model.info();
        let window_left = info
            .window
            .saturating_sub(history.estimated_tokens())
            .max(SHORTEST_REPLY);
        let wanted = step
            .services
            .settings
            .max_reply_tokens
            .min(info.max_output)
            .min(window_left);
        let (ticket, max_tokens) = step
            .reserve_call(info, history.most_tokens(info), wanted, pending)
            .await?;
        let effort = effort(step.job().effort_for(step.lease.role()));
        let ask = Ask {
            max_tokens,
            effort,
            cache_key: format!("{}-{}", step.lease.id.run, step.lease.role()),
        };

        let at = now();
        let began = Instant::now();
        let chat = Chat::begin(step, step.lease.role().as_str(), info, max_tokens);
        let result = model
            .reply(history, ask)
            .instrument(chat.span.clone())
            .await
            .and_then(unless_refused);
        let billing = match &result {
            Ok(reply) => reply.usage.map_or(Billing::Unknown, Billing::Reported),
            Err(failure) => failure.billing,
        };
        let charge = charge(info, billing, max_tokens);
        let spend = chat.end(charge, result.as_ref().err().map(|failure| &failure.kind));

        let mut batch = Batch::default();
        let result = result.map(|reply| {
            batch.event(step.action(&gist(&reply), None));
            if let Some(gap) = reply.undercount.filter(|_| !std::mem::replace(&mut self.undercount_reported, true)) {
                batch.event(step.notice(&format!(
                    "{} counted {} of about {} prompt tokens, so it may be cutting prompts; set its window to the server's",
                    reply.model, gap.counted, gap.sent
                )));
            }
            Entry::Replied(Turn {
                at,
                millis: began.elapsed().as_millis() as u64,
                spend,
                reply,
            })
        });
        result.iter().for_each(|entry| batch.entry(entry));
        step.lease.settle(ticket, charge, batch).await?;
        Ok(result)
    }
}

fn unless_refused(reply: Reply) -> Result<Reply, CallError> {
    let Stop::Refused(why) = &reply.stop else {
        return Ok(reply);
    };
    Err(CallError {
        kind: CallErrorKind::Refused,
        message: format!("the model declined to go on ({})", headline(why, 300)),
        billing: reply.usage.map_or(Billing::Unknown, Billing::Reported),
    })
}

fn gist(reply: &Reply) -> String {
    if reply.calls.is_empty() {
        reply.text.clone()
    } else {
        reply
            .calls
            .iter()
            .map(describe)
            .collect::<Vec<_>>()
            .join("; ")
    }
}

fn effort(effort: Effort) -> triyoke_model::Effort {
    match effort {
        Effort::Low => triyoke_model::Effort::Low,
        Effort::Medium => triyoke_model::Effort::Medium,
        Effort::High => triyoke_model::Effort::High,
        Effort::Xhigh => triyoke_model::Effort::Xhigh,
        Effort::Max => triyoke_model::Effort::Max,
    }
}
