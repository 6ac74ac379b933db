//! One call to the API server, and whether its failure may pass.

use std::time::Duration;

use kube::core::Status;

use crate::{EngineError, error::innermost};

/// Covers the client's own retries of 429, 503 and 504.
const DEADLINE: Duration = Duration::from_secs(30);

pub(super) async fn request<T>(
    action: &'static str,
    call: impl Future<Output = kube::Result<T>>,
) -> Result<T, EngineError> {
    let cause = match tokio::time::timeout(DEADLINE, call).await {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(kube::Error::Api(status))) if is_lasting(&status) => {
            return Err(EngineError::ClusterRefuses {
                action,
                cause: status.message,
            });
        }
        Ok(Err(kube::Error::Api(status))) => status.message,
        Ok(Err(error)) => innermost(&error),
        Err(_) => format!("its API server did not answer within {DEADLINE:?}"),
    };
    Err(EngineError::ClusterBusy { action, cause })
}

/// A full quota is a 403 like any other, told only by its words. A 401 passes when the token is
/// renewed.
fn is_lasting(status: &Status) -> bool {
    let is_full = ["exceeded quota", "status unknown for quota"]
        .iter()
        .any(|words| status.message.contains(words));
    matches!(status.code, 400 | 403 | 404 | 422) && !is_full
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_quota_and_a_server_in_trouble_pass_but_a_refusal_does_not() {
        let lasts = |code, message| is_lasting(&Status::failure(message, "").with_code(code));
        assert!(!lasts(
            403,
            "pods \"a\" is forbidden: exceeded quota: pods, requested: pods=1"
        ));
        assert!(
            [401, 409, 429, 500, 503]
                .into_iter()
                .all(|code| !lasts(code, ""))
        );
        assert!(lasts(
            403,
            "pods is forbidden: User \"a\" cannot create resource \"pods\""
        ));
        assert!(lasts(422, "Pod \"a\" is invalid"));
    }
}
