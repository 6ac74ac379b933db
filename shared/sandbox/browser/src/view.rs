//! What the model has been shown, so that it is next shown only what changed.

use std::collections::HashMap;

use serde_json::json;
use triyoke_action::{Target, text::quote};

use crate::{
    action_error::ActionError,
    locate::Locator,
    outline::{self, Outline},
    page::{Page, tolerate},
    state::Frame,
};

/// More refs than one reading of a frame can give out.
const REFS_PER_READING: u64 = 60_000;

/// Outlives tabs and Chromium itself, so that no ref is ever given out twice.
#[derive(Default)]
pub struct View {
    last_ref: u64,
    shown: Option<Shown>,
}

struct Shown {
    /// The session and the document that the lines are of.
    source: (String, u64),
    heading: String,
    lines: Vec<String>,
}

impl View {
    /// What changed since the page was last shown, or all of it if that is as short.
    pub async fn update(&mut self, page: &Page) -> Result<String, ActionError> {
        let now = self.read(page).await?;
        let before = self
            .shown
            .take()
            .filter(|before| before.source == now.source);
        let moved = before
            .as_ref()
            .is_none_or(|before| before.heading != now.heading);
        let heading = if moved {
            format!("{}\n", now.heading)
        } else {
            String::new()
        };
        let text = match before.and_then(|before| outline::changes(&before.lines, &now.lines)) {
            Some(changes) if changes.is_empty() => format!("{heading}The snapshot is unchanged."),
            Some(changes) => format!("{heading}Changes:\n{changes}"),
            None => format!("{}\n{}", now.heading, outline::overview(&now.lines)),
        };
        self.shown = Some(now);
        Ok(text)
    }

    /// Has the next update show the whole page.
    pub fn forget(&mut self) {
        self.shown = None;
    }

    pub async fn snapshot(
        &mut self,
        locator: &Locator<'_>,
        target: Option<&Target>,
        number: Option<usize>,
    ) -> Result<String, ActionError> {
        let cut = |lines: &[String]| match number {
            Some(number) => outline::page(lines, number).map_err(ActionError::Refused),
            None => Ok(outline::overview(lines)),
        };
        let Some(target) = target else {
            let now = self.read(locator.page).await?;
            let text = format!("{}\n{}", now.heading, cut(&now.lines)?);
            self.shown = Some(now);
            return Ok(text);
        };
        let first = self.reserve();
        let (part, _): (Outline, _) = locator.operate(target, "outline", json!(first)).await?;
        self.keep(first, &part);
        cut(&outline::lines(
            part,
            &mut self.read_children(locator.page).await?,
        ))
    }

    async fn read(&mut self, page: &Page) -> Result<Shown, ActionError> {
        let frames = page.frames().await?;
        let main = self.read_frame(page, &frames[0]).await?;
        let (url, document, is_error) =
            page.tab(|tab| (tab.url.clone(), tab.document, tab.is_error_page))?;
        let mut heading = format!("Page {}", quote(&url, 200));
        if !main.title.is_empty() {
            heading += &format!(" titled {}", quote(&main.title, 100));
        }
        if is_error {
            heading += " did not load";
        } else if main.overflow > 0 {
            heading += &format!(", {} px wider than the viewport", main.overflow);
        }
        let lines = outline::lines(main, &mut self.read_children(page).await?);
        Ok(Shown {
            source: (page.session.clone(), document),
            heading,
            lines,
        })
    }

    async fn read_children(
        &mut self,
        page: &Page,
    ) -> Result<HashMap<String, Outline>, ActionError> {
        let mut outlines = HashMap::new();
        for frame in page.frames().await?.into_iter().skip(1) {
            outlines.extend(
                tolerate(self.read_frame(page, &frame).await)?.map(|outline| (frame.id, outline)),
            );
        }
        Ok(outlines)
    }

    async fn read_frame(&mut self, page: &Page, frame: &Frame) -> Result<Outline, ActionError> {
        let first = self.reserve();
        let outline = page.run(frame, "outline", json!([first])).await?;
        self.keep(first, &outline);
        Ok(outline)
    }

    /// Sets refs aside for one reading. A reading whose answer is lost may still have given out
    /// refs, so they are counted before it starts.
    fn reserve(&mut self) -> u64 {
        let first = self.last_ref + 1;
        self.last_ref += REFS_PER_READING;
        first
    }

    fn keep(&mut self, first: u64, outline: &Outline) {
        self.last_ref = first - 1 + outline.used.min(REFS_PER_READING);
    }
}
