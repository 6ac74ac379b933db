//! Decides whether and when an announcement is sent again.

use std::time::Duration;

use triyoke_domain::{Delivery, Millis};
use triyoke_runs::{Change, Channel, SendOutcome};

use crate::{CourierSettings, error::SendError};

const WHEN_NOT_TRIED: Duration = Duration::from_secs(3);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// What becomes of an announcement after an attempt.
#[derive(Debug, PartialEq)]
pub(crate) enum Next {
    /// It leaves the outbox: it has arrived, or is given up.
    Pass(Option<SendOutcome>),
    Retry(Duration, Option<SendOutcome>),
    /// Tried later, with no failure counted.
    Defer(Duration),
}

/// Decides what follows an attempt.
///
/// Events and replies wait for RabbitMQ without end, and try it often. Other people's servers get
/// `retry_for`.
pub(crate) fn next(
    channel: Channel,
    outcome: Result<Option<SendOutcome>, SendError>,
    failures: u32,
    age: Millis,
    settings: &CourierSettings,
) -> Next {
    let uses_broker = matches!(channel, Channel::Events | Channel::Replies);
    let is_delivery = channel == Channel::Delivery;
    match outcome {
        Ok(sent) => Next::Pass(sent),
        Err(SendError::NotTried) => Next::Defer(WHEN_NOT_TRIED),
        Err(SendError::Transient(_)) if uses_broker => Next::Retry(settings.retry_after, None),
        Err(
            SendError::Transient(reason)
            | SendError::Denied(reason)
            | SendError::Limited { reason, .. },
        ) if (age.max(0) as u128) < settings.retry_for.as_millis() => {
            let wait = settings
                .retry_after
                .saturating_mul(2u32.saturating_pow(failures))
                .min(LONGEST_WAIT);
            let notice = format!("{channel} failed and will be retried: {reason}");
            let delivery = is_delivery.then_some(Delivery::Retrying { reason });
            Next::Retry(
                wait,
                (failures == 0 || is_delivery).then_some(SendOutcome {
                    notice,
                    change: None,
                    delivery,
                }),
            )
        }
        Err(
            SendError::Transient(reason)
            | SendError::Denied(reason)
            | SendError::Limited { reason, .. }
            | SendError::Permanent(reason),
        ) => Next::Pass(Some(SendOutcome {
            notice: format!("{channel} failed for good: {reason}"),
            change: is_delivery.then(|| Change::Undelivered {
                reason: reason.clone(),
            }),
            delivery: is_delivery.then_some(Delivery::Failed { reason }),
        })),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(channel: Channel, failures: u32, age: Duration) -> Next {
        let outage = Err(SendError::Transient("down".into()));
        next(
            channel,
            outage,
            failures,
            age.as_millis() as Millis,
            &CourierSettings::default(),
        )
    }

    #[test]
    fn waits_double_up_to_an_hour_and_end_after_three_days() {
        let wait =
            |failures| match after(Channel::Webhook, failures, Duration::from_secs(71 * 3600)) {
                Next::Retry(wait, _) => wait.as_secs(),
                other => panic!("{other:?}"),
            };
        assert_eq!(
            [0, 1, 2, 9, 10, u32::MAX].map(wait),
            [5, 10, 20, 2560, 3600, 3600]
        );
        assert!(matches!(
            after(Channel::Webhook, 80, Duration::from_secs(72 * 3600)),
            Next::Pass(Some(_))
        ));
    }

    #[test]
    fn events_and_replies_outlast_any_outage() {
        for channel in [Channel::Events, Channel::Replies] {
            assert_eq!(
                after(channel, 1 << 20, Duration::from_secs(1 << 30)),
                Next::Retry(Duration::from_secs(5), None)
            );
        }
    }
}
