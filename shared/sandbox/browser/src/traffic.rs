//! A tab's requests: which of them failed, and which are worth waiting for.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use serde_json::Value;
use triyoke_action::text::{quote, word};
use url::Url;

use crate::{journal::Journal, json::string};

const MAX_TRACKED: usize = 1000;
/// A URL that is read more often than this after one action is being polled.
const POLLING: u32 = 2;
/// The same for writes and for changing queries, of which one action may well make a series.
const SERIES: u32 = 10;
const PROMPT_ANSWER: Duration = Duration::from_secs(1);
/// The end of a body that the page streams, or never reads, is awaited only this long.
const BODY_PATIENCE: Duration = Duration::from_millis(400);
const SOCKET_PATIENCE: Duration = Duration::from_millis(700);
const AWAITED_KINDS: [&str; 5] = ["Document", "Fetch", "XHR", "Script", "Stylesheet"];
const KINDS_FOR_LOOKS: [&str; 4] = ["Font", "Stylesheet", "Image", "Media"];
const MAX_URL: usize = 300;

#[derive(Default)]
pub struct Traffic {
    open: HashMap<String, Request>,
    /// How often each resource was fetched since the action began.
    repeats: HashMap<String, u32>,
    /// Resources that outlasted the wait, as long polls do, and have not answered promptly since.
    slow: HashSet<String>,
    socket_reply_by: Option<Instant>,
    /// The requests that a `network` action has hit, and whether each is still held.
    staged: HashMap<String, bool>,
    /// Counts the awaited requests, so that one that came and went between two looks is noticed.
    pub started: u64,
    /// Whether the action gave the page files, which it may take long to send.
    pub has_files: bool,
}

struct Request {
    /// The method and the quoted URL.
    label: String,
    /// Its start, if it is long.
    url: String,
    kind: String,
    /// The URL without its query, for a GET.
    resource: Option<String>,
    loader: String,
    awaited: bool,
    sent: Instant,
    answered: Option<Instant>,
}

impl Traffic {
    /// What was under way before an action is not an answer to it.
    pub fn begin_action(&mut self) {
        self.repeats.clear();
        self.has_files = false;
        self.open
            .values_mut()
            .for_each(|request| request.awaited = false);
    }

    /// Notes a request that never reaches the app, or that `is_held` for now. Chromium may pause a
    /// request before it announces it.
    pub fn note_staged(&mut self, id: &str, is_held: bool) {
        if self.staged.len() < MAX_TRACKED {
            self.staged.insert(id.into(), is_held);
        }
        if let Some(request) = self.open.get_mut(id) {
            request.awaited &= !is_held;
        }
    }

    /// The held requests go on now, so their answers are awaited.
    pub fn await_held(&mut self) {
        for (id, _) in self.staged.extract_if(|_, is_held| *is_held) {
            if let Some(request) = self.open.get_mut(&id) {
                request.awaited = true;
                request.sent = Instant::now();
            }
        }
    }

    /// The id of the newest request for `url` that has no answer, and whether a script made it.
    pub fn asking_for(&self, url: &str) -> Option<(String, bool)> {
        let url: String = url.chars().take(MAX_URL).collect();
        let open = self.open.iter();
        let (id, request) = open
            .filter(|(_, it)| it.url == url && it.answered.is_none())
            .max_by_key(|(_, it)| it.sent)?;
        Some((id.clone(), ["XHR", "Fetch"].contains(&&*request.kind)))
    }

    pub fn is_uploading(&self, now: Instant) -> bool {
        let is_sending = |request: &Request| request.resource.is_none() && request.is_due(now);
        self.has_files && self.open.values().any(is_sending)
    }

    pub fn keep_only(&mut self, loader: &str) {
        self.open.retain(|_, request| request.loader == loader);
    }

    pub fn is_busy(&self, now: Instant) -> bool {
        self.socket_reply_by.is_some_and(|by| now < by)
            || self.open.values().any(|request| request.is_due(now))
    }

    pub fn is_overdue(&self, patience: Duration) -> bool {
        let is_late = |request: &Request| {
            request.is_due(Instant::now()) && request.sent.elapsed() > patience / 2
        };
        self.open.values().any(is_late)
    }

    /// Stops waiting, and names the requests that have had no answer.
    pub fn give_up(&mut self) -> Vec<String> {
        let unanswered = self
            .open
            .values()
            .filter(|request| request.awaited && request.answered.is_none());
        let (labels, resources): (Vec<_>, Vec<_>) = unanswered
            .take(3)
            .map(|request| (request.label.clone(), request.resource.clone()))
            .unzip();
        if self.slow.len() < MAX_TRACKED {
            self.slow.extend(resources.into_iter().flatten());
        }
        labels
    }

    pub fn apply(&mut self, method: &str, event: &Value, journal: &mut Journal) {
        let id = string(&event["requestId"]);
        match method {
            "Network.requestWillBeSent" if self.open.len() < MAX_TRACKED => self.start(id, event),
            "Network.responseReceived" => {
                let Some(request) = self.open.get_mut(id) else {
                    return;
                };
                request.answered = Some(Instant::now());
                if let Some(resource) = request
                    .resource
                    .as_ref()
                    .filter(|_| request.sent.elapsed() < PROMPT_ANSWER)
                {
                    self.slow.remove(resource);
                }
                request.awaited &= event["response"]["mimeType"] != "text/event-stream";
                let status = event["response"]["status"].as_u64().unwrap_or_default();
                if status >= 500 && self.staged.remove(id).is_none() {
                    let method = request.label.split(' ').next().unwrap_or_default();
                    let url = string(&event["response"]["url"]);
                    journal.lead(url, &format!("{method} was answered with {status}"));
                }
                // The sandbox's proxy gives its reason in place of the status's name.
                if status == 403
                    && string(&event["response"]["statusText"]).contains(" is refused: ")
                {
                    request.note_blocked(journal);
                } else if status >= 400 && !request.label.ends_with("/favicon.ico\"") {
                    journal.error(format!("{status} {}", request.label));
                }
            }
            "Network.loadingFinished" => drop(self.open.remove(id)),
            "Network.loadingFailed" => {
                let request = self.open.remove(id);
                let Some(request) = request.filter(|_| event["canceled"] != true) else {
                    return;
                };
                match string(&event["errorText"]) {
                    "net::ERR_TUNNEL_CONNECTION_FAILED" => request.note_blocked(journal),
                    error => {
                        journal.error(format!("failed {} {}", request.label, quote(error, 60)))
                    }
                }
            }
            "Network.webSocketFrameSent" => self.await_socket_reply(),
            "Network.webSocketFrameReceived" | "Network.webSocketClosed" => {
                self.socket_reply_by = None
            }
            "Network.webSocketFrameError" => {
                journal.error(format!(
                    "failed WebSocket {}",
                    quote(string(&event["errorMessage"]), 200)
                ));
            }
            _ => {}
        }
    }

    /// Waits for the answer to a WebSocket message, unless the page sends them all the time.
    fn await_socket_reply(&mut self) {
        let sent = self.count("socket");
        if sent <= POLLING {
            self.socket_reply_by = Some(Instant::now() + SOCKET_PATIENCE);
            self.started += 1;
        }
    }

    fn start(&mut self, id: &str, event: &Value) {
        let url: String = string(&event["request"]["url"])
            .chars()
            .take(MAX_URL)
            .collect();
        let method = word(&string(&event["request"]["method"]).to_lowercase()).to_uppercase();
        let path = url.split('?').next().unwrap_or_default();
        let kind = string(&event["type"]);
        // An uploader often draws a preview before it sends the file.
        let is_preview = self.has_files && kind == "Image";
        let awaited = (AWAITED_KINDS.contains(&kind) || is_preview)
            && !(method == "GET" && self.slow.contains(path));
        let is_held = self.staged.get(id) == Some(&true);
        let awaited = awaited && !is_held && self.note_repeat(&method, path, &url);
        self.started += u64::from(awaited);
        let request = Request {
            label: format!("{method} {}", quote(&url, 200)),
            resource: (method == "GET").then(|| path.into()),
            loader: string(&event["loaderId"]).into(),
            awaited,
            sent: Instant::now(),
            answered: None,
            kind: kind.into(),
            url,
        };
        self.open.insert(id.into(), request);
    }

    /// Counts a request, and says whether it is still rare enough to be an answer to the action.
    fn note_repeat(&mut self, method: &str, path: &str, url: &str) -> bool {
        if self.count(&format!("{method} {path}")) > SERIES {
            return false;
        }
        method != "GET" || self.count(url) <= POLLING
    }

    /// Counts one more use of `resource`, and returns the total.
    fn count(&mut self, resource: &str) -> u32 {
        if self.repeats.len() >= MAX_TRACKED {
            self.repeats.clear();
        }
        *self
            .repeats
            .entry(resource.into())
            .and_modify(|count| *count = count.saturating_add(1))
            .or_insert(1)
    }
}

impl Request {
    fn note_blocked(&self, journal: &mut Journal) {
        let url = Url::parse(&self.url).ok();
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
        journal.blocked(host, KINDS_FOR_LOOKS.contains(&&*self.kind));
    }

    fn is_due(&self, now: Instant) -> bool {
        self.awaited
            && self
                .answered
                .is_none_or(|answered| now < answered + BODY_PATIENCE)
    }
}
