//! Keeps the provider's cache of a conversation alive while a reply or a command takes long.

use std::time::Duration;

use tokio::{
    sync::{Mutex, oneshot},
    time::{Instant, sleep_until},
};
use triyoke_model::{Ask, Billing, History, Model, Warming};
use triyoke_runs::Batch;
use triyoke_step::{ChatSpan, Result, StepContext, charge};

pub(crate) struct WarmCache<'a> {
    step: &'a StepContext,
    last: Mutex<Option<LastRequest>>,
}

/// The request whose prompt the next one will extend.
struct LastRequest {
    model: Model,
    warming: Warming,
    most_tokens: u64,
    /// When it, or its last repeat, began.
    sent: Instant,
    repeats: u32,
}

impl<'a> WarmCache<'a> {
    pub fn new(step: &'a StepContext) -> Self {
        Self {
            step,
            last: Mutex::default(),
        }
    }

    /// Notes a request that is about to be sent.
    pub async fn note(&self, model: &Model, history: &History, ask: &Ask) {
        if self.interval().is_zero() {
            return;
        }
        *self.last.lock().await = model.warming(history, ask).map(|warming| LastRequest {
            model: model.clone(),
            warming,
            most_tokens: history.most_tokens(model.info()),
            sent: Instant::now(),
            repeats: 0,
        });
    }

    /// Does `work`, and meanwhile repeats the last request whenever that is due. A repeat that is
    /// under way is awaited, since a call that is dropped counts at its worst case.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        let (working, mut done) = oneshot::channel::<()>();
        let work = async {
            let _working = working;
            work.await
        };
        let warming = async {
            let mut last = self.last.lock().await;
            while let Some(request) = &mut *last {
                tokio::select! {
                    biased;
                    _ = &mut done => return,
                    () = sleep_until(request.sent + self.interval()) => {}
                }
                // What fails here fails the turn's own next write too.
                let goes_on = self.repeat(request).await.unwrap_or(false);
                if !goes_on {
                    *last = None;
                }
            }
        };
        tokio::join!(work, warming).0
    }

    /// Reserves, calls and settles once. Returns whether another repeat is worth its price.
    async fn repeat(&self, request: &mut LastRequest) -> Result<bool> {
        let (step, info) = (self.step, request.model.info());
        let Some(ticket) = step.try_reserve_prompt(info, request.most_tokens).await? else {
            return Ok(false);
        };
        request.sent = Instant::now();
        request.repeats += 1;
        let chat = ChatSpan::begin(step, step.role().as_str(), info, 0);
        let result = request.model.warm(&request.warming).await;
        let billing = match &result {
            Ok(usage) => Billing::Reported(*usage),
            Err(error) => error.billing,
        };
        let charge = charge(info, billing, 0);
        chat.end(charge, result.as_ref().err().map(|error| &error.kind));
        step.settle_call(ticket, charge, Batch::default()).await?;
        // A prompt that the provider does not cache would be paid in full each time.
        let is_cached = result.is_ok_and(|usage| usage.input < usage.prompt() / 2);
        Ok(is_cached && request.repeats < request.warming.worth_sending)
    }

    fn interval(&self) -> Duration {
        self.step.settings().warm_cache_every
    }
}
