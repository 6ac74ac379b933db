//! Real mouse, touch and keyboard events.

use std::time::Duration;

use serde_json::{Value, json};
use triyoke_action::{
    Point,
    keys::{self, Key},
};

use crate::{action_error::ActionError, page::Page};

const MOUSE: &str = "Input.dispatchMouseEvent";
const KEYBOARD: &str = "Input.dispatchKeyEvent";
const TOUCH: &str = "Input.dispatchTouchEvent";
const MAX_KEYSTROKES: usize = 2000;
/// A drag makes about this many moves, so that pages see it travel.
const DRAG_MOVES: usize = 12;

impl Page {
    pub async fn hover(&self, at: Point) -> Result<(), ActionError> {
        self.dispatch(MOUSE, [mouse("mouseMoved", at, "none", 0)])
            .await
    }

    pub async fn click(
        &self,
        at: Point,
        clicks: u8,
        right: bool,
        modifiers: u8,
    ) -> Result<(), ActionError> {
        let button = if right { "right" } else { "left" };
        let presses = (1..=clicks).flat_map(|count| {
            ["mousePressed", "mouseReleased"].map(|kind| mouse(kind, at, button, count))
        });
        let mut events: Vec<Value> = std::iter::once(mouse("mouseMoved", at, "none", 0))
            .chain(presses)
            .collect();
        events
            .iter_mut()
            .for_each(|event| event["modifiers"] = modifiers.into());
        self.dispatch(MOUSE, events).await
    }

    pub async fn tap(&self, at: Point) -> Result<(), ActionError> {
        self.call(TOUCH, json!({"type": "touchStart", "touchPoints": [at]}))
            .await?;
        self.call(TOUCH, json!({"type": "touchEnd", "touchPoints": []}))
            .await
            .map(drop)
    }

    pub async fn wheel(&self, at: Point, by: Point) -> Result<(), ActionError> {
        let wheel =
            json!({"type": "mouseWheel", "x": at.x, "y": at.y, "deltaX": by.x, "deltaY": by.y});
        self.dispatch(MOUSE, [mouse("mouseMoved", at, "none", 0), wheel])
            .await?;
        // The compositor scrolls first, and the page hears of it a frame later.
        self.settle().await
    }

    pub async fn press(&self, chord: &[Key], hold: Duration) -> Result<(), ActionError> {
        let (down, up) = keys::strokes(chord);
        if hold.is_zero() {
            return self.dispatch(KEYBOARD, down.into_iter().chain(up)).await;
        }
        self.dispatch(KEYBOARD, down).await?;
        tokio::time::sleep(hold).await;
        self.dispatch(KEYBOARD, up).await
    }

    pub async fn type_keys(&self, text: &str) -> Result<(), ActionError> {
        if text.chars().count() > MAX_KEYSTROKES {
            return ActionError::refused(format!(
                "without a field as target, at most {MAX_KEYSTROKES} characters are typed"
            ));
        }
        let strokes = text
            .chars()
            .map(|character| keys::strokes(&[Key::typing(character)]));
        self.dispatch(
            KEYBOARD,
            strokes
                .flat_map(|(down, up)| down.into_iter().chain(up))
                .collect::<Vec<_>>(),
        )
        .await
    }

    /// Replaces the selection. The last character is a keystroke, for pages that listen to keys and
    /// not to input.
    pub async fn insert(&self, text: &str) -> Result<(), ActionError> {
        let Some(head) = text.strip_suffix(|last: char| last.is_ascii_graphic()) else {
            return self.insert_whole(text).await;
        };
        if !head.is_empty() {
            self.call("Input.insertText", json!({"text": head})).await?;
        }
        self.type_keys(&text[head.len()..]).await
    }

    /// Replaces the selection in one piece, as a rich-text editor needs: it may have put its caret
    /// elsewhere by the time of a keystroke. The last character's key is only let go.
    pub async fn insert_whole(&self, text: &str) -> Result<(), ActionError> {
        let Some(last) = text.chars().next_back() else {
            let delete = keys::chord("Delete").map_err(ActionError::Refused)?;
            return self.press(&delete, Duration::ZERO).await;
        };
        self.call("Input.insertText", json!({"text": text})).await?;
        // A page may take Enter for the end of the input.
        let release = (last != '\n').then(|| Key::typing(last).release());
        self.dispatch(KEYBOARD, release).await
    }

    pub async fn grab(&self, at: Point) -> Result<(), ActionError> {
        self.tab(|tab| tab.drag = None)?;
        self.dispatch(
            MOUSE,
            [
                mouse("mouseMoved", at, "none", 0),
                mouse("mousePressed", at, "left", 1),
            ],
        )
        .await
    }

    /// Moves the held button along `path`. If the page begins a drag and drop, the moves become its
    /// events.
    pub async fn carry(&self, path: &[Point]) -> Result<(), ActionError> {
        let steps = DRAG_MOVES.div_ceil(path.len().max(2) - 1);
        let mut entered = false;
        for (from, to) in path.iter().zip(&path[1..]) {
            for step in 1..=steps {
                let share = step as f64 / steps as f64;
                let at = Point {
                    x: from.x + (to.x - from.x) * share,
                    y: from.y + (to.y - from.y) * share,
                };
                let kind = if entered { "dragOver" } else { "dragEnter" };
                entered = self.drag_event(kind, at).await?;
                if !entered {
                    self.dispatch(MOUSE, [mouse("mouseMoved", at, "left", 0)])
                        .await?;
                }
            }
        }
        Ok(())
    }

    pub async fn release(&self, at: Point) -> Result<(), ActionError> {
        // A drop counts only after the element under the pointer has had a `dragover`, which
        // follows its `dragenter`.
        if self.drag_event("dragOver", at).await? {
            return self.drag_event("drop", at).await.map(drop);
        }
        self.dispatch(MOUSE, [mouse("mouseReleased", at, "left", 1)])
            .await
    }

    /// Sends nothing, and says so, unless a drag and drop is under way.
    async fn drag_event(&self, kind: &str, at: Point) -> Result<bool, ActionError> {
        let Some(data) = self.tab(|tab| tab.drag.clone())? else {
            return Ok(false);
        };
        self.call(
            "Input.dispatchDragEvent",
            json!({"type": kind, "x": at.x, "y": at.y, "data": data}),
        )
        .await?;
        Ok(true)
    }
}

fn mouse(kind: &str, at: Point, button: &str, clicks: u8) -> Value {
    let held = match (kind, button) {
        ("mouseReleased", _) | (_, "none") => 0,
        (_, "left") => 1,
        _ => 2,
    };
    json!({
        "type": kind, "x": at.x, "y": at.y, "button": button, "buttons": held, "clickCount": clicks,
        "force": if held == 0 { 0.0 } else { 0.5 },
    })
}
