//! Runs a model's scripts: freely for the tool, and for a check only as far as they read.

use serde::Deserialize;
use serde_json::{Value, json};
use triyoke_action::text::{json_line, quote};

use crate::{
    action_error::ActionError,
    journal::exception,
    json::string,
    page::{Page, tolerate},
};

const MAX_RESULT: usize = 4000;
const ILLEGAL_RETURN: &str = "SyntaxError: Illegal return";
const SIDE_EFFECT: &str = "EvalError: Possible side-effect";
/// V8 watches a script only until it returns, so it cannot vouch for one with these words.
const DEFERRING: [&str; 3] = ["async", "await", "Promise"];

/// What a script may do.
#[derive(Clone, Copy)]
pub enum Licence {
    Anything,
    /// It may read, and GET from any port of the loopback but the proxy's.
    Reading {
        proxy_port: u16,
    },
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Evaluated {
    pub truthy: bool,
    json: Option<String>,
    trespass: Option<Trespass>,
}

/// The first thing that a reading script tried and may not do.
#[derive(Deserialize)]
struct Trespass {
    kind: String,
    name: String,
}

impl Evaluated {
    pub fn shown(&self) -> String {
        self.json
            .as_ref()
            .map_or("undefined".into(), |json| json_line(json, MAX_RESULT))
    }
}

impl Page {
    /// Takes an expression, statements, a function, or a body with `return`; any of them may
    /// `await`.
    pub async fn evaluate(&self, js: &str, licence: Licence) -> Result<Evaluated, ActionError> {
        let Licence::Reading { proxy_port } = licence else {
            return self.evaluate_freely(js).await;
        };
        if let Some(evaluated) = self.evaluate_without_effects(js).await? {
            return Ok(evaluated);
        }
        let reading = json!({
            "expression": format!("__triyoke.read({}, {proxy_port})", json!(js)),
            "awaitPromise": true,
            "returnByValue": true,
        });
        let evaluated = parsed(self.call("Runtime.evaluate", reading).await?)?;
        match &evaluated.trespass {
            Some(trespass) => Err(ActionError::Forbidden(trespass.explain())),
            None => Ok(evaluated),
        }
    }

    /// None unless V8 can tell that the script changes nothing. It can for the app's own functions,
    /// but it knows only some of the browser's.
    async fn evaluate_without_effects(&self, js: &str) -> Result<Option<Evaluated>, ActionError> {
        if DEFERRING.iter().any(|word| js.contains(word)) {
            return Ok(None);
        }
        let evaluate = |expression: String| {
            let params =
                json!({"expression": expression, "throwOnSideEffect": true, "objectGroup": "eval"});
            self.call("Runtime.evaluate", params)
        };
        // The block keeps the script's own constants from counting as globals.
        let mut reply = evaluate(format!("{{\n{js}\n}}")).await?;
        if thrown(&reply).starts_with(ILLEGAL_RETURN) {
            reply = evaluate(format!("(() => {{\n{js}\n}})")).await?;
        }
        if thrown(&reply).starts_with(SIDE_EFFECT)
            || thrown(&reply).starts_with("SyntaxError")
            || reply["result"]["subtype"] == "promise"
        {
            return Ok(None);
        }
        let reply = self.describe(unthrown(reply)?, true).await?;
        if thrown(&reply).starts_with(SIDE_EFFECT) {
            return Ok(None);
        }
        parsed(reply).map(Some)
    }

    async fn evaluate_freely(&self, js: &str) -> Result<Evaluated, ActionError> {
        let evaluate = |expression: String| {
            self.call(
                "Runtime.evaluate",
                json!({
                    "expression": expression,
                    "replMode": true,
                    "awaitPromise": true,
                    "userGesture": true,
                    "objectGroup": "eval",
                }),
            )
        };
        let mut reply = evaluate(js.into()).await?;
        if thrown(&reply).starts_with(ILLEGAL_RETURN) {
            reply = evaluate(format!("(async () => {{\n{js}\n}})")).await?;
        }
        // A script that navigates has done its job, though its value went with the document.
        tolerate(self.describe(unthrown(reply)?, false).await)?
            .map_or_else(|| Ok(Evaluated::default()), parsed)
    }

    /// Has the page turn a script's value into JSON, which may run more of the script's code.
    async fn describe(&self, mut value: Value, is_watched: bool) -> Result<Value, ActionError> {
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|key, _| {
                ["value", "unserializableValue", "objectId"].contains(&key.as_str())
            });
        }
        let function = if is_watched { "resultNow" } else { "result" };
        let describing = self.call(
            "Runtime.callFunctionOn",
            json!({
                "functionDeclaration": format!("(value) => __triyoke.{function}(value)"),
                "arguments": [value],
                "executionContextId": self.main_frame()?.context,
                "awaitPromise": !is_watched,
                "throwOnSideEffect": is_watched,
                "returnByValue": true,
            }),
        );
        let reply = describing.await;
        self.connection.tell(
            &self.session,
            "Runtime.releaseObjectGroup",
            json!({"objectGroup": "eval"}),
        );
        reply
    }
}

impl Trespass {
    fn explain(&self) -> String {
        let name = quote(&self.name, 100);
        let rule = "A check's script may only read, and GET with fetch; \
            work the page as a user does, with click, type and the other actions";
        match self.kind.as_str() {
            "changes" => format!("its script changes {name}. {rule}"),
            "sends" => format!("its script sends a {name} request. {rule}"),
            "leaves" => format!("its script fetches {name}, which is not the app's; give a path"),
            "callsApp" => format!(
                "its script calls the app's function {name}, which may change something. Read \
                 the app's data instead, or make the call in a script that does nothing else"
            ),
            _ => format!("its script calls {name}. {rule}"),
        }
    }
}

fn thrown(reply: &Value) -> &str {
    string(&reply["exceptionDetails"]["exception"]["description"])
}

fn parsed(reply: Value) -> Result<Evaluated, ActionError> {
    serde_json::from_value(unthrown(reply)?["value"].take())
        .map_err(|error| ActionError::Protocol(error.to_string()))
}

fn unthrown(mut reply: Value) -> Result<Value, ActionError> {
    match reply.get("exceptionDetails") {
        Some(details) => ActionError::refused(format!("the script threw {}", exception(details))),
        None => Ok(reply["result"].take()),
    }
}
