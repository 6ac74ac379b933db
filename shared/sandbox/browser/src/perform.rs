//! The actions that change the page.

use std::time::Duration;

use serde_json::json;
use tokio::time::timeout;
use triyoke_action::{Emulation, Files, Point, Target, keys::Key, text::quote};
use triyoke_connection::{Command, Sandbox};
use url::Url;

use crate::{
    action_error::ActionError,
    json::string,
    locate::{Aim, Described, Locator, describe},
    login::Login,
    page::{PATIENCE, Page, tolerate},
    state::Frame,
};

const CHOOSER_PATIENCE: Duration = Duration::from_secs(3);

impl Page {
    pub async fn goto(&self, url: &Url) -> Result<(), ActionError> {
        let mut url = url.clone();
        if let Some(login) = Login::take_from(&mut url) {
            self.connection.state().network.login = Some(login);
            self.intercept().await?;
        }
        let reply = self.call("Page.navigate", json!({"url": url})).await?;
        match reply["errorText"]
            .as_str()
            .filter(|_| reply["isDownload"] != true)
        {
            // The server did answer; the page and its status are reported as any other.
            None | Some("net::ERR_HTTP_RESPONSE_CODE_FAILURE") => Ok(()),
            Some(error) => {
                self.settle().await?;
                let hint = if error.contains("CONNECTION_REFUSED") {
                    "; start the server first"
                } else {
                    ""
                };
                ActionError::refused(format!(
                    "cannot open {}: {}{hint}",
                    quote(url.as_str(), 200),
                    quote(error, 60)
                ))
            }
        }
    }

    pub async fn travel(&self, by: i64) -> Result<(), ActionError> {
        let history = self.call("Page.getNavigationHistory", json!({})).await?;
        let index = usize::try_from(history["currentIndex"].as_i64().unwrap_or_default() + by).ok();
        let Some(entry) = index.and_then(|index| history["entries"].get(index)) else {
            return ActionError::refused("the tab's history ends here");
        };
        self.call(
            "Page.navigateToHistoryEntry",
            json!({"entryId": entry["id"]}),
        )
        .await
        .map(drop)
    }

    pub async fn answer_dialog(&self, accept: bool, text: Option<&str>) -> Result<(), ActionError> {
        if self.tab(|tab| tab.dialog.take())?.is_none() {
            return ActionError::refused(
                "no alert, confirm or prompt is open; a dialog in the snapshot is clicked as usual",
            );
        }
        let suggested = self.tab(|tab| std::mem::take(&mut tab.suggested_answer))?;
        let answer = json!({"accept": accept, "promptText": text.unwrap_or(&suggested)});
        self.call("Page.handleJavaScriptDialog", answer)
            .await
            .map(drop)
    }

    pub async fn emulate(&self, emulation: &Emulation) -> Result<(), ActionError> {
        if let Some(zone) = &emulation.time_zone {
            // Tried first, so that a name which Chromium refuses is not kept for later tabs.
            self.call("Emulation.setTimezoneOverride", json!({"timezoneId": zone}))
                .await?;
        }
        self.connection.state().viewport.change(emulation);
        let commands = self.connection.state().viewport.commands();
        for (method, params) in commands {
            self.call_own_tabs(method, params).await?;
        }
        self.update_workers().await;
        Ok(())
    }

    /// Sends a command to all of the user's tabs, and waits for this one's reply.
    pub async fn call_own_tabs(
        &self,
        method: &str,
        params: serde_json::Value,
    ) -> Result<(), ActionError> {
        for other in self.sessions().iter().filter(|it| **it != self.session) {
            self.connection.tell(other, method, params.clone());
        }
        self.call(method, params).await.map(drop)
    }

    pub async fn choose_tab(&self, index: Option<usize>, close: bool) -> Result<(), ActionError> {
        let sessions = self.sessions();
        let Some(session) = index.map_or(Some(&self.session), |index| sessions.get(index)) else {
            return ActionError::refused(format!(
                "`index` must be below {}, the number of tabs",
                sessions.len()
            ));
        };
        if close {
            return Self {
                session: session.clone(),
                ..self.clone()
            }
            .close()
            .await;
        }
        self.connection.state().current.clone_from(session);
        self.connection
            .tell(session, "Page.bringToFront", json!({}));
        Ok(())
    }

    /// Works on a stuck or crashed tab too.
    pub async fn close(&self) -> Result<(), ActionError> {
        let target = self.tab(|tab| tab.target.clone())?;
        self.connection.state().forget(&self.session);
        let closing = self
            .connection
            .call("", "Target.closeTarget", json!({"targetId": target}));
        timeout(PATIENCE, closing)
            .await
            .unwrap_or(Err(ActionError::Crashed))
            .map(drop)
    }

    pub async fn focused(&self) -> Result<Option<Described>, ActionError> {
        Ok(tolerate(self.run(&self.main_frame()?, "focused", json!([])).await)?.flatten())
    }

    fn sessions(&self) -> Vec<String> {
        self.connection
            .state()
            .own_tabs()
            .map(|tab| tab.session.clone())
            .collect()
    }
}

impl Locator<'_> {
    pub async fn type_text(
        &self,
        target: Option<&Target>,
        text: &str,
        enter: bool,
    ) -> Result<(), ActionError> {
        // This comes first, so that the text is forgotten again if it proves to be a password.
        self.page.connection.state().own_trail().note_typed(text);
        let way: String = match target {
            Some(target) if target.names_element() => {
                self.operate(target, "prepareTyping", json!(text)).await?.0
            }
            _ => self.focus(target).await.map(|()| "keys".into())?,
        };
        match way.as_str() {
            "insert" => self.page.insert(text).await?,
            "editor" => self.page.insert_whole(text).await?,
            "keys" => self.page.type_keys(text).await?,
            _ => {}
        }
        if enter {
            self.page.press(&[Key::typing('\n')], Duration::ZERO).await
        } else {
            Ok(())
        }
    }

    pub async fn focus(&self, target: Option<&Target>) -> Result<(), ActionError> {
        match target {
            None => Ok(()),
            Some(target) if target.names_element() => self
                .operate::<()>(target, "focus", json!(null))
                .await
                .map(drop),
            Some(point) => self.click(point).await,
        }
    }

    pub async fn check(&self, target: &Target, checked: bool) -> Result<(), ActionError> {
        let (state, frame): (bool, _) = self.operate(target, "isChecked", json!(null)).await?;
        if state == checked {
            return Ok(());
        }
        self.click(target).await?;
        self.page.settle().await?;
        // A list may redraw or drop the row once it is ticked, so only a toggle that is still there
        // can be wrong.
        match self
            .page
            .run::<Option<bool>>(&frame, "lastToggle", json!([]))
            .await
        {
            Ok(Some(state)) if state != checked => ActionError::refused(format!(
                "{} was clicked, but its state did not change",
                describe(target)
            )),
            _ => Ok(()),
        }
    }

    pub async fn drag(&self, from: &Target, to: &Target) -> Result<(), ActionError> {
        // A wrong destination must fail before the button goes down.
        self.aim(to, Aim::Area).await?;
        let start = self.aim(from, Aim::Hover).await?;
        self.page.grab(start).await?;
        // A library may begin a drag only after a delay, and learn what it is over only after a
        // redraw.
        self.page.settle().await?;
        let end = self.aim(to, Aim::Area).await;
        let at = *end.as_ref().unwrap_or(&start);
        self.page.carry(&[start, at]).await?;
        self.page.settle().await?;
        self.page.release(at).await?;
        end.map(drop)
    }

    /// Drags along `path`, whose points are offsets inside `target` if there is one.
    pub async fn trace(&self, target: Option<&Target>, path: &[Point]) -> Result<(), ActionError> {
        let first = Target {
            point: Some(path[0]),
            ..target.cloned().unwrap_or_default()
        };
        let start = self.aim(&first, Aim::Hover).await?;
        let shift = |point: &Point| Point {
            x: point.x + start.x - path[0].x,
            y: point.y + start.y - path[0].y,
        };
        let path: Vec<Point> = path.iter().map(shift).collect();
        self.page.grab(start).await?;
        self.page.carry(&path).await?;
        self.page.release(path[path.len() - 1]).await
    }

    pub async fn scroll(
        &self,
        target: Option<&Target>,
        by: Option<Point>,
    ) -> Result<(), ActionError> {
        let viewport = self.page.connection.state().viewport.clone();
        let middle = Point {
            x: viewport.width as f64 / 2.0,
            y: viewport.height as f64 / 2.0,
        };
        let target = target.cloned().unwrap_or(Target {
            point: Some(middle),
            ..Target::default()
        });
        match by {
            Some(by) => {
                self.page
                    .wheel(self.aim(&target, Aim::Area).await?, by)
                    .await
            }
            None => self
                .operate::<()>(&target, "reveal", json!(null))
                .await
                .map(drop),
        }
    }

    pub async fn upload(
        &self,
        sandbox: &Sandbox,
        target: Option<&Target>,
        files: &Files,
    ) -> Result<(), ActionError> {
        let paths = stage(sandbox, files).await?;
        let mut input = match (target, self.page.tab(|tab| tab.chooser.take())?) {
            (Some(target), _) => self.file_input_of(target).await?,
            (None, Some(chooser)) => json!({"backendNodeId": chooser}),
            (None, None) => {
                let frame = self.page.main_frame()?;
                if !self
                    .page
                    .run::<bool>(&frame, "pickOnlyFileInput", json!([]))
                    .await?
                {
                    return ActionError::refused(
                        "give the file input, or the button that opens it, as the target",
                    );
                }
                self.picked_input(&frame).await?
            }
        };
        input["files"] = json!(paths);
        self.page.tab(|tab| tab.traffic.has_files = true)?;
        self.page
            .call("DOM.setFileInputFiles", input)
            .await
            .map(drop)
    }

    async fn click(&self, target: &Target) -> Result<(), ActionError> {
        self.page
            .click(self.aim(target, Aim::Press).await?, 1, false, 0)
            .await
    }

    async fn file_input_of(&self, target: &Target) -> Result<serde_json::Value, ActionError> {
        if let (true, frame) = self.operate(target, "pickFileInput", json!(null)).await? {
            return self.picked_input(&frame).await;
        }
        self.click(target).await?;
        let opened = self
            .page
            .until(|state| state.tab(&self.page.session)?.chooser.take());
        match timeout(CHOOSER_PATIENCE, opened).await {
            Ok(chooser) => Ok(json!({"backendNodeId": chooser?})),
            Err(_) => ActionError::refused(format!(
                "clicking {} opened no file chooser",
                describe(target)
            )),
        }
    }

    async fn picked_input(&self, frame: &Frame) -> Result<serde_json::Value, ActionError> {
        let params = json!({"expression": "__triyoke.fileInput()", "contextId": frame.context});
        let found = self.page.call("Runtime.evaluate", params).await?;
        Ok(json!({"objectId": string(&found["result"]["objectId"])}))
    }
}

/// The absolute paths of the files to upload, which exist in the sandbox.
async fn stage(sandbox: &Sandbox, files: &Files) -> Result<Vec<String>, ActionError> {
    let (script, stdin) = match files {
        Files::Paths(paths) => (
            include_str!("find-uploads.sh"),
            format!("{}\n", paths.join("\n")),
        ),
        Files::Inline { filename, content } => (
            include_str!("write-upload.sh"),
            format!("{filename}\0{content}"),
        ),
    };
    let output = sandbox.run(Command::new(script).stdin(stdin)).await?;
    if !output.exit.success() {
        return ActionError::refused(format!("cannot upload: {}", quote(output.text.trim(), 300)));
    }
    Ok(output.text.lines().map(str::to_owned).collect())
}
