//! One tab: commands that cannot hang, calls into its frames, and waiting for it to settle.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::join_all;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::{
    action_error::ActionError,
    address,
    cdp::Connection,
    json::string,
    state::{Frame, Phase, State, Tab},
};

/// A page that is silent for this long is stuck. It is long because a busy machine must not fail an
/// app.
pub const PATIENCE: Duration = Duration::from_secs(20);
const REQUEST_PATIENCE: Duration = Duration::from_secs(3);
const UPLOAD_PATIENCE: Duration = Duration::from_secs(15);
const PARSE_PATIENCE: Duration = Duration::from_secs(10);
/// Pictures and fonts get this long after the document is parsed.
const LOAD_PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(25);

#[derive(Clone)]
pub struct Page {
    pub connection: Arc<Connection>,
    pub session: String,
}

impl Page {
    pub fn current(connection: Arc<Connection>) -> Self {
        let session = connection.state().current.clone();
        Self {
            connection,
            session,
        }
    }

    pub fn tab<T>(&self, look: impl FnOnce(&mut Tab) -> T) -> Result<T, ActionError> {
        self.connection
            .state()
            .tab(&self.session)
            .map(look)
            .ok_or(ActionError::TabClosed)
    }

    /// Sends at once. The wait for the reply ends early if a dialog, a crash or a closed tab would
    /// withhold it.
    pub fn call(
        &self,
        method: &str,
        params: Value,
    ) -> impl Future<Output = Result<Value, ActionError>> {
        let reply = self.connection.call(&self.session, method, params);
        async move {
            let outcome = tokio::select! {
                biased;
                reply = reply => reply,
                obstacle = self.connection.until(|state| self.obstacle(state)) => Err(obstacle),
                () = sleep(PATIENCE) => Err(ActionError::Stuck),
            };
            outcome.map_err(|error| self.check().err().unwrap_or(error))
        }
    }

    /// Sends all of `events` in one go.
    pub async fn dispatch(
        &self,
        method: &str,
        events: impl IntoIterator<Item = Value>,
    ) -> Result<(), ActionError> {
        let replies: Vec<_> = events
            .into_iter()
            .map(|event| self.call(method, event))
            .collect();
        join_all(replies)
            .await
            .into_iter()
            .try_for_each(|reply| reply.map(drop))
    }

    pub fn is_on_app(&self) -> bool {
        self.tab(|tab| !tab.is_error_page && address::is_local(&tab.url))
            .unwrap_or_default()
    }

    /// Fails if the tab cannot take a command now.
    pub fn check(&self) -> Result<(), ActionError> {
        self.obstacle(&mut self.connection.state())
            .map_or(Ok(()), Err)
    }

    /// Runs one of the page script's operations in `frame`.
    pub async fn run<T: DeserializeOwned>(
        &self,
        frame: &Frame,
        operation: &str,
        args: Value,
    ) -> Result<T, ActionError> {
        let context = frame
            .context
            .ok_or_else(|| ActionError::Protocol("the frame has not loaded".into()))?;
        let expression = format!("__triyoke.run('{operation}',{args})");
        let params = json!({
            "expression": expression,
            "contextId": context,
            "awaitPromise": true,
            "silent": true,
        });
        let reply = self.call("Runtime.evaluate", params).await?;
        if let Some(details) = reply.get("exceptionDetails") {
            return Err(ActionError::Protocol(
                string(&details["exception"]["description"]).into(),
            ));
        }
        serde_json::from_str(string(&reply["result"]["value"]))
            .map_err(|error| ActionError::Protocol(error.to_string()))
    }

    /// Runs an operation that has no result in all frames at once.
    pub async fn in_every_frame(&self, operation: &str) -> Result<(), ActionError> {
        let frames = self.tab(|tab| tab.frames.clone())?;
        let runs = frames
            .iter()
            .map(|frame| self.run::<()>(frame, operation, json!([])));
        join_all(runs)
            .await
            .into_iter()
            .try_for_each(|outcome| tolerate(outcome).map(drop))
    }

    pub fn main_frame(&self) -> Result<Frame, ActionError> {
        self.tab(|tab| tab.frames[0].clone())
    }

    /// The main frame first, and each frame after its parent, which by then knows its element.
    pub async fn frames(&self) -> Result<Vec<Frame>, ActionError> {
        let frames = self.tab(|tab| tab.frames.clone())?;
        for frame in frames.iter().filter(|frame| !frame.adopted) {
            if let Some(parent) = frames
                .iter()
                .find(|parent| frame.parent.as_ref() == Some(&parent.id))
            {
                tolerate(self.adopt(parent, frame).await)?;
            }
        }
        Ok(frames)
    }

    /// Returns once the page has answered the last action, or has shown that it will not do so
    /// soon.
    pub async fn settle(&self) -> Result<(), ActionError> {
        let mut since = Instant::now();
        let mut is_first = true;
        loop {
            self.until(|state| (!self.is_busy(state, since.elapsed())).then_some(()))
                .await?;
            let (started, shown) = self.tab(|tab| (tab.traffic.started, tab.document))?;
            // A slow document must not use up the time for the requests that it goes on to make.
            if std::mem::take(&mut is_first)
                && !self.tab(|tab| tab.traffic.is_overdue(REQUEST_PATIENCE))?
            {
                since = Instant::now();
            }
            self.in_every_frame("settle").await?;
            let unchanged =
                self.tab(|tab| (tab.traffic.started, tab.document) == (started, shown))?;
            let is_quiet =
                unchanged && !self.is_busy(&mut self.connection.state(), since.elapsed());
            if is_quiet || since.elapsed() >= REQUEST_PATIENCE {
                return self.note_unanswered();
            }
        }
    }

    /// Waits for a state of which `look` makes something. It is also asked as time passes.
    pub async fn until<T>(
        &self,
        mut look: impl FnMut(&mut State) -> Option<T>,
    ) -> Result<T, ActionError> {
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            let outcome = self.connection.until(|state| {
                self.obstacle(state)
                    .map(Err)
                    .or_else(|| look(state).map(Ok))
            });
            if let Ok(outcome) = timeout(TICK, outcome).await {
                return outcome;
            }
        }
        Err(ActionError::Stuck)
    }

    fn obstacle(&self, state: &mut State) -> Option<ActionError> {
        if state.exited {
            return Some(ActionError::Crashed);
        }
        match state.tab(&self.session) {
            None => Some(ActionError::TabClosed),
            Some(tab) if tab.crashed => Some(ActionError::Crashed),
            Some(_) => state
                .own_tabs()
                .any(|tab| tab.dialog.is_some())
                .then_some(ActionError::Dialog),
        }
    }

    fn is_busy(&self, state: &mut State, waited: Duration) -> bool {
        let now = Instant::now();
        let is_downloading = state.downloads.is_busy();
        // A pop-up takes over, and its opener may be blocked on it.
        let Some(tab) = state
            .current_tab()
            .filter(|tab| tab.session == self.session)
        else {
            return false;
        };
        let is_loading = match tab.phase {
            Phase::Requested => true,
            Phase::Parsing => waited < PARSE_PATIENCE,
            Phase::Parsed(at) => now < at + LOAD_PATIENCE,
            Phase::Loaded => false,
        };
        let expects = is_downloading
            || tab.traffic.is_busy(now)
            || tab.expecting.is_some_and(|until| now < until);
        is_loading
            || (expects && waited < REQUEST_PATIENCE)
            || (tab.traffic.is_uploading(now) && waited < UPLOAD_PATIENCE)
    }

    fn note_unanswered(&self) -> Result<(), ActionError> {
        for request in self.tab(|tab| tab.traffic.give_up())? {
            self.connection
                .state()
                .journal
                .notice(format!("No answer yet to {request}."));
        }
        Ok(())
    }

    async fn adopt(&self, parent: &Frame, frame: &Frame) -> Result<(), ActionError> {
        let owner = self
            .call("DOM.getFrameOwner", json!({"frameId": frame.id}))
            .await?;
        let node =
            json!({"backendNodeId": owner["backendNodeId"], "executionContextId": parent.context});
        let element = self.call("DOM.resolveNode", node).await?;
        let adoption = json!({
            "objectId": element["object"]["objectId"],
            "functionDeclaration": "function (id) { __triyoke.adopt(this, id) }",
            "arguments": [{"value": frame.id}],
        });
        self.call("Runtime.callFunctionOn", adoption).await?;
        self.tab(|tab| {
            tab.frames
                .iter_mut()
                .filter(|one| one.id == frame.id)
                .for_each(|one| one.adopted = true)
        })
    }
}

/// Lets the loss of a frame pass. A frame may navigate or go away at any moment; that is no reason
/// to fail.
pub fn tolerate<T>(outcome: Result<T, ActionError>) -> Result<Option<T>, ActionError> {
    match outcome {
        Err(ActionError::Protocol(_)) => Ok(None),
        other => other.map(Some),
    }
}
