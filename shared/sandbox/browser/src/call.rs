//! One call of the tool: runs its actions until one fails, and writes the report.

use std::time::{Duration, Instant};

use serde_json::json;
use triyoke_action::{Action, Request, text::quote};

use crate::{
    ActionReport, Browser, BrowserError, CheckMode, Surroundings,
    action_error::ActionError,
    address,
    chromium::{Chromium, new_tab},
    expect::{Expecting, Sighting},
    locate::{Aim, Locator},
    page::Page,
    script::Licence,
    staging::Staging,
    state::{State, Tab},
    view::View,
};

/// No action starts after this much time, or after the report has grown to this size.
pub const CALL_PATIENCE: Duration = Duration::from_secs(180);
const MAX_OUTPUT_BYTES: usize = 30_000;

pub struct Call<'a> {
    pub chromium: &'a mut Chromium,
    pub view: &'a mut View,
    pub surroundings: &'a Surroundings,
    pub base_url: Option<String>,
    /// Given if the actions are a check's.
    mode: Option<CheckMode>,
    pub start: Instant,
    lines: Vec<String>,
    pub report: ActionReport,
    /// What the action that ran last saw, if it was an `expect`.
    pub sighting: Sighting,
    /// Whether the closing snapshot follows the action that runs now.
    is_closing: bool,
    /// The closing snapshot, if it was read during the last action.
    closing: Option<String>,
}

impl<'a> Call<'a> {
    pub async fn begin(
        (chromium, view): &'a mut (Chromium, View),
        browser: &'a Browser,
        mode: Option<CheckMode>,
    ) -> Result<Self, BrowserError> {
        // Empty pages must never be taken for the app's, nor the app's for empty ones.
        let has_other_pages = chromium.connection().is_some_and(|connection| {
            let state = connection.state();
            let wants_empty = Staging::of(mode).empty_pages;
            state.staging.empty_pages != wants_empty && (state.loads > 0 || !wants_empty)
        });
        if has_other_pages {
            chromium.reset().await?;
        }
        Ok(Self {
            chromium,
            view,
            surroundings: &browser.surroundings,
            base_url: browser.base_url(),
            mode,
            start: Instant::now(),
            lines: Vec::new(),
            report: ActionReport::default(),
            sighting: Sighting::default(),
            is_closing: false,
            closing: None,
        })
    }

    pub async fn run(
        mut self,
        requests: &[Request],
        show_page: bool,
    ) -> Result<ActionReport, BrowserError> {
        let mut outcome = "Done.".to_owned();
        for (at, request) in requests.iter().enumerate() {
            self.is_closing = show_page && at + 1 == requests.len();
            let stepped = if self.start.elapsed() > CALL_PATIENCE || self.is_full() {
                ActionError::refused(
                    "this call has used up its time or its output; go on in a new one",
                )
            } else {
                self.step(request).await
            };
            if let Err(error) = stepped {
                let rest = if at + 1 < requests.len() {
                    " The rest did not run."
                } else {
                    ""
                };
                let reason = self.recover(error).await?;
                outcome = format!(
                    "Action {} ({}) failed: {reason}.{rest}",
                    at + 1,
                    request.verb
                );
                break;
            }
        }
        self.lines.insert(0, outcome);
        let just_shown = !self.report.failed
            && requests
                .last()
                .is_some_and(|request| request.verb == "snapshot");
        self.conclude(show_page && !just_shown).await
    }

    pub async fn step(&mut self, request: &Request) -> Result<(), ActionError> {
        self.sighting = Sighting::default();
        let page = self.chromium.page().await?;
        page.stage(Staging::of(self.mode)).await?;
        match page.check() {
            Err(ActionError::Dialog) if request.verb == "dialog" => {}
            ready => ready?,
        }
        page.tab(|tab| tab.traffic.begin_action())?;
        let only_looks = request.action.only_looks();
        let was_on_app = page.is_on_app();
        let filled = self.surroundings.values().fill(request);
        let filled = filled.map_err(ActionError::Refused)?;
        match self.perform(&page, &filled.action).await {
            Ok(()) => {}
            // The action itself opened the dialog or closed the tab.
            Err(ActionError::Dialog | ActionError::TabClosed) if !only_looks => {}
            Err(error) => {
                // An expectation that fails on the app is as much an observation as one that holds.
                self.report.saw_page |= was_on_app
                    && request.verb == "expect"
                    && matches!(error, ActionError::Refused(_));
                return Err(error);
            }
        }
        let page = if only_looks {
            page
        } else {
            settle(page).await?
        };
        let used_app = was_on_app && !request.action.navigates();
        self.report.saw_page |= request.verb != "wait" && (page.is_on_app() || used_app);
        Ok(())
    }

    async fn perform(&mut self, page: &Page, action: &Action) -> Result<(), ActionError> {
        let locator = Locator {
            page,
            gives_input: !action.only_looks(),
        };
        let licence = self.mode.map_or(Licence::Anything, |_| Licence::Reading {
            proxy_port: self.chromium.sandbox.proxy_port(),
        });
        let is_tool = self.mode.is_none();
        let is_read = self.mode.is_none_or(|mode| mode.shows_page);
        if let Some(target) = action.aim().filter(|it| is_read && it.nth.is_some()) {
            self.say(locator.identify(target).await?);
        }
        let resolve = |url: &str| {
            address::resolve(url, self.base_url.as_deref()).map_err(ActionError::Refused)
        };
        match action {
            Action::Goto(url) => page.goto(&resolve(url)?).await?,
            Action::History(by) => page.travel(*by).await?,
            Action::Reload => drop(page.call("Page.reload", json!({})).await?),
            Action::Click {
                target,
                clicks,
                right,
                modifiers,
            } => {
                page.click(
                    locator.aim(target, Aim::Press).await?,
                    *clicks,
                    *right,
                    *modifiers,
                )
                .await?;
            }
            Action::Hover(target) => page.hover(locator.aim(target, Aim::Hover).await?).await?,
            Action::Tap(target) => page.tap(locator.aim(target, Aim::Press).await?).await?,
            Action::Type {
                target,
                text,
                enter,
            } => locator.type_text(target.as_ref(), text, *enter).await?,
            Action::Select { target, values } => drop(
                locator
                    .operate::<()>(target, "choose", json!(values))
                    .await?,
            ),
            Action::Check { target, checked } => locator.check(target, *checked).await?,
            Action::Press {
                target,
                keys,
                times,
                hold,
            } => {
                locator.focus(target.as_ref()).await?;
                for _ in 0..*times {
                    page.press(keys, *hold).await?;
                }
                if is_tool && keys.iter().any(triyoke_action::keys::Key::moves_focus) {
                    self.lines.extend(
                        page.focused()
                            .await?
                            .map(|element| format!("Focus: {element}")),
                    );
                }
            }
            Action::Drag { from, to } => locator.drag(from, to).await?,
            Action::Trace { target, path } => locator.trace(target.as_ref(), path).await?,
            Action::Scroll { target, by } => locator.scroll(target.as_ref(), *by).await?,
            Action::Upload { target, files } => {
                locator
                    .upload(&self.chromium.sandbox, target.as_ref(), files)
                    .await?
            }
            Action::Dialog { accept, text } => {
                self.lines.extend(
                    page.tab(|tab| tab.dialog.clone())?
                        .filter(|_| is_tool)
                        .map(|dialog| format!("Answered {dialog}")),
                );
                page.answer_dialog(*accept, text.as_deref()).await?;
            }
            Action::Viewport(emulation) => page.emulate(emulation).await?,
            Action::Tab { index, close } => page.choose_tab(*index, *close).await?,
            Action::NewTab(url) => {
                let url = resolve(url)?;
                new_tab(page.connection.clone()).await?.goto(&url).await?;
            }
            Action::User(name) => {
                let page = page.switch_user(name).await?;
                // A check opens the first page itself, once the scene is set.
                if is_tool && page.tab(|tab| tab.document)? == 0 {
                    page.goto(&resolve(self.base_url.as_deref().unwrap_or("/"))?)
                        .await?;
                }
            }
            Action::Clock(change) => {
                let now = self
                    .surroundings
                    .clock
                    .change(change)
                    .await?
                    .map_err(ActionError::Forbidden)?;
                self.lines.extend(
                    is_tool.then(|| format!("It is now {}.", now.strftime("%a %F %T UTC"))),
                );
            }
            Action::Mail {
                to,
                subject,
                patience,
            } => {
                let url = self
                    .surroundings
                    .mailbox
                    .open(to, subject.as_deref().unwrap_or_default(), *patience)
                    .await?;
                let url = resolve(&url)?;
                page.connection.state().own_trail().mailbox = Some(url.origin());
                page.goto(&url).await?;
            }
            Action::Network(fault) => page.set_network(fault.clone()).await?,
            Action::Remember {
                name,
                target,
                pattern,
            } => {
                let value = locator
                    .read_value(target.as_ref(), pattern.as_deref())
                    .await?;
                self.say(format!("Remembered {name}: {}", quote(&value, 200)));
                self.surroundings
                    .values()
                    .remembered
                    .insert(name.clone(), value);
            }
            Action::Wait(duration) => tokio::time::sleep(*duration).await,
            Action::Eval(js) => {
                let value = page.evaluate(js, licence).await?;
                self.say(format!("Eval: {}", value.shown()));
            }
            Action::Snapshot { target, page } => {
                let snapshot = self.view.snapshot(&locator, target.as_ref(), *page).await?;
                self.say(snapshot);
            }
            Action::Screenshot { full } => self.screenshot(page, *full).await?,
            Action::Look(_) => self.report.screenshots.push(page.look().await?),
            Action::Expect(expectation) => {
                let mut expecting = Expecting {
                    page,
                    sandbox: &self.chromium.sandbox,
                    licence,
                    sighting: &mut self.sighting,
                };
                expecting.expect(expectation).await?;
            }
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.lines.iter().map(String::len).sum::<usize>() > MAX_OUTPUT_BYTES
    }

    /// Adds to the report while it has room. Only a check goes on after that.
    fn say(&mut self, text: String) {
        if self.is_full() {
            return;
        }
        self.lines.push(text);
        if self.is_full() && self.mode.is_some() {
            self.lines
                .push("… later values and snapshots are cut".into());
        }
    }

    /// Adds a picture to the report. The page is idle while Chromium draws and encodes, so the
    /// closing snapshot is read meanwhile. A full picture resizes the page, and so rules that out.
    async fn screenshot(&mut self, page: &Page, full: bool) -> Result<(), ActionError> {
        let full_height = page.pose().await?.filter(|_| full);
        let reading = async {
            if self.is_closing && !full {
                self.view.update(page).await.ok()
            } else {
                None
            }
        };
        let (taken, closing) = futures::join!(page.screenshot(full_height), reading);
        self.closing = closing;
        let (screenshots, caption) = taken?;
        self.report.screenshots.extend(screenshots);
        if self.mode.is_none() {
            self.lines.push(format!("Screenshot: {caption}"));
        }
        Ok(())
    }

    pub async fn conclude(mut self, show_page: bool) -> Result<ActionReport, BrowserError> {
        if let Some(connection) = self.chromium.connection() {
            self.add_news(Page::current(connection), show_page).await?;
        }
        Ok(ActionReport {
            text: self.surroundings.values().hide(self.lines.join("\n")),
            ..self.report
        })
    }

    async fn add_news(&mut self, page: Page, show_page: bool) -> Result<(), BrowserError> {
        let tells_state = show_page || self.mode.is_none();
        let shown = match page.check() {
            Ok(()) if show_page => self.show(&page).await.map(Some),
            ready => ready.map(|()| None),
        };
        let shown = match shown {
            Ok(shown) => shown,
            Err(ActionError::TabClosed | ActionError::Dialog) if !tells_state => None,
            Err(ActionError::TabClosed) => Some("No tab is open; use goto.".into()),
            Err(ActionError::Dialog) => describe_dialog(&page),
            Err(error) => Some(format!(
                "The page cannot be read: {}.",
                self.recover(error).await?
            )),
        };
        let state = &mut *page.connection.state();
        self.lines.extend(state.journal.take_notices());
        if tells_state && state.own_tabs().count() > 1 {
            self.lines.push(list_tabs(state));
        }
        self.lines.extend(shown);
        let errors = state.take_errors();
        if !errors.is_empty() {
            self.lines
                .push(format!("New errors:\n{}", errors.join("\n")));
        }
        Ok(())
    }

    async fn show(&mut self, page: &Page) -> Result<String, ActionError> {
        let update = match self.closing.take() {
            Some(text) => Ok(text),
            None => self.view.update(page).await,
        };
        let text = match update {
            // The document was replaced while it was being read.
            Err(ActionError::Protocol(_)) => self.view.update(&settle(page.clone()).await?).await?,
            outcome => outcome?,
        };
        self.report.saw_page |= page.is_on_app();
        Ok(text)
    }
}

/// Settles `page`, then the tab that took its place if one did, and returns the tab that is
/// current.
async fn settle(mut page: Page) -> Result<Page, ActionError> {
    for _ in 0..3 {
        match page.settle().await {
            Ok(()) | Err(ActionError::Dialog | ActionError::TabClosed) => {}
            Err(error) => return Err(error),
        }
        let current = Page::current(page.connection.clone());
        let is_same_tab = current.session == page.session;
        page = current;
        if is_same_tab {
            break;
        }
    }
    Ok(page)
}

fn describe_dialog(page: &Page) -> Option<String> {
    let dialog = page.tab(|tab| tab.dialog.clone()).ok()??;
    Some(format!(
        r#"Open dialog: {dialog}. Answer it with {{"do":"dialog","accept":true}} or false."#
    ))
}

fn list_tabs(state: &State) -> String {
    let entry = |(index, tab): (usize, &Tab)| {
        let is_current = tab.session == state.current;
        let mark = if is_current { " (current)" } else { "" };
        format!("{index} {}{mark}", quote(&tab.url, 100))
    };
    let entries: Vec<String> = state.own_tabs().enumerate().map(entry).collect();
    format!("Tabs: {}", entries.join(", "))
}
