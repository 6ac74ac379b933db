//! Tests an `expect` until it holds, and says what was there if it does not.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;
use triyoke_action::{
    Expectation, Target,
    text::{quote, word},
};
use triyoke_connection::Sandbox;

use crate::{
    action_error::ActionError,
    download,
    locate::{Described, Locator, describe},
    page::{Page, tolerate},
    script::Licence,
    state::Frame,
};

const RETRY: Duration = Duration::from_millis(50);
const MAX_LISTED: usize = 12;

pub struct Expecting<'a> {
    pub page: &'a Page,
    pub sandbox: &'a Sandbox,
    pub licence: Licence,
    pub sighting: &'a mut Sighting,
}

/// What the picture of an `expect` needs to know.
#[derive(Default)]
pub struct Sighting {
    /// The frame with the element that the `expect` is about, if it found one.
    pub frame: Option<Frame>,
    /// It did not hold at once, so the page has changed since the action before.
    pub has_waited: bool,
}

/// What the page script found of a target in one frame.
#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
struct Examined {
    /// How many matches are as expected.
    count: u32,
    /// What the first of them say.
    texts: Vec<String>,
    /// How one of the other matches differs.
    difference: Option<Difference>,
    /// With no match at all: what comes closest.
    nearest: Vec<Described>,
    /// With no match at all: the text is in the page, but cannot be seen.
    is_hidden: bool,
}

/// A state of an element, or a property with its content.
#[derive(Deserialize)]
struct Difference(String, Option<String>);

/// How the texts of an `order` stand in one frame.
#[derive(Deserialize)]
struct Ordered {
    holds: bool,
    /// Those that were found, as they are read.
    found: Vec<String>,
    missing: Vec<String>,
}

/// By how many pixels the page is wider than the viewport, and what sticks out.
#[derive(Deserialize)]
pub struct Overflow {
    pixels: u64,
    viewport: u64,
    culprit: Option<Described>,
}

impl Expecting<'_> {
    pub async fn expect(&mut self, expectation: &Expectation) -> Result<(), ActionError> {
        self.validate_colours(expectation).await?;
        let start = Instant::now();
        loop {
            self.sighting.frame = None;
            match self.verify(expectation).await {
                Err(ActionError::Refused(_) | ActionError::Protocol(_))
                    if start.elapsed() < expectation.patience =>
                {
                    self.sighting.has_waited = true;
                    tokio::time::sleep(RETRY).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// No element has a colour that does not exist, which must not pass for its absence.
    async fn validate_colours(&self, expectation: &Expectation) -> Result<(), ActionError> {
        let traits = &expectation.traits;
        for colour in traits.color.iter().chain(&traits.background) {
            let frame = self.page.main_frame()?;
            if tolerate(self.page.run(&frame, "isColour", json!([colour])).await)? == Some(false) {
                return Err(ActionError::Forbidden(format!(
                    r##"{} is not a CSS colour; give one such as "#b91c1c" or "red""##,
                    quote(colour, 60)
                )));
            }
        }
        Ok(())
    }

    async fn verify(&mut self, expectation: &Expectation) -> Result<(), ActionError> {
        if let Some(wanted) = &expectation.download {
            download::verify(self.page, self.sandbox, wanted).await?;
        }
        // The script comes early, so that one which is forbidden is told so whatever else fails.
        if let Some(js) = &expectation.js {
            let result = self.page.evaluate(js, self.licence).await?;
            if !result.truthy {
                return ActionError::refused(format!("the script gave {}", result.shown()));
            }
        }
        let (url, is_error_page) = self.page.tab(|tab| (tab.url.clone(), tab.is_error_page))?;
        if expectation
            .url
            .as_ref()
            .is_some_and(|part| !url.contains(part))
        {
            return ActionError::refused(format!("the URL is {}", quote(&url, 200)));
        }
        let holds_on_nothing =
            expectation.absent || expectation.count == Some(0) || expectation.fits;
        if holds_on_nothing && (is_error_page || url == "about:blank") {
            return ActionError::refused("no page is loaded, so this shows nothing");
        }
        if expectation.fits
            && let Some(overflow) = self.page.overflow().await?
        {
            return ActionError::refused(overflow.to_string());
        }
        if let Some(target) = &expectation.target {
            let examined = self.examine(expectation).await?;
            examined
                .judge(target, expectation)
                .map_err(ActionError::Refused)?;
        }
        if expectation.order.is_empty() {
            return Ok(());
        }
        self.verify_order(expectation).await
    }

    /// Sums up what all frames have of the target.
    async fn examine(&mut self, expectation: &Expectation) -> Result<Examined, ActionError> {
        let mut all = Examined::default();
        for (frame, one) in self.ask::<Examined>("examine", expectation).await? {
            let is_first_match = one.count > 0 && all.count == 0;
            let is_first_miss = one.difference.is_some() && self.sighting.frame.is_none();
            if is_first_match || is_first_miss {
                self.sighting.frame = Some(frame);
            }
            all.count = all.count.saturating_add(one.count);
            all.texts.extend(one.texts);
            all.difference = all.difference.or(one.difference);
            all.nearest.extend(one.nearest);
            all.is_hidden |= one.is_hidden;
        }
        Ok(all)
    }

    async fn verify_order(&mut self, expectation: &Expectation) -> Result<(), ActionError> {
        let frames = self.ask::<Ordered>("order", expectation).await?;
        let best = frames
            .into_iter()
            .min_by_key(|(_, ordered)| (!ordered.holds, ordered.missing.len()));
        let Some((frame, ordered)) = best else {
            return ActionError::refused("the page cannot be read");
        };
        self.sighting.frame = Some(frame);
        ordered.judge().map_err(ActionError::Refused)
    }

    /// Runs an operation in each frame that may hold the expectation's target.
    async fn ask<T: serde::de::DeserializeOwned>(
        &self,
        operation: &str,
        expectation: &Expectation,
    ) -> Result<Vec<(Frame, T)>, ActionError> {
        let (frames, target) = match &expectation.target {
            Some(target) if target.nth.is_some() => {
                let locator = Locator {
                    page: self.page,
                    gives_input: false,
                };
                let (frame, local) = locator.narrow(target).await?;
                (vec![frame], Some(local))
            }
            target => (self.page.frames().await?, target.clone()),
        };
        let args = json!([target, expectation.traits, expectation.order]);
        let mut answers = Vec::new();
        for frame in frames {
            let outcome = self.page.run(&frame, operation, args.clone()).await;
            // An unreadable main frame must not pass for an absent element.
            let answer = match frame.parent {
                None => Some(outcome?),
                Some(_) => tolerate(outcome)?,
            };
            answers.extend(answer.map(|answer| (frame, answer)));
        }
        Ok(answers)
    }
}

impl Page {
    /// None if the page needs no scrolling sideways.
    pub async fn overflow(&self) -> Result<Option<Overflow>, ActionError> {
        self.run(&self.main_frame()?, "overflow", json!([])).await
    }
}

impl Examined {
    fn judge(&self, target: &Target, expectation: &Expectation) -> Result<(), String> {
        let count = self.count as usize;
        let wanted = [expectation.count, expectation.absent.then_some(0)];
        let holds = match wanted {
            [None, None] => count > 0,
            _ => wanted.into_iter().flatten().all(|wanted| wanted == count),
        };
        if holds {
            return Ok(());
        }
        let what = describe(target);
        let said = Some(list(&self.texts))
            .filter(|texts| !texts.is_empty())
            .map(|texts| format!(": {texts}"))
            .unwrap_or_default();
        Err(match (count, &self.difference) {
            (0, Some(difference)) => difference.to_string(),
            (0, None) if target.reference.is_some() => format!("{what} is stale or hidden"),
            (0, None) => format!("nothing visible matches {what}{}", self.hint()),
            (1, _) if expectation.absent => format!("it is there{said}"),
            (1, _) => format!("there is 1{said}"),
            _ => format!("there are {count}{said}"),
        })
    }

    fn hint(&self) -> String {
        let nearest: Vec<String> = self
            .nearest
            .iter()
            .take(6)
            .map(Described::to_string)
            .collect();
        match nearest.as_slice() {
            _ if self.is_hidden => "; it is in the page, but hidden".into(),
            [] => String::new(),
            [one] => format!("; the nearest is {one}"),
            several => format!("; the nearest are {}", several.join(", ")),
        }
    }
}

impl Ordered {
    fn judge(&self) -> Result<(), String> {
        let found = list(&self.found);
        let missing = list(&self.missing);
        match (found.is_empty(), missing.is_empty()) {
            _ if self.holds => Ok(()),
            (true, _) => Err(format!("nothing visible says {missing}")),
            (false, true) => Err(format!("the order is {found}")),
            (false, false) => Err(format!(
                "nothing visible says {missing}; there is only {found}"
            )),
        }
    }
}

impl std::fmt::Display for Difference {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let content = self.1.as_ref().map(|content| quote(content, 250));
        match (self.0.as_str(), content) {
            ("text", Some(text)) => write!(out, "it says {text}"),
            ("focus", Some(other)) => write!(out, "the focus is on {other}"),
            ("focus", None) => write!(out, "nothing has the focus"),
            ("background", None) => write!(out, "its background is a picture or a gradient"),
            (property, Some(content)) => write!(out, "it has the {} {content}", word(property)),
            (state, None) => write!(out, "it is {}", word(state)),
        }
    }
}

impl std::fmt::Display for Overflow {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            pixels,
            viewport,
            culprit,
        } = self;
        write!(
            out,
            "the page is {pixels} px wider than the {viewport} px viewport"
        )?;
        culprit
            .iter()
            .try_for_each(|culprit| write!(out, "; {culprit} sticks out"))
    }
}

fn list(texts: &[String]) -> String {
    let quoted = texts.iter().take(MAX_LISTED).map(|text| quote(text, 80));
    let cut = (texts.len() > MAX_LISTED).then(|| "…".to_owned());
    quoted.chain(cut).collect::<Vec<_>>().join(", ")
}
