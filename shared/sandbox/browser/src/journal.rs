//! What happened since the last report: errors of the page, and notices such as downloads. Leads
//! are kept until a reset.

use std::collections::HashSet;

use serde_json::Value;
use triyoke_action::text::quote;

use crate::{address, json::string, state::State};

const MAX_LINES: usize = 12;
const MAX_MESSAGE: usize = 300;
const MAX_BLOCKED_HOSTS: usize = 100;

#[derive(Default)]
pub struct Journal {
    notices: Lines,
    errors: Lines,
    leads: Lines,
    /// The session of the tab whose events come in now.
    source: String,
    /// The blocked hosts that were reported, and whether each was wanted only for the page's looks.
    blocked: HashSet<(String, bool)>,
}

/// Distinct lines with their counts, and how many more did not fit.
#[derive(Default)]
struct Lines {
    kept: Vec<Line>,
    dropped: u64,
}

struct Line {
    text: String,
    /// For an error, the session of its tab.
    source: Option<String>,
    count: u64,
}

impl Journal {
    /// The journal for after a reset. A blocked script may be why the next check fails, so only
    /// blocked fonts and the like stay reported.
    pub fn successor(&self) -> Self {
        let for_looks = self.blocked.iter().filter(|(_, for_looks)| *for_looks);
        Self {
            blocked: for_looks.cloned().collect(),
            ..Self::default()
        }
    }

    /// The errors that follow are those of the tab with this session.
    pub fn listen_to(&mut self, session: &str) {
        session.clone_into(&mut self.source);
    }

    pub fn notice(&mut self, line: String) {
        self.notices.add(line, None, MAX_LINES);
    }

    /// Says once why requests to `host` fail.
    pub fn blocked(&mut self, host: &str, for_looks: bool) {
        if self.blocked.len() < MAX_BLOCKED_HOSTS && self.blocked.insert((host.into(), for_looks)) {
            let what = if for_looks {
                "Fonts, styles and pictures"
            } else {
                "Scripts, data and pages"
            };
            self.notice(format!(
                "{what} from {} do not load: the sandbox may not reach that host (see \
                 egress.allow_hosts), or it is down. Further failures are left out.",
                quote(host, 100)
            ));
        }
    }

    /// Notes an error, with more room than the console gets. For exceptions and failed requests,
    /// which a flood of console output must not crowd out.
    pub fn error(&mut self, line: String) {
        self.errors.add(line, Some(&self.source), 2 * MAX_LINES);
    }

    /// Notes a hint at a defect at `url`, if that is the app's.
    pub fn lead(&mut self, url: &str, what: &str) {
        if address::is_local(url) {
            self.leads.add(lead(url, what), None, MAX_LINES);
        }
    }

    pub fn leads(&self) -> Vec<String> {
        self.leads
            .kept
            .iter()
            .map(|line| line.text.clone())
            .collect()
    }

    /// Takes in an event of the tab that shows `url`.
    pub fn apply(&mut self, method: &str, event: &Value, url: &str) {
        match method {
            "Runtime.consoleAPICalled" if ["error", "assert"].contains(&string(&event["type"])) => {
                let parts: Vec<String> = event["args"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .take(10)
                    .map(shown)
                    .collect();
                self.errors.add(
                    format!("console.error {}", quote(&parts.join(" "), MAX_MESSAGE)),
                    Some(&self.source),
                    MAX_LINES,
                );
            }
            "Runtime.exceptionThrown" => {
                let line = format!("uncaught {}", exception(&event["exceptionDetails"]));
                self.lead(url, &line);
                self.error(line);
            }
            // Failed requests are reported from the network's own events, which know the method.
            "Log.entryAdded"
                if event["entry"]["level"] == "error" && event["entry"]["source"] != "network" =>
            {
                self.errors.add(
                    format!(
                        "browser {}",
                        quote(string(&event["entry"]["text"]), MAX_MESSAGE)
                    ),
                    Some(&self.source),
                    MAX_LINES,
                );
            }
            _ => {}
        }
    }

    pub fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notices).render(|_| None)
    }
}

impl State {
    /// Each says which tab it is from, unless that is the current one.
    pub fn take_errors(&mut self) -> Vec<String> {
        std::mem::take(&mut self.journal.errors).render(|session| self.tab_words(session))
    }
}

/// A lead's line, which begins with the path that it is about.
pub fn lead(url: &str, what: &str) -> String {
    format!("{}: {what}", quote(&address::path(url), 100))
}

/// An exception's message and innermost frames, quoted.
pub fn exception(details: &Value) -> String {
    let thrown = details
        .get("exception")
        .map_or_else(|| string(&details["text"]).into(), shown);
    let lines = thrown
        .lines()
        .map(str::trim)
        .filter(|line| !line.contains("triyoke-page-script"));
    quote(&lines.take(3).collect::<Vec<_>>().join(" "), MAX_MESSAGE)
}

fn shown(object: &Value) -> String {
    if object.get("subtype").is_none()
        && let Some(properties) = object["preview"]["properties"].as_array()
    {
        let pairs = properties
            .iter()
            .map(|pair| format!("{}: {}", string(&pair["name"]), string(&pair["value"])));
        return format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "));
    }
    let text = object["value"].as_str().or(object["description"].as_str());
    text.map_or_else(
        || object["value"].to_string(),
        |text| text.chars().take(4 * MAX_MESSAGE).collect(),
    )
}

impl Lines {
    fn add(&mut self, text: String, source: Option<&str>, limit: usize) {
        let is_same = |line: &Line| line.text == text && line.source.as_deref() == source;
        match self.kept.iter().position(is_same) {
            Some(at) => self.kept[at].count += 1,
            None if self.kept.len() < limit => self.kept.push(Line {
                text,
                source: source.map(Into::into),
                count: 1,
            }),
            None => self.dropped += 1,
        }
    }

    fn render(self, tab_words: impl Fn(&str) -> Option<String>) -> Vec<String> {
        let whole = |line: Line| {
            let mut text = line.text;
            if let Some(tab) = line.source.as_deref().and_then(&tab_words) {
                text += &format!(" in {tab}");
            }
            if line.count > 1 {
                text += &format!(" ({} times)", line.count);
            }
            text
        };
        let cut = (self.dropped > 0).then(|| format!("… {} more cut", self.dropped));
        self.kept.into_iter().map(whole).chain(cut).collect()
    }
}
