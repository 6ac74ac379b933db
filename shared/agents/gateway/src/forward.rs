//! Makes an app's call at the provider, on the run's budget.

use async_trait::async_trait;
use tracing::Instrument;
use triyoke_domain::Release;
use triyoke_model::{AppCall, CallError, CallErrorKind, Forwarded, Model};
use triyoke_runs::Batch;
use triyoke_step::{Caller, ChatSpan, Interrupt, ModelCall, NoReply, Result, StepContext, charge};

use crate::endpoint::WaitingCall;

/// An app's call on its way to the provider.
struct Forward<'a> {
    step: &'a StepContext,
    model: &'a Model,
    call: AppCall,
}

/// Answers the app, or interrupts the step if the call fails through no fault of the app's.
pub(crate) async fn answer(step: &StepContext, waiting: WaitingCall) -> Result<()> {
    let WaitingCall { call, reply } = waiting;
    let Some(info) = step.app_model()? else {
        return Ok(());
    };
    if reply.is_closed() {
        return Ok(());
    }
    let model = &step.models().look_up(&info.id()).await?;
    let forward = Forward { step, model, call };
    let mut pending = Batch::default();
    let cause = |error: CallError| format!("a model call of the app failed: {error}");
    let outage = |cause, at_least| Interrupt::Release(Release::Outage { cause, at_least });
    match step
        .call_model(Caller::App, model.info(), forward, &mut pending)
        .await?
    {
        Ok(answer) => {
            // The app may have hung up meanwhile.
            let _ = reply.send(answer);
            Ok(())
        }
        Err(NoReply::Failed(error)) if error.kind == CallErrorKind::Auth => {
            Err(Interrupt::blocked(cause(error)))
        }
        Err(NoReply::Failed(error)) => Err(outage(cause(error), step.settings().outage_pause)),
        Err(NoReply::Down { error, pause }) => Err(outage(cause(error), pause)),
        Err(NoReply::Resting(rest)) => {
            Err(outage(format!("{} is rate limited", info.provider), rest))
        }
    }
}

#[async_trait]
impl ModelCall for Forward<'_> {
    type Reply = Forwarded;

    async fn attempt(&mut self, pending: &mut Batch) -> Result<Result<Forwarded, CallError>> {
        let step = self.step;
        let info = self.model.info();
        let longest = info.max_output.min(step.settings().max_reply_tokens).max(1);
        let wanted = self.call.max_tokens.clamp(1, longest);
        let (ticket, max_tokens) = step
            .reserve_call(info, self.call.most_tokens, wanted, pending)
            .await?;

        let chat = ChatSpan::begin(step, "app", info, max_tokens);
        let result = self
            .model
            .forward(self.call.clone(), max_tokens)
            .instrument(chat.span.clone())
            .await;
        let (billing, error) = match &result {
            Ok(answer) => (answer.billing, answer.failure.clone()),
            Err(error) => (error.billing, Some(error.clone())),
        };
        let charge = charge(info, billing, max_tokens);
        chat.end(charge, error.as_ref().map(|error| &error.kind));

        let mut batch = Batch::default();
        batch.event(step.action(&format!("the app called {}", info.id()), None));
        step.settle_call(ticket, charge, batch).await?;
        Ok(match error {
            Some(error) if !is_apps_mistake(error.kind) => Err(error),
            _ => result,
        })
    }
}

/// Whether the app is told of an error, as the provider would tell it.
fn is_apps_mistake(kind: CallErrorKind) -> bool {
    matches!(
        kind,
        CallErrorKind::Invalid
            | CallErrorKind::Overflow
            | CallErrorKind::Unbound
            | CallErrorKind::Refused
    )
}
