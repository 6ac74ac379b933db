//! Gets one reply from a model: within the run's caps, through retries, and from the fallback if
//! need be.

use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;
use tracing::Instrument;
use triyoke_domain::{Release, text::headline};
use triyoke_model::{Ask, Billing, CallError, CallErrorKind, History, Model, ModelInfo};
use triyoke_runs::{Batch, now};
use triyoke_step::{
    Caller, ChatSpan, Interrupt, ModelCall, NoReply, Result, SHORTEST_REPLY, StepContext, charge,
};
use triyoke_transcript::{Entry, Reply, Stop, Turn, describe};

use crate::warm_cache::WarmCache;

/// How long the fallback is asked first after the role's model has refused. The history only grows,
/// so asking that model again would pay for the same refusal.
const FALLBACK_AFTER_REFUSAL: Duration = Duration::from_hours(24);

/// Asks a role's model, or its fallback, for the turns of one step.
pub(crate) struct ModelClient<'a> {
    step: &'a StepContext,
    /// The role's model, and then its fallback.
    models: Vec<Model>,
    /// Until when the fallback is asked first, so that each turn does not wait for the same
    /// retries.
    fallback_first_until: Instant,
    undercount_reported: bool,
    pub cache: WarmCache<'a>,
}

/// How asking for a turn ended.
pub(crate) enum Asked {
    /// The reply is stored and paid for.
    Replied(Box<Entry>),
    /// The provider will not take this history, for this reason.
    Unfit(String),
    /// The role's own model objects to what this history says, for this reason, and no fallback
    /// took over.
    Refused(String),
}

/// The call for one turn, to one model.
struct TurnCall<'a> {
    step: &'a StepContext,
    model: &'a Model,
    history: &'a History,
    undercount_reported: &'a mut bool,
    cache: &'a WarmCache<'a>,
}

/// How trying one model ended, when it gave no reply.
enum Setback {
    Down { cause: String, wait: Duration },
    Blocked(String),
    Refused(String),
}

impl<'a> ModelClient<'a> {
    pub async fn new(step: &'a StepContext) -> Result<Self> {
        let job = step.job();
        let role = step.role();
        let mut models = Vec::new();
        for name in [
            Some(job.model_for(role)),
            job.options(role).fallback_model.as_deref(),
        ]
        .into_iter()
        .flatten()
        {
            let model = step.models().look_up(name).await?;
            models.push(match step.settings().warm_cache_every.is_zero() {
                true => model,
                false => model.for_long_turns(),
            });
        }
        Ok(Self {
            step,
            models,
            fallback_first_until: Instant::now(),
            undercount_reported: false,
            cache: WarmCache::new(step),
        })
    }

    pub fn infos(&self) -> Vec<&ModelInfo> {
        self.models.iter().map(Model::info).collect()
    }

    /// `provider/name` of the role's own model.
    pub fn own_model(&self) -> String {
        self.models[0].info().id()
    }

    /// Asks for the next turn. `pending` is stored before the model is called, or before any wait.
    pub async fn ask(&mut self, history: &History, pending: &mut Batch) -> Result<Asked> {
        let mut models = self.models.clone();
        let fallback_first = Instant::now() < self.fallback_first_until;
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
            let fallback_first_for = match setbacks.last() {
                _ if model.info().id() != self.own_model() => Duration::ZERO,
                Some(Setback::Refused(_)) => FALLBACK_AFTER_REFUSAL,
                _ => self.step.settings().outage_pause,
            };
            self.fallback_first_until = Instant::now() + fallback_first_for;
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
        let step = self.step;
        let info = model.info();
        let call = TurnCall {
            step,
            model,
            history,
            undercount_reported: &mut self.undercount_reported,
            cache: &self.cache,
        };
        let cause = |error: CallError| format!("{}: {error}", info.id());
        let setback = match step.call_model(Caller::Agent, info, call, pending).await? {
            Ok(entry) => return Ok(Ok(Asked::Replied(Box::new(entry)))),
            Err(NoReply::Resting(wait)) => Setback::Down {
                cause: format!("{} is rate limited", info.provider),
                wait,
            },
            Err(NoReply::Down { error, pause }) => Setback::Down {
                cause: cause(error),
                wait: pause,
            },
            Err(NoReply::Failed(error)) => match error.kind {
                CallErrorKind::Overflow | CallErrorKind::Unbound => {
                    return Ok(Ok(Asked::Unfit(cause(error))));
                }
                CallErrorKind::Refused => Setback::Refused(cause(error)),
                CallErrorKind::Quota => Setback::Down {
                    cause: format!("out of quota at {}", cause(error)),
                    wait: step.settings().outage_pause,
                },
                _ => Setback::Blocked(cause(error)),
            },
        };
        Ok(Err(setback))
    }
}

#[async_trait]
impl ModelCall for TurnCall<'_> {
    type Reply = Entry;

    async fn attempt(&mut self, pending: &mut Batch) -> Result<Result<Entry, CallError>> {
        let model = self.model;
        let history = self.history;
        let step = self.step;
        let info = model.info();
        let window_left = info
            .window
            .saturating_sub(history.estimated_tokens())
            .max(SHORTEST_REPLY);
        let wanted = step
            .settings()
            .max_reply_tokens
            .min(info.max_output)
            .min(window_left);
        let (ticket, max_tokens) = step
            .reserve_call(info, history.most_tokens(info), wanted, pending)
            .await?;
        let effort = step.job().effort_for(step.role());
        let ask = Ask {
            max_tokens,
            effort,
            cache_key: format!("{}-{}", step.id().run, step.role()),
        };

        let at = now();
        let began = Instant::now();
        let chat = ChatSpan::begin(step, step.role().as_str(), info, max_tokens);
        self.cache.note(model, history, &ask).await;
        let reply = model.reply(history, ask).instrument(chat.span.clone());
        let result = self.cache.during(reply).await.and_then(unless_refused);
        let billing = match &result {
            Ok(reply) => reply.usage.map_or(Billing::Unknown, Billing::Reported),
            Err(error) => error.billing,
        };
        let charge = charge(info, billing, max_tokens);
        let spend = chat.end(charge, result.as_ref().err().map(|error| &error.kind));

        let mut batch = Batch::default();
        let result = match result {
            Ok(reply) => {
                batch.event(step.action(&gist(&reply), None));
                if let Some(warning) = undercount_warning(&reply)
                    && !*self.undercount_reported
                {
                    *self.undercount_reported = true;
                    batch.event(step.notice(&warning));
                }
                let millis = began.elapsed().as_millis() as u64;
                let entry = Entry::Replied(Turn {
                    at,
                    millis,
                    spend,
                    reply,
                });
                batch.entry(&entry);
                Ok(entry)
            }
            Err(error) => Err(error),
        };
        step.settle_call(ticket, charge, batch).await?;
        Ok(result)
    }
}

fn undercount_warning(reply: &Reply) -> Option<String> {
    let gap = reply.undercount?;
    Some(format!(
        "{} counted {} of about {} prompt tokens, so it may be cutting prompts; \
         set its window to the server's",
        reply.model, gap.counted, gap.sent
    ))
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
