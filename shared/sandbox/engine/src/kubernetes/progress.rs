//! What a starting pod's status means for the worker that waits for it.

use std::net::IpAddr;

use k8s_openapi::api::core::v1::{ContainerState, ContainerStateTerminated, PodStatus};
use triyoke_connection::NOT_CUT_OFF;

use crate::EngineError;

/// Reasons for waiting that no amount of waiting mends.
const HOPELESS: [&str; 3] = [
    "InvalidImageName",
    "ErrImageNeverPull",
    "CreateContainerConfigError",
];
/// A shell's statuses for a program that it cannot run or find, and the runtime's for one that it
/// cannot start.
const CANNOT_RUN: [i32; 3] = [126, 127, 128];

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Progress {
    /// With what it waits for.
    Waiting(String),
    Running(IpAddr),
}

pub(super) fn progress(status: PodStatus) -> Result<Progress, EngineError> {
    let containers = [status.init_container_statuses, status.container_statuses]
        .into_iter()
        .flatten()
        .flatten();
    let mut states = containers
        .filter_map(|container| container.state)
        .peekable();
    while states
        .next_if(|state| {
            state
                .terminated
                .as_ref()
                .is_some_and(|end| end.exit_code == 0)
        })
        .is_some()
    {}
    let state = states.next().unwrap_or_default();
    let is_last = states.next().is_none();
    let has_ended = matches!(status.phase.as_deref(), Some("Failed" | "Succeeded"));
    match state {
        // The node turned the pod away or evicted it.
        _ if has_ended && status.reason.is_some() => {
            Err(not_started(words(status.reason, status.message)))
        }
        ContainerState {
            terminated: Some(end),
            ..
        } => Err(failure(end)),
        _ if has_ended => Err(not_started("its pod ended")),
        ContainerState {
            waiting: Some(wait),
            ..
        } => match wait.reason.as_deref().unwrap_or_default() {
            reason if HOPELESS.contains(&reason) => {
                Err(EngineError::BrokenPod(words(wait.reason, wait.message)))
            }
            "ImagePullBackOff" => Err(not_started(words(wait.reason, wait.message))),
            _ => Ok(Progress::Waiting(words(wait.reason, wait.message))),
        },
        ContainerState {
            running: Some(_), ..
        } => {
            let address = status
                .pod_ip
                .filter(|_| is_last)
                .and_then(|address| address.parse().ok());
            Ok(address.map_or_else(
                || Progress::Waiting("it is initializing".to_owned()),
                Progress::Running,
            ))
        }
        _ => {
            let unmet = status
                .conditions
                .into_iter()
                .flatten()
                .find(|condition| condition.status == "False");
            let cause = unmet.map(|condition| words(condition.reason, condition.message));
            Ok(Progress::Waiting(
                cause.unwrap_or_else(|| "no node has started it".to_owned()),
            ))
        }
    }
}

pub(super) fn not_started(cause: impl Into<String>) -> EngineError {
    EngineError::ClusterBusy {
        action: "start a sandbox",
        cause: cause.into(),
    }
}

fn failure(end: ContainerStateTerminated) -> EngineError {
    let cause = words(
        Some(format!("it exited with status {}", end.exit_code)),
        end.message.or(end.reason),
    );
    match end.exit_code {
        code if code == i32::from(NOT_CUT_OFF) => EngineError::OpenNetwork,
        code if code < i32::from(NOT_CUT_OFF) || CANNOT_RUN.contains(&code) => {
            EngineError::BrokenPod(cause)
        }
        _ => not_started(cause),
    }
}

fn words(reason: Option<String>, message: Option<String>) -> String {
    let words = reason
        .into_iter()
        .chain(message)
        .collect::<Vec<_>>()
        .join(": ");
    words.replace(char::is_control, " ").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use triyoke_connection::SandboxError;

    use super::*;

    fn of(status: Value) -> Result<Progress, SandboxError> {
        Ok(progress(serde_json::from_value(status).unwrap())?)
    }

    fn of_states(init: &[Value], state: Value) -> Result<Progress, SandboxError> {
        let init: Vec<_> = init.iter().map(|state| json!({"state": state})).collect();
        of(json!({
            "podIP": "10.0.0.7",
            "initContainerStatuses": init,
            "containerStatuses": [{"state": state}],
        }))
    }

    #[test]
    fn a_pod_is_dialled_only_once_its_last_container_runs() {
        let running = json!({"running": {}});
        let done = json!({"terminated": {"exitCode": 0}});
        let early = of_states(std::slice::from_ref(&running), json!({"waiting": {}}));
        assert!(matches!(early, Ok(Progress::Waiting(_))));
        assert_eq!(
            of_states(&[done], running),
            Ok(Progress::Running([10, 0, 0, 7].into()))
        );
    }

    #[test]
    fn a_full_cluster_is_waited_for_with_its_reason() {
        let condition = json!({
            "type": "PodScheduled",
            "status": "False",
            "reason": "Unschedulable",
            "message": "full",
        });
        assert_eq!(
            of(json!({"conditions": [condition]})),
            Ok(Progress::Waiting("Unschedulable: full".into()))
        );
    }

    #[test]
    fn what_may_pass_is_an_outage() {
        for result in [
            of(json!({"phase": "Failed", "reason": "Evicted"})),
            of_states(&[], json!({"waiting": {"reason": "ImagePullBackOff"}})),
            of_states(&[], json!({"terminated": {"exitCode": 137}})),
        ] {
            assert!(
                matches!(result, Err(SandboxError::Unavailable(_))),
                "{result:?}"
            );
        }
    }

    #[test]
    fn what_the_operator_must_mend_is_named() {
        for (state, words) in [
            (
                json!({"waiting": {"reason": "InvalidImageName"}}),
                "InvalidImageName",
            ),
            (
                json!({"terminated": {"exitCode": 127, "message": "no daemon\n"}}),
                "127: no daemon.",
            ),
            (
                json!({"terminated": {"exitCode": NOT_CUT_OFF}}),
                "NetworkPolicy",
            ),
        ] {
            let result = of_states(&[], state);
            assert!(
                matches!(&result, Err(SandboxError::Setup(text)) if text.contains(words)),
                "{result:?}"
            );
        }
    }
}
