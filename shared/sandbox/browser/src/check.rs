//! What a stored list of actions would show if it were replayed. Each function takes the tool's
//! input or the bare list.

use serde_json::Value;

use crate::{
    action::{Action, Request},
    parse::requests,
};

/// Checks that `actions` can be stored and replayed in a fresh browser, and says whether they
/// assert anything.
pub fn validate_check(actions: &Value) -> Result<bool, String> {
    let requests = requests(actions)?;
    if let Some(at) = requests.iter().position(Request::uses_refs) {
        return Err(format!(
            "action {} uses a ref, which a fresh browser will not know; use role + name",
            at + 1
        ));
    }
    Ok(requests
        .iter()
        .any(|request| matches!(request.action, Action::Expect(_))))
}

/// Whether `actions` begin by opening a page, and go on to use it.
pub fn opens_and_operates(actions: &Value) -> bool {
    requests(actions).is_ok_and(|requests| {
        let first = requests
            .iter()
            .map(|request| &request.action)
            .find(|it| !matches!(it, Action::Viewport(_)));
        matches!(first, Some(Action::Goto(_)))
            && requests.iter().any(|request| request.action.operates_app())
    })
}

/// Whether `actions` assert that something is not there, in any spelling.
pub fn expects_absence(actions: &Value) -> bool {
    let denies = |request: &Request| match &request.action {
        Action::Expect(expected) => expected.absent || expected.count == Some(0),
        _ => false,
    };
    requests(actions).is_ok_and(|requests| requests.iter().any(denies))
}
