//! What a user has typed and asked the app for, from which leaks are looked for. No I/O.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;
use url::{Origin, Url};

use crate::{address, json::string};

pub const MAX_BODY_BYTES: usize = 8192;
const MAX_ASKED: usize = 200;
const MAX_TEXTS: usize = 20;
/// Shorter text turns up in any page by chance.
const SHORTEST_TEXT: usize = 5;
const LONGEST_TEXT: usize = 60;
const MAX_URL_BYTES: usize = 2000;
const MAX_PROOFS: usize = 8;
/// Parts of the names of headers by which a script says who sends a request.
const PROOF_HEADERS: [&str; 5] = ["auth", "token", "csrf", "xsrf", "session"];

#[derive(Default, Clone)]
pub struct Trail {
    /// Whether they have typed a password.
    pub is_signed_in: bool,
    /// What their pages asked for before that.
    pub as_nobody: Vec<Asked>,
    /// What their pages have asked for since the last password, oldest first.
    pub asked: Vec<Asked>,
    /// A plain part of each text that they have typed since then.
    pub texts: Vec<String>,
    /// The newest value of each header that says who they are.
    pub proofs: BTreeMap<String, String>,
    /// Where their mail is shown, which is not the app.
    pub mailbox: Option<Origin>,
    /// The GETs under way, by their ids. One that is redirected or never ends is not worth keeping.
    open: HashMap<String, Asked>,
}

#[derive(Clone, PartialEq)]
pub struct Asked {
    pub method: String,
    pub url: Url,
    pub content_type: String,
    pub body: String,
}

impl Trail {
    pub fn note_typed(&mut self, text: &str) {
        let part = plain_part(text);
        if self.is_signed_in && part.len() >= SHORTEST_TEXT && self.texts.len() < MAX_TEXTS {
            self.texts.push(part);
        }
    }

    pub fn apply(&mut self, method: &str, event: &Value) {
        let id = string(&event["requestId"]);
        match method {
            // Whoever signs in may be another person than before.
            "Runtime.bindingCalled" if event["payload"] == "password " => {
                self.is_signed_in = true;
                self.asked.clear();
                self.texts.clear();
                self.proofs.clear();
            }
            "Network.requestWillBeSent"
                if ["Document", "Fetch", "XHR"].contains(&string(&event["type"])) =>
            {
                match self.read_request(&event["request"]) {
                    Some(asked) if asked.method != "GET" => self.keep(asked),
                    Some(asked) if self.open.len() < MAX_ASKED => {
                        drop(self.open.insert(id.into(), asked))
                    }
                    _ => drop(self.open.remove(id)),
                }
            }
            "Network.loadingFinished" => {
                if let Some(asked) = self.open.remove(id) {
                    self.keep(asked);
                }
            }
            "Network.loadingFailed" => drop(self.open.remove(id)),
            _ => {}
        }
    }

    /// None unless it goes to the app. Notes its proofs.
    fn read_request(&mut self, request: &Value) -> Option<Asked> {
        let given = string(&request["url"]);
        let url = Url::parse(given).ok()?;
        let is_apps = address::is_local(given) && self.mailbox != Some(url.origin());
        if !is_apps || url.scheme() != "http" || given.len() > MAX_URL_BYTES {
            return None;
        }
        let mut content_type = String::new();
        for (name, value) in request["headers"].as_object().into_iter().flatten() {
            let (name, value) = (name.to_lowercase(), string(value));
            if value.len() > MAX_BODY_BYTES {
                continue;
            }
            let has_room = self.proofs.len() < MAX_PROOFS || self.proofs.contains_key(&name);
            if name == "content-type" {
                content_type = value.into();
            } else if has_room && PROOF_HEADERS.iter().any(|part| name.contains(part)) {
                self.proofs.insert(name, value.into());
            }
        }
        Some(Asked {
            method: string(&request["method"]).into(),
            url,
            content_type,
            body: string(&request["postData"]).into(),
        })
    }

    fn keep(&mut self, asked: Asked) {
        let list = if self.is_signed_in {
            &mut self.asked
        } else {
            &mut self.as_nobody
        };
        if list.len() < MAX_ASKED && !list.contains(&asked) {
            list.push(asked);
        }
    }
}

/// The longest run of `text` that neither HTML nor JSON escapes.
fn plain_part(text: &str) -> String {
    let runs = text.split(|it: char| !it.is_alphanumeric() && it != ' ');
    let longest = runs.map(str::trim).max_by_key(|run| run.len());
    longest
        .unwrap_or_default()
        .chars()
        .take(LONGEST_TEXT)
        .collect()
}
