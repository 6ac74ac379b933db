//! Runs the actions of a check, which may do only what a user can.

use std::time::Duration;

use triyoke_action::{Action, Expectation, Request, text::quote};

use crate::{
    ActionReport, Browser, BrowserError, Screenshot,
    action_error::ActionError,
    address,
    call::{CALL_PATIENCE, Call},
    page::Page,
};

/// Each action adds this to the time that a call may take.
const ACTION_ALLOWANCE: Duration = Duration::from_secs(5);

/// How the actions of a check are run.
#[derive(Debug, Clone, Copy, Default)]
pub struct CheckMode {
    /// Seeds the randomness of every page.
    pub seed: u32,
    /// Every address of the app gives an empty page, and nothing reaches the app.
    pub empty_pages: bool,
    /// Each `expect` gets a picture. A `look` always does.
    pub pictures: bool,
    /// The report ends with the page's snapshot if an action fails.
    pub shows_page: bool,
}

/// What the actions of a check did.
#[derive(Debug, Clone, Default)]
pub struct Checked {
    /// One entry for each action that ran. If they stopped, the last is the one that stopped them.
    pub pictures: Vec<Option<Screenshot>>,
    pub stop: Option<Stop>,
    /// For a model: scripts' values, screenshots that were asked for, the page and its new errors.
    pub report: ActionReport,
}

/// Why an action ended a check.
#[derive(Debug, Clone, PartialEq)]
pub enum Stop {
    /// It failed, and this is what was there.
    Failed(String),
    /// It did what a user cannot, for this reason.
    Refused(String),
    /// The browser crashed, which says nothing about the app.
    Crashed,
}

impl Browser {
    /// Runs `requests` until one stops them. Tabs stay open, so a check may go on in another call.
    pub async fn check(
        &self,
        requests: &[Request],
        mode: CheckMode,
    ) -> Result<Checked, BrowserError> {
        let session = &mut *self.session.lock().await;
        let call = Call::begin(session, self, Some(mode)).await?;
        let pictures = Vec::new();
        CheckRun {
            call,
            mode,
            pictures,
        }
        .run(requests)
        .await
    }
}

struct CheckRun<'a> {
    call: Call<'a>,
    mode: CheckMode,
    pictures: Vec<Option<Screenshot>>,
}

impl CheckRun<'_> {
    async fn run(mut self, requests: &[Request]) -> Result<Checked, BrowserError> {
        let patience = CALL_PATIENCE + ACTION_ALLOWANCE * requests.len() as u32;
        let mut stop = None;
        let mut follows_expect = false;
        for request in requests {
            let is_expect = matches!(request.action, Action::Expect(_));
            let picture = match self.step(request, patience).await {
                Ok(()) if is_expect => self.picture(follows_expect).await,
                Ok(()) if request.action.asserts() => self.call.report.screenshots.pop(),
                Ok(()) => None,
                Err(error) => {
                    let stop = stop.insert(self.stop(error).await?);
                    match stop {
                        Stop::Failed(_) => self.picture(false).await,
                        _ => None,
                    }
                }
            };
            self.pictures.push(picture);
            follows_expect = is_expect;
            if stop.is_some() {
                break;
            }
        }
        let shows_page = self.mode.shows_page && matches!(stop, Some(Stop::Failed(_)));
        self.call.view.forget();
        let report = self.call.conclude(shows_page).await?;
        Ok(Checked {
            pictures: self.pictures,
            stop: report.crashed.then_some(Stop::Crashed).or(stop),
            report,
        })
    }

    async fn step(&mut self, request: &Request, patience: Duration) -> Result<(), ActionError> {
        if self.call.start.elapsed() > patience {
            return Err(ActionError::Forbidden(format!(
                "its actions take over {} s; wait less, or split the check",
                patience.as_secs()
            )));
        }
        let filled = self.call.surroundings.values().fill(request);
        if let Ok(Action::Goto(url) | Action::NewTab(url)) = &filled.map(|it| it.action) {
            self.admit_address(url)?;
        }
        let screenshots = self.call.report.screenshots.len();
        let outcome = self.call.step(request).await;
        // The page is judged afterwards, since an `expect` may wait for it to come.
        if let Ok(()) | Err(ActionError::Refused(_)) = outcome
            && let Err(error) = self.admit_page(&request.action)
        {
            self.call.report.screenshots.truncate(screenshots);
            return Err(error);
        }
        outcome
    }

    fn admit_address(&self, given: &str) -> Result<(), ActionError> {
        let url = address::resolve(given, self.call.base_url.as_deref());
        if url.is_ok_and(|url| self.is_apps(url.as_str())) {
            return Ok(());
        }
        Err(ActionError::Forbidden(format!(
            r#"{} is not a page of the app, and a check opens no others; give a path such as "/""#,
            quote(given, 100)
        )))
    }

    /// Fails if `action` drew a conclusion from a page that is not the app's.
    fn admit_page(&self, action: &Action) -> Result<(), ActionError> {
        if !action.asserts() && !matches!(action, Action::Eval(_) | Action::Remember { .. }) {
            return Ok(());
        }
        let page = self.page().ok_or(ActionError::Crashed)?;
        let (url, is_error_page) = page.tab(|tab| (tab.url.clone(), tab.is_error_page))?;
        let shown = quote(&url, 100);
        if !self.is_apps(&url) {
            // Where the app's link leads is the app's doing, though what is there is not.
            if asks_only_url(action) && url.starts_with("http") {
                return Ok(());
            }
            return Err(ActionError::Forbidden(format!(
                "the open page is {shown}, which is not the app's; goto a page of the app first. \
                 Of an outside page, expect only its `url`"
            )));
        }
        if is_error_page {
            return ActionError::refused(format!("the page {shown} did not load"));
        }
        Ok(())
    }

    async fn stop(&mut self, error: ActionError) -> Result<Stop, BrowserError> {
        let is_forbidden = matches!(error, ActionError::Forbidden(_));
        let dialog = self
            .page()
            .and_then(|page| page.tab(|tab| tab.dialog.clone()).ok()?)
            .filter(|_| matches!(error, ActionError::Dialog));
        let reason = self.call.recover(error).await?;
        let reason = self.call.surroundings.values().hide(reason);
        Ok(match dialog {
            _ if self.call.report.crashed => Stop::Crashed,
            _ if is_forbidden => Stop::Refused(reason),
            Some(dialog) => Stop::Failed(
                self.call
                    .surroundings
                    .values()
                    .hide(format!("{reason}: {dialog}")),
            ),
            None => Stop::Failed(reason),
        })
    }

    /// A picture only illustrates, so one that cannot be taken changes no result.
    async fn picture(&self, may_share: bool) -> Option<Screenshot> {
        let page = self
            .page()
            .filter(|page| self.mode.pictures && page.check().is_ok())?;
        let subject = self.call.sighting.frame.as_ref();
        if let Some(Some(last)) = self.pictures.last()
            && may_share
            && !self.call.sighting.has_waited
            && page.is_pictured(subject).await.ok()?
        {
            return Some(last.clone());
        }
        page.picture(subject).await.ok()
    }

    fn page(&self) -> Option<Page> {
        self.call.chromium.connection().map(Page::current)
    }

    fn is_apps(&self, url: &str) -> bool {
        address::is_apps(url, self.call.chromium.sandbox.proxy_port())
    }
}

fn asks_only_url(action: &Action) -> bool {
    let Action::Expect(expectation) = action else {
        return false;
    };
    **expectation
        == Expectation {
            url: expectation.url.clone(),
            patience: expectation.patience,
            ..Expectation::default()
        }
}
