//! The actions that look at the page: `expect`, `eval` and `screenshot`.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use triyoke_action::{
    Expectation, MAX_SIDE, Target,
    text::{json_line, quote, word},
};

use crate::{
    Screenshot,
    action_error::ActionError,
    journal::exception,
    json::string,
    locate::{Described, Locator, Portable, describe},
    page::{Page, tolerate},
};

const RETRY: Duration = Duration::from_millis(50);
const MAX_RESULT: usize = 4000;
const MAX_SLICES: u64 = 3;
const MAX_PICTURE_BYTES: usize = 1 << 20;

/// A state of an element, or a property with its content.
type Difference = (String, Option<String>);

#[derive(Deserialize)]
pub struct Evaluated {
    truthy: bool,
    json: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Examined {
    count: u32,
    near_miss: Option<Difference>,
    portable: Option<Portable>,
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
    pub async fn evaluate(&self, js: &str) -> Result<Evaluated, ActionError> {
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
        if string(&reply["exceptionDetails"]["exception"]["description"])
            .starts_with("SyntaxError: Illegal return")
        {
            reply = evaluate(format!("(async () => {{\n{js}\n}})")).await?;
        }
        let mut value = unthrown(reply)?;
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|key, _| {
                ["value", "unserializableValue", "objectId"].contains(&key.as_str())
            });
        }
        let describing = self.call(
            "Runtime.callFunctionOn",
            json!({
                "functionDeclaration": "(value) => __triyoke.result(value)",
                "arguments": [value],
                "executionContextId": self.main_frame()?.context,
                "awaitPromise": true,
                "returnByValue": true,
            }),
        );
        // A script that navigates has done its job, though its value went with the document.
        let Some(described) = tolerate(describing.await)? else {
            return Ok(Evaluated {
                truthy: false,
                json: None,
            });
        };
        self.connection.tell(
            &self.session,
            "Runtime.releaseObjectGroup",
            json!({"objectGroup": "eval"}),
        );
        serde_json::from_value(unthrown(described)?["value"].take())
            .map_err(|error| ActionError::Protocol(error.to_string()))
    }

    /// Lets entrance animations end, and returns the page's height if it can be read.
    pub async fn pose(&self) -> Result<Option<u64>, ActionError> {
        tolerate(self.run(&self.main_frame()?, "pose", json!([])).await)
    }

    /// The pictures, and a line on how their pixels relate to the page's. A full page comes in
    /// slices, since one picture would have to be scaled until its text could not be read.
    pub async fn screenshot(
        &self,
        full_height: Option<u64>,
    ) -> Result<(Vec<Screenshot>, String), ActionError> {
        let viewport = self.connection.state().viewport.clone();
        let Some(page_height) = full_height.filter(|height| *height > viewport.height) else {
            return Ok((
                vec![self.capture(json!({})).await?],
                format!("{}x{}", viewport.width, viewport.height),
            ));
        };
        let height = page_height.min(MAX_SLICES * MAX_SIDE);
        let mut slices = Vec::new();
        for top in (0..height).step_by(MAX_SIDE as usize) {
            let clip = json!({
                "x": 0,
                "y": top,
                "width": viewport.width,
                "height": MAX_SIDE.min(height - top),
                "scale": 1,
            });
            slices.push(
                self.capture(json!({"clip": clip, "captureBeyondViewport": true}))
                    .await?,
            );
        }
        let part = if height < page_height {
            format!("the top {height} of")
        } else {
            "all".to_owned()
        };
        let cut = if slices.len() > 1 {
            format!(", in slices of {MAX_SIDE}")
        } else {
            String::new()
        };
        Ok((slices, format!("{part} {page_height} px{cut}; not for x,y")))
    }

    async fn capture(&self, mut params: Value) -> Result<Screenshot, ActionError> {
        params["format"] = "jpeg".into();
        params["optimizeForSpeed"] = true.into();
        for quality in [70, 30, 5] {
            params["quality"] = quality.into();
            let reply = self.call("Page.captureScreenshot", params.clone()).await?;
            let bytes = BASE64_STANDARD.decode(string(&reply["data"]));
            let bytes = bytes.map_err(|error| ActionError::Protocol(error.to_string()))?;
            if bytes.len() <= MAX_PICTURE_BYTES {
                return Ok(Screenshot {
                    media_type: "image/jpeg",
                    bytes,
                });
            }
        }
        ActionError::refused("the picture is over 1 MiB; use a smaller viewport")
    }

    pub async fn focused(&self) -> Result<Option<Described>, ActionError> {
        Ok(tolerate(self.run(&self.main_frame()?, "focused", json!([])).await)?.flatten())
    }
}

impl Locator<'_> {
    pub async fn expect(&mut self, expectation: &Expectation) -> Result<(), ActionError> {
        let start = Instant::now();
        loop {
            match self.verify(expectation).await {
                Err(ActionError::Refused(_) | ActionError::Protocol(_))
                    if start.elapsed() < expectation.patience =>
                {
                    tokio::time::sleep(RETRY).await;
                }
                outcome => return outcome,
            }
        }
    }

    async fn verify(&mut self, expectation: &Expectation) -> Result<(), ActionError> {
        if let Some(part) = &expectation.url {
            let url = self.page.tab(|tab| tab.url.clone())?;
            if !url.contains(part) {
                return ActionError::refused(format!(
                    "the URL is {}, without {}",
                    quote(&url, 200),
                    quote(part, 200)
                ));
            }
        }
        if let Some(js) = &expectation.js {
            let result = self.page.evaluate(js).await?;
            if !result.truthy {
                return ActionError::refused(format!("the script gave {}", result.shown()));
            }
        }
        let Some(target) = &expectation.target else {
            return Ok(());
        };
        if expectation.absent
            && self
                .page
                .tab(|tab| tab.is_error_page || tab.url == "about:blank")?
        {
            return ActionError::refused("no page is loaded, so absence shows nothing");
        }
        let (count, near_miss) = self.examine(target, expectation).await?;
        let what = describe(target);
        match (
            expectation.count.or(expectation.absent.then_some(0)),
            near_miss,
        ) {
            (Some(wanted), _) if wanted == count => Ok(()),
            (Some(wanted), _) => {
                ActionError::refused(format!("{what} matches {count}, not {wanted}"))
            }
            (None, _) if count > 0 => Ok(()),
            (None, Some((state, None))) => {
                ActionError::refused(format!("{what} is {}", word(&state)))
            }
            (None, Some((property, Some(content)))) => ActionError::refused(format!(
                "{what} has the {} {}",
                word(&property),
                quote(&content, 250)
            )),
            (None, None) if target.reference.is_some() => {
                ActionError::refused(format!("{what} is stale or hidden"))
            }
            (None, None) => ActionError::refused(format!("nothing visible matches {what}")),
        }
    }

    /// How many elements in all frames are as expected, and how one of the others differs.
    async fn examine(
        &mut self,
        target: &Target,
        expectation: &Expectation,
    ) -> Result<(usize, Option<Difference>), ActionError> {
        let (frames, local) = match target.nth {
            Some(_) => self
                .narrow(target)
                .await
                .map(|(frame, local)| (vec![frame], local))?,
            None => (self.page.frames().await?, target.clone()),
        };
        let mut count = 0;
        let mut near_miss = None;
        for frame in &frames {
            let outcome = self
                .page
                .run::<Examined>(frame, "examine", json!([local, expectation.traits]))
                .await;
            // An unreadable main frame must not pass for an absent element.
            let Some(examined) = (if frame.parent.is_none() {
                Some(outcome?)
            } else {
                tolerate(outcome)?
            }) else {
                continue;
            };
            count += examined.count as usize;
            near_miss = near_miss.or(examined.near_miss);
            self.remember(target, frame, examined.portable).await?;
        }
        Ok((count, near_miss))
    }
}

fn unthrown(mut reply: Value) -> Result<Value, ActionError> {
    match reply.get("exceptionDetails") {
        Some(details) => ActionError::refused(format!("the script threw {}", exception(details))),
        None => Ok(reply["result"].take()),
    }
}
