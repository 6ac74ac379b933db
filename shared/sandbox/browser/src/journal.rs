//! What happened since the last report: errors of the page, and notices such as downloads. Leads
//! are kept until a reset.

use serde_json::Value;
use triyoke_action::text::quote;

use crate::{address, json::string};

const MAX_LINES: usize = 12;
const MAX_MESSAGE: usize = 300;

#[derive(Default)]
pub struct Journal {
    notices: Lines,
    errors: Lines,
    leads: Lines,
}

/// Distinct lines with their counts, and how many more did not fit.
#[derive(Default)]
struct Lines {
    kept: Vec<(String, u64)>,
    dropped: u64,
}

impl Journal {
    pub fn notice(&mut self, line: String) {
        self.notices.add(line, MAX_LINES);
    }

    /// Notes an error, with more room than the console gets. For exceptions and failed requests,
    /// which a flood of console output must not crowd out.
    pub fn error(&mut self, line: String) {
        self.errors.add(line, 2 * MAX_LINES);
    }

    /// Notes a hint at a defect at `url`, if that is the app's.
    pub fn lead(&mut self, url: &str, what: &str) {
        if address::is_local(url) {
            self.leads.add(lead(url, what), MAX_LINES);
        }
    }

    pub fn leads(&self) -> Vec<String> {
        self.leads
            .kept
            .iter()
            .map(|(line, _)| line.clone())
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
                    MAX_LINES,
                );
            }
            _ => {}
        }
    }

    pub fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notices).render()
    }

    pub fn take_errors(&mut self) -> Vec<String> {
        std::mem::take(&mut self.errors).render()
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
    fn add(&mut self, line: String, limit: usize) {
        match self.kept.iter().position(|(kept, _)| *kept == line) {
            Some(at) => self.kept[at].1 += 1,
            None if self.kept.len() < limit => self.kept.push((line, 1)),
            None => self.dropped += 1,
        }
    }

    fn render(self) -> Vec<String> {
        let counted = |(line, count)| {
            if count > 1 {
                format!("{line} ({count} times)")
            } else {
                line
            }
        };
        let cut = (self.dropped > 0).then(|| format!("… {} more cut", self.dropped));
        self.kept.into_iter().map(counted).chain(cut).collect()
    }
}
