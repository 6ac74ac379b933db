//! What Chromium's events say about the tabs, folded into one bounded value. No I/O.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use triyoke_action::text::{quote, word};

use crate::{
    desktop,
    download::Downloads,
    journal::Journal,
    json::string,
    network::Network,
    staging::{self, Staging},
    traffic::Traffic,
    trail::{self, Trail},
    users::Bystander,
    viewport::Viewport,
    workers::Worker,
};

pub const MAX_TABS: usize = 10;
const MAX_FRAMES: usize = 30;
/// How long an announced navigation or pop-up may take to begin.
const ANNOUNCEMENT: Duration = Duration::from_millis(500);
const SCRIPT: &str = concat!(
    "(() => { if (window.__triyoke) return;\n",
    include_str!("js/activity.js"),
    include_str!("js/semantics.js"),
    include_str!("js/outline.js"),
    include_str!("js/reach.js"),
    include_str!("js/find.js"),
    include_str!("js/remember.js"),
    include_str!("js/operate.js"),
    include_str!("js/colour.js"),
    include_str!("js/examine.js"),
    include_str!("js/order.js"),
    include_str!("js/picture.js"),
    include_str!("js/leads.js"),
    include_str!("js/desktop.js"),
    include_str!("js/random.js"),
    include_str!("js/result.js"),
    include_str!("js/reading-rules.js"),
    include_str!("js/reading.js"),
    include_str!("js/entry.js"),
    "})()\n//# sourceURL=triyoke-page-script"
);

/// A session, a method and its parameters.
pub type Command = (String, &'static str, Value);

#[derive(Default)]
pub struct State {
    pub exited: bool,
    /// The name of the user who acts now, if one was given.
    pub user: String,
    /// That user's browser context.
    pub context: String,
    pub network: Network,
    pub bystanders: Vec<Bystander>,
    pub viewport: Viewport,
    /// Those of all users.
    pub tabs: Vec<Tab>,
    pub workers: Vec<Worker>,
    /// What each user has done, by their browser context.
    pub trails: BTreeMap<String, Trail>,
    /// The session of the tab that actions go to.
    pub current: String,
    pub downloads: Downloads,
    /// What the call that runs now asks of every tab.
    pub staging: Staging,
    /// Counts the documents that all frames of all tabs have loaded.
    pub loads: u64,
    pub journal: Journal,
}

#[derive(Default)]
pub struct Tab {
    pub session: String,
    /// Its user's browser context.
    pub context: String,
    /// Also the id of the main frame.
    pub target: String,
    pub url: String,
    pub is_error_page: bool,
    /// Counts the documents that the tab has shown.
    pub document: u64,
    pub phase: Phase,
    /// Something is about to load, unless this moment passes first.
    pub expecting: Option<Instant>,
    pub frames: Vec<Frame>,
    pub traffic: Traffic,
    /// The open dialog, described for the report.
    pub dialog: Option<String>,
    /// What the open prompt's field holds.
    pub suggested_answer: String,
    /// The input behind the open file chooser.
    pub chooser: Option<u64>,
    /// The data of the drag and drop under way.
    pub drag: Option<Value>,
    pub crashed: bool,
    /// What the tab has been told of the staging.
    pub staging: Staging,
}

#[derive(Default, Clone, Copy, PartialEq)]
pub enum Phase {
    Requested,
    Parsing,
    Parsed(Instant),
    #[default]
    Loaded,
}

#[derive(Default, Clone, PartialEq)]
pub struct Frame {
    pub id: String,
    pub parent: Option<String>,
    pub context: Option<u64>,
    /// Whether the parent's script knows which element holds this frame.
    pub adopted: bool,
}

impl State {
    pub fn tab(&mut self, session: &str) -> Option<&mut Tab> {
        self.tabs.iter_mut().find(|tab| tab.session == session)
    }

    pub fn current_tab(&mut self) -> Option<&mut Tab> {
        self.tabs.iter_mut().find(|tab| tab.session == self.current)
    }

    pub fn own_trail(&mut self) -> &mut Trail {
        self.trails.entry(self.context.clone()).or_default()
    }

    pub fn forget(&mut self, session: &str) {
        self.tabs.retain(|tab| tab.session != session);
        self.workers.retain(|worker| worker.session != session);
        if self.current == session {
            self.fall_back_to_last_tab();
        }
    }

    pub fn fall_back_to_last_tab(&mut self) {
        let last = self.own_tabs().next_back().map(|tab| tab.session.clone());
        self.current = last.unwrap_or_default();
    }

    /// Takes in one event, and returns the commands that must answer it.
    pub fn apply(&mut self, session: &str, method: &str, event: &Value) -> Vec<Command> {
        match method {
            "Target.attachedToTarget" => return self.attach(event),
            "Target.detachedFromTarget" => self.forget(string(&event["sessionId"])),
            "Browser.downloadWillBegin" => self.downloads.begin(event),
            "Browser.downloadProgress" if event["state"] != "inProgress" => {
                self.downloads.end(event, &mut self.journal)
            }
            "Fetch.requestPaused" if self.staging.empty_pages => {
                return vec![staging::answer_empty(session, event)];
            }
            "Fetch.requestPaused" => return Vec::from_iter(self.route(session, event)),
            "Fetch.authRequired" => return vec![self.authenticate(session, event)],
            "Inspector.targetReloadedAfterCrash" => return self.start_worker(session),
            _ => {
                if let Some(tab) = self.tabs.iter_mut().find(|tab| tab.session == session) {
                    let is_load =
                        method == "Page.frameNavigated" && event["frame"]["url"] != "about:blank";
                    self.loads += u64::from(is_load);
                    tab.apply(method, event);
                    self.journal.listen_to(session);
                    tab.traffic.apply(method, event, &mut self.journal);
                    self.journal.apply(method, event, &tab.url);
                    let trail = self.trails.entry(tab.context.clone()).or_default();
                    trail.apply(method, event);
                    if let Some(notice) = desktop::notice(method, event) {
                        self.journal.notice(notice);
                    }
                }
            }
        }
        // A dialog blocks every tab that shares its process, so it is dealt with first.
        let blocking = self.own_tabs().find(|tab| tab.dialog.is_some());
        if let Some(session) = blocking.map(|tab| tab.session.clone()) {
            self.current = session;
        }
        Vec::new()
    }

    /// Takes in a new target, and returns the commands that set it up. A new tab waits for these
    /// commands, so the page script is in place before the page's own.
    fn attach(&mut self, event: &Value) -> Vec<Command> {
        let session = string(&event["sessionId"]);
        let info = &event["targetInfo"];
        let mut commands = Vec::new();
        let context = string(&info["browserContextId"]).to_owned();
        if ["worker", "service_worker", "shared_worker"].contains(&string(&info["type"])) {
            self.add_worker(session, &context);
            return self.start_worker(session);
        }
        if info["type"] == "page" && self.contexts().contains(&context) {
            let open = self
                .tabs
                .iter()
                .filter(|tab| tab.context == context)
                .count();
            if open >= MAX_TABS {
                self.journal
                    .notice(format!("A pop-up was closed, as {MAX_TABS} tabs are open."));
                let resume = (session.into(), "Runtime.runIfWaitingForDebugger", json!({}));
                return vec![
                    resume,
                    (
                        String::new(),
                        "Target.closeTarget",
                        json!({"targetId": info["targetId"]}),
                    ),
                ];
            }
            let is_pop_up = open > 0;
            if is_pop_up {
                self.journal
                    .notice("A new tab opened and became the current one.".into());
            }
            let target = string(&info["targetId"]).to_owned();
            let staging = self.staging.after(self.loads);
            self.tabs.push(Tab {
                session: session.into(),
                context: context.clone(),
                url: "about:blank".into(),
                frames: vec![Frame {
                    id: target.clone(),
                    ..Frame::default()
                }],
                expecting: is_pop_up.then(|| Instant::now() + ANNOUNCEMENT),
                target,
                staging,
                ..Tab::default()
            });
            let bystander = self.bystanders.iter_mut().find(|it| it.context == context);
            *bystander.map_or(&mut self.current, |user| &mut user.current) = session.into();
            let (viewport, network) = self.conditions_of(&context);
            commands.extend(tab_setup());
            commands.extend(viewport.commands());
            commands.extend(network.commands());
            commands.extend(staging.commands(Staging::default()));
        }
        commands.push(("Runtime.runIfWaitingForDebugger", json!({})));
        commands
            .into_iter()
            .map(|(method, params)| (session.to_owned(), method, params))
            .collect()
    }
}

impl Tab {
    fn apply(&mut self, method: &str, event: &Value) {
        let is_main = event["frameId"] == self.target.as_str();
        match method {
            "Page.windowOpen" => self.expecting = Some(Instant::now() + ANNOUNCEMENT),
            "Page.frameRequestedNavigation" if is_main => {
                self.expecting = Some(Instant::now() + ANNOUNCEMENT)
            }
            "Page.frameStartedLoading" | "Page.frameStartedNavigating" if is_main => {
                self.phase = Phase::Requested;
                self.expecting = None;
            }
            "Page.frameNavigated" if event["frame"]["id"] == self.target.as_str() => {
                self.show(&event["frame"])
            }
            "Page.navigatedWithinDocument" if is_main => {
                self.url = string(&event["url"]).into();
                self.phase = Phase::Loaded;
                self.expecting = None;
            }
            "Page.domContentEventFired" if self.phase == Phase::Parsing => {
                self.phase = Phase::Parsed(Instant::now())
            }
            "Page.frameStoppedLoading" if is_main => self.phase = Phase::Loaded,
            "Page.frameAttached" if self.frames.len() < MAX_FRAMES => self.frames.push(Frame {
                id: string(&event["frameId"]).into(),
                parent: Some(string(&event["parentFrameId"]).into()),
                ..Frame::default()
            }),
            "Page.frameDetached" if !is_main => self
                .frames
                .retain(|frame| event["frameId"] != frame.id.as_str()),
            "Runtime.executionContextCreated"
                if event["context"]["auxData"]["isDefault"] == true =>
            {
                let context = &event["context"];
                for frame in self
                    .frames
                    .iter_mut()
                    .filter(|frame| context["auxData"]["frameId"] == frame.id.as_str())
                {
                    frame.context = context["id"].as_u64();
                }
            }
            "Page.javascriptDialogOpening" => {
                self.suggested_answer = string(&event["defaultPrompt"]).into();
                self.dialog = Some(format!(
                    "{} {}",
                    word(string(&event["type"])),
                    quote(string(&event["message"]), 500)
                ));
            }
            "Page.javascriptDialogClosed" => self.dialog = None,
            "Page.fileChooserOpened" => self.chooser = event["backendNodeId"].as_u64(),
            "Input.dragIntercepted" => self.drag = Some(event["data"].clone()),
            "Inspector.targetCrashed" => self.crashed = true,
            _ => {}
        }
    }

    fn show(&mut self, frame: &Value) {
        let unreachable = frame["unreachableUrl"].as_str();
        self.is_error_page = unreachable.is_some();
        self.url = unreachable.map_or_else(
            || [&frame["url"], &frame["urlFragment"]].map(string).concat(),
            Into::into,
        );
        self.document += 1;
        self.phase = Phase::Parsing;
        self.expecting = None;
        self.chooser = None;
        self.frames.truncate(1);
        self.traffic.keep_only(string(&frame["loaderId"]));
    }
}

/// The command that has requests reported, with no answers' bodies.
pub fn watch_network() -> (&'static str, Value) {
    let sizes = json!({
        "maxTotalBufferSize": 0,
        "maxResourceBufferSize": 0,
        "maxPostDataSize": trail::MAX_BODY_BYTES,
    });
    ("Network.enable", sizes)
}

/// The commands that make a new tab report its events and run the page script.
fn tab_setup() -> [(&'static str, Value); 10] {
    let script = json!({"source": SCRIPT, "runImmediately": true});
    let workers = json!({
        "autoAttach": true,
        "waitForDebuggerOnStart": false,
        "flatten": true,
        "filter": [{"type": "worker"}],
    });
    let enabled = || json!({"enabled": true});
    [
        ("Page.enable", json!({})),
        ("Runtime.enable", json!({})),
        ("Log.enable", json!({})),
        watch_network(),
        ("Runtime.addBinding", json!({"name": "__triyokeTell"})),
        ("Page.addScriptToEvaluateOnNewDocument", script),
        ("Target.setAutoAttach", workers),
        ("Page.setInterceptFileChooserDialog", enabled()),
        ("Input.setInterceptDrags", enabled()),
        ("Emulation.setFocusEmulationEnabled", enabled()),
    ]
}
