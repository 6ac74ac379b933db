//! Finds a target's element in whichever frame holds it, and runs an operation on it.

use std::time::{Duration, Instant};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use triyoke_action::{
    Point, Target,
    text::{quote, word},
};

use crate::{
    action_error::ActionError,
    outline::no_name,
    page::{Page, tolerate},
    state::Frame,
};

/// How long an element may take to appear, be enabled or be uncovered.
const ELEMENT_PATIENCE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(50);

pub struct Locator<'a> {
    pub page: &'a Page,
    /// Input goes only to what is in reach. Looking also finds what is inert or behind a modal
    /// dialog.
    pub gives_input: bool,
}

/// An element as an error names it. With no role it is just a piece of text.
#[derive(Deserialize)]
pub struct Described {
    role: String,
    name: String,
    /// Given for a control with no name.
    hint: Option<String>,
    within: Option<String>,
}

#[derive(Deserialize)]
struct Outcome {
    problem: Option<Problem>,
    #[serde(default)]
    value: Value,
}

#[derive(Deserialize)]
struct Problem {
    kind: String,
    details: Vec<Described>,
}

impl Locator<'_> {
    /// Waits briefly for the element, and returns the operation's result and the element's frame.
    pub async fn operate<T: DeserializeOwned>(
        &self,
        target: &Target,
        operation: &str,
        argument: Value,
    ) -> Result<(T, Frame), ActionError> {
        if !target.names_element() {
            return ActionError::refused("this action needs an element, not `x` and `y` alone");
        }
        let start = Instant::now();
        loop {
            match self.attempt(target, operation, &argument).await {
                Err(ActionError::NotYet(_) | ActionError::Protocol(_))
                    if start.elapsed() < ELEMENT_PATIENCE =>
                {
                    tokio::time::sleep(RETRY).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// Says which element a target with `nth` means, as a number alone is easily miscounted.
    pub async fn identify(&self, target: &Target) -> Result<String, ActionError> {
        let (element, _): (Described, _) = self.operate(target, "placed", Value::Null).await?;
        Ok(format!("{} was {element}.", describe(target)))
    }

    /// Where in the viewport the pointer must go to land on `target`.
    pub async fn aim(&self, target: &Target, manner: Aim) -> Result<Point, ActionError> {
        if let Some(point) = target.point.filter(|_| !target.names_element()) {
            let viewport = self.page.connection.state().viewport.clone();
            if !(0.0..viewport.width as f64).contains(&point.x)
                || !(0.0..viewport.height as f64).contains(&point.y)
            {
                let size = format!("{}x{}", viewport.width, viewport.height);
                return ActionError::refused(format!(
                    "{},{} is outside the {size} viewport; scroll first",
                    point.x, point.y
                ));
            }
            return Ok(point);
        }
        let anywhere = manner == Aim::Area;
        let options = json!({
            "offset": target.point,
            "needsEnabled": manner == Aim::Press,
            "anywhere": anywhere,
        });
        let (mut point, mut frame): (Point, _) = self.operate(target, "aim", options).await?;
        let frames = self.page.tab(|tab| tab.frames.clone())?;
        while let Some(parent) = frames
            .iter()
            .find(|parent| frame.parent.as_ref() == Some(&parent.id))
        {
            let outcome: Outcome = self
                .page
                .run(parent, "lift", json!([frame.id, point, anywhere]))
                .await?;
            point = outcome.into_value(target)?;
            frame = parent.clone();
        }
        Ok(point)
    }

    /// The frame in which to look, and the target with `nth` counted within that frame.
    pub async fn narrow(&self, target: &Target) -> Result<(Frame, Target), ActionError> {
        let mut frames = self.page.frames().await?;
        let counts = self.counts(&frames, target).await?;
        if target.nth.is_none() && counts.iter().filter(|count| **count > 0).count() > 1 {
            return ActionError::refused(format!(
                "{} is in several frames; add `nth`, or use a ref",
                describe(target)
            ));
        }
        let mut nth = target
            .nth
            .filter(|_| target.reference.is_none())
            .unwrap_or(0);
        for (frame, count) in frames.iter().zip(counts) {
            if nth < count {
                return Ok((
                    frame.clone(),
                    Target {
                        nth: target.nth.map(|_| nth),
                        ..target.clone()
                    },
                ));
            }
            nth -= count;
        }
        Ok((frames.swap_remove(0), target.clone()))
    }

    async fn attempt<T: DeserializeOwned>(
        &self,
        target: &Target,
        operation: &str,
        argument: &Value,
    ) -> Result<(T, Frame), ActionError> {
        let (frame, local) = self.narrow(target).await?;
        let args = json!([operation, local, argument, self.gives_input]);
        let outcome: Outcome = self.page.run(&frame, "operate", args).await?;
        Ok((outcome.into_value(target)?, frame))
    }

    /// Matches in each frame; nothing if there is but one frame. Exact matches hide partial ones,
    /// as within a frame.
    async fn counts(&self, frames: &[Frame], target: &Target) -> Result<Vec<usize>, ActionError> {
        let mut counts: Vec<(bool, usize)> = Vec::new();
        for frame in frames.iter().filter(|_| frames.len() > 1) {
            let count = self
                .page
                .run(frame, "count", json!([target, self.gives_input]))
                .await;
            counts.push(tolerate(count)?.unwrap_or_default());
        }
        let has_exact = counts.iter().any(|&(exact, count)| exact && count > 0);
        Ok(counts
            .into_iter()
            .map(|(exact, count)| {
                if exact || !has_exact {
                    count.min(1 << 24)
                } else {
                    0
                }
            })
            .collect())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    /// The element must be enabled and uncovered.
    Press,
    /// It must be uncovered.
    Hover,
    /// Anything may lie over it, as the thing being dragged does.
    Area,
}

impl Outcome {
    fn into_value<T: DeserializeOwned>(self, target: &Target) -> Result<T, ActionError> {
        match self.problem {
            Some(problem) => Err(problem.explain(&describe(target))),
            None => serde_json::from_value(self.value)
                .map_err(|error| ActionError::Protocol(error.to_string())),
        }
    }
}

impl Problem {
    fn explain(&self, target: &str) -> ActionError {
        let details: Vec<String> = self
            .details
            .iter()
            .take(25)
            .map(Described::to_string)
            .collect();
        let first = details.first().map_or("", String::as_str);
        let all = details.join(", ");
        let rest = details.get(1..).unwrap_or_default().join(", ");
        match self.kind.as_str() {
            "missing" if all.is_empty() => {
                ActionError::NotYet(format!("nothing visible matches {target}"))
            }
            "missing" => {
                ActionError::NotYet(format!("nothing visible matches {target}; there is {all}"))
            }
            "disabled" => ActionError::NotYet(format!("{first} is disabled")),
            "covered" => ActionError::NotYet(format!("{first} is covered by {rest}")),
            "inert" => ActionError::NotYet(format!("{first} is inert or behind a modal dialog")),
            "hidden" => ActionError::NotYet(format!("{first} is hidden or off screen")),
            "noOption" => ActionError::NotYet(format!(
                "{target} cannot take that value; its options are {all}"
            )),
            "ambiguous" => ActionError::Refused(format!(
                "{target} matches several: {all}; add `within` or `nth`, or use a ref"
            )),
            "notField" => ActionError::Refused(format!(
                "{first} takes no text; to send keys, click it and type with no target"
            )),
            "readOnly" => ActionError::Refused(format!("{first} is read-only")),
            "badValue" => ActionError::Refused(format!("{first} takes {rest}")),
            "notSelect" => ActionError::Refused(format!(
                "{first} is not a <select>; click it, then click the option"
            )),
            "notToggle" => ActionError::Refused(format!("{first} has no checked state; click it")),
            _ => ActionError::Refused(format!(
                "{target} is stale: its element is gone; use a newer ref, or role + name"
            )),
        }
    }
}

impl std::fmt::Display for Described {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let within = self
            .within
            .as_ref()
            .map(|text| format!(" within {}", quote(text, 60)))
            .unwrap_or_default();
        let name = self
            .hint
            .as_deref()
            .map_or_else(|| quote(&self.name, 60), no_name);
        out.write_str(format!("{} {name}{within}", word(&self.role)).trim_start())
    }
}

/// A target as the model wrote it.
pub fn describe(target: &Target) -> String {
    if let Some(reference) = target.reference {
        return format!("e{reference}");
    }
    let parts = [
        target.role.as_deref().map(word),
        target.name.as_ref().map(|name| quote(name, 100)),
        target
            .text
            .as_ref()
            .map(|text| format!("text {}", quote(text, 100))),
        target
            .within
            .as_ref()
            .map(|text| format!("within {}", quote(text, 100))),
        target.nth.map(|nth| format!("nth {nth}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
