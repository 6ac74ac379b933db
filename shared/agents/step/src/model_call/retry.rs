//! Repeats a model call that has failed, for as long as that makes sense.

use std::time::Duration;

use async_trait::async_trait;
use triyoke_model::{CallError, CallErrorKind, ModelInfo};
use triyoke_runs::Batch;

use super::spending::QUIET_WAIT;
use crate::{context::StepContext, interrupt::Result, settings::AgentSettings};

/// Apps do not wait long, so their provider counts as down sooner than an agent's.
const APP_RETRIES: u32 = 2;

/// Who makes a model call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// The step's agent. It shares rate limits with all workers, and its retries are shown.
    Agent,
    /// The app that is being built.
    App,
}

/// A model call that can be made again.
#[async_trait]
pub trait ModelCall: Send {
    type Reply: Send;

    /// Reserves, calls and settles once. `pending` is stored with the reservation.
    async fn attempt(&mut self, pending: &mut Batch) -> Result<Result<Self::Reply, CallError>>;
}

/// Why a call got no reply.
pub enum NoReply {
    /// An error that no retry mends.
    Failed(CallError),
    /// The retries are used up, or the next wait is too long. The run should pause this long.
    Down { error: CallError, pause: Duration },
    /// The provider has asked for a rest of this length, which is too long to wait for.
    Resting(Duration),
}

/// What follows a failed attempt that may succeed later.
#[derive(Debug, PartialEq)]
struct Backoff {
    /// The time until the provider should be called again.
    wait: Duration,
    /// How long the run pauses, if the step gives up and does not wait.
    pause: Option<Duration>,
}

impl StepContext {
    /// Makes `call` to the model `info`. `pending` is stored before the call, or before any wait.
    pub async fn call_model<C: ModelCall>(
        &self,
        caller: Caller,
        info: &ModelInfo,
        mut call: C,
        pending: &mut Batch,
    ) -> Result<Result<C::Reply, NoReply>> {
        let is_agent = caller == Caller::Agent;
        let mut retries = 0;
        loop {
            if is_agent && let Some(rest) = self.wait_out_rest(&info.provider, pending).await? {
                return Ok(Err(NoReply::Resting(rest)));
            }
            let error = match call.attempt(pending).await? {
                Ok(reply) => return Ok(Ok(reply)),
                Err(error) => error,
            };
            let jitter = rand::random_range(0.5..=1.0);
            let backoff = backoff(self.settings(), caller, error.kind, retries, jitter);
            let Some(Backoff { wait, pause }) = backoff else {
                return Ok(Err(NoReply::Failed(error)));
            };
            if is_agent && matches!(error.kind, CallErrorKind::RateLimited { .. }) {
                self.share_rest(&info.provider, wait).await?;
            }
            if let Some(pause) = pause {
                return Ok(Err(NoReply::Down { error, pause }));
            }
            if is_agent {
                let seconds = wait.as_secs_f64();
                let text = format!("{}: {error}; trying again in {seconds:.1} s", info.id());
                self.notify(&text).await?;
            }
            self.wait(wait).await?;
            retries += 1;
        }
    }

    /// Waits until `provider` may be called. Returns what is left of a rest that is too long.
    async fn wait_out_rest(&self, provider: &str, pending: &mut Batch) -> Result<Option<Duration>> {
        let settings = self.settings();
        loop {
            let rest = self.services.rest_left(provider);
            if rest.is_zero() {
                return Ok(None);
            }
            if rest > settings.longest_wait {
                return Ok(Some(rest));
            }
            if rest >= QUIET_WAIT {
                let seconds = rest.as_secs_f64();
                let text = format!("{provider} is rate limited; waiting {seconds:.1} s");
                pending.event(self.notice(&text));
            }
            self.flush(pending).await?;
            self.wait(rest + settings.retry_wait.mul_f64(rand::random()))
                .await?;
        }
    }

    /// Tells this process and all other workers to leave `provider` alone for a while.
    async fn share_rest(&self, provider: &str, rest: Duration) -> Result<()> {
        self.services.note_rest(provider, rest);
        let left = self.services.rest_left(provider);
        Ok(self.services.runs.rest_provider(provider, left).await?)
    }
}

/// Decides what follows a failure, after `retries` earlier ones. None if no retry can mend it.
/// `jitter` scales the wait, which keeps workers from all calling at once.
fn backoff(
    settings: &AgentSettings,
    caller: Caller,
    kind: CallErrorKind,
    retries: u32,
    jitter: f64,
) -> Option<Backoff> {
    let (CallErrorKind::Transient { retry_after } | CallErrorKind::RateLimited { retry_after }) =
        kind
    else {
        return None;
    };
    let asked_for = retry_after.unwrap_or_default();
    let doubled = settings.retry_wait.saturating_mul(1 << retries.min(16));
    let wait = asked_for.max(doubled.min(settings.longest_wait).mul_f64(jitter));
    let (most_retries, shortest_pause) = match caller {
        Caller::Agent => (settings.retries, asked_for),
        Caller::App => (APP_RETRIES, wait),
    };
    let gives_up = retries >= most_retries || wait > settings.longest_wait;
    Some(Backoff {
        wait,
        pause: gives_up.then_some(shortest_pause.max(settings.outage_pause)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The wait and the pause in seconds, under the default settings.
    fn decide(
        caller: Caller,
        retry_after: Option<u64>,
        retries: u32,
        jitter: f64,
    ) -> (u64, Option<u64>) {
        let kind = CallErrorKind::Transient {
            retry_after: retry_after.map(Duration::from_secs),
        };
        let Backoff { wait, pause } =
            backoff(&AgentSettings::default(), caller, kind, retries, jitter).unwrap();
        (wait.as_secs(), pause.map(|pause| pause.as_secs()))
    }

    #[test]
    fn the_wait_doubles_up_to_the_longest_and_jitter_shortens_it() {
        let wait = |retries| decide(Caller::Agent, None, retries, 1.0).0;
        assert_eq!([0, 1, 5, 7, u32::MAX].map(wait), [1, 2, 32, 90, 90]);
        assert_eq!(decide(Caller::Agent, None, 5, 0.5), (16, None));
    }

    #[test]
    fn an_app_gives_up_sooner_than_an_agent() {
        assert_eq!(decide(Caller::App, None, 1, 1.0).1, None);
        assert_eq!(decide(Caller::App, None, 2, 1.0).1, Some(120));
        assert_eq!(decide(Caller::Agent, None, 5, 1.0).1, None);
        assert_eq!(decide(Caller::Agent, None, 6, 1.0).1, Some(120));
    }

    #[test]
    fn a_providers_own_wait_is_kept_and_a_long_one_pauses_the_run() {
        for caller in [Caller::Agent, Caller::App] {
            assert_eq!(decide(caller, Some(90), 0, 0.5), (90, None));
            assert_eq!(decide(caller, Some(91), 0, 0.5), (91, Some(120)));
            assert_eq!(decide(caller, Some(600), 0, 0.5), (600, Some(600)));
        }
    }

    #[test]
    fn only_a_passing_error_is_retried() {
        use CallErrorKind::*;
        let settings = AgentSettings::default();
        let is_retried = |kind| backoff(&settings, Caller::Agent, kind, 0, 1.0).is_some();
        assert!(is_retried(RateLimited { retry_after: None }));
        for kind in [Quota, Overflow, Unbound, Refused, Auth, Invalid] {
            assert!(!is_retried(kind), "{kind:?}");
        }
    }
}
