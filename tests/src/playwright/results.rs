//! How checks ended, as Triyoke's verdict and Playwright's report say it.

use std::collections::BTreeMap;

use serde_json::Value;
use triyoke_domain::{Colour, Replay, Verdict};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Green,
    /// At the step with this number, or before any.
    Red(Option<usize>),
    /// Skipped, flaky or refused.
    Neither,
}

#[derive(Debug, Default)]
pub struct Results {
    /// Of each criterion's checks, by its id.
    pub endings: BTreeMap<String, Vec<Ending>>,
    /// The errors, and the reasons for skipping.
    pub messages: Vec<String>,
}

impl Results {
    pub(super) fn of_verdict(verdict: &Verdict) -> Self {
        let mut results = Self::default();
        for result in verdict.all_results() {
            for replay in &result.replays {
                let message = (!replay.is_green()).then(|| replay.account());
                results.add(&result.criterion.id, ending(replay), message);
            }
        }
        results
    }

    pub(super) fn of_report(report: &Value) -> Self {
        let mut results = Self::default();
        let errors = items(&report["errors"]);
        results.messages = errors.map(|it| text(&it["message"]).into()).collect();
        for spec in items(&report["suites"]).flat_map(|suite| items(&suite["specs"])) {
            let test = &spec["tests"][0];
            let result = &test["results"][0];
            let failed = items(&result["steps"]).find(|step| !step["error"].is_null());
            let number = |step: &Value| text(&step["title"]).split('.').next()?.parse().ok();
            let ending = match text(&result["status"]) {
                "passed" => Ending::Green,
                "skipped" => Ending::Neither,
                _ => Ending::Red(failed.and_then(number)),
            };
            let message = result["error"]["message"]
                .as_str()
                .or(test["annotations"][0]["description"].as_str());
            let id = text(&spec["title"]).split(':').next().unwrap_or_default();
            results.add(id, ending, message.map(str::to_owned));
        }
        results
    }

    pub fn all(&self) -> impl Iterator<Item = &Ending> {
        self.endings.values().flatten()
    }

    /// The criteria with a red check.
    pub fn red(&self) -> Vec<&str> {
        let is_red = |ending: &Ending| matches!(ending, Ending::Red(_));
        let red = self.endings.iter().filter(|(_, it)| it.iter().any(is_red));
        red.map(|(id, _)| id.as_str()).collect()
    }

    pub fn says(&self, words: &str) -> bool {
        self.messages.iter().any(|message| message.contains(words))
    }

    fn add(&mut self, id: &str, ending: Ending, message: Option<String>) {
        self.endings.entry(id.into()).or_default().push(ending);
        self.messages
            .extend(message.map(|message| format!("{id}: {message}")));
    }
}

/// One line for each criterion whose tests, unless skipped, did not end as its checks did.
pub fn disagreements(triyoke: &Results, playwright: &Results) -> Vec<String> {
    let differs = |(id, checks): (&String, &Vec<Ending>)| {
        let tests = playwright.endings.get(id).cloned().unwrap_or_default();
        let count = |all: &[Ending], one: &Ending| all.iter().filter(|it| *it == one).count();
        let is_matched =
            |test: &Ending| *test == Ending::Neither || count(&tests, test) <= count(checks, test);
        (tests.len() < checks.len() || !tests.iter().all(is_matched))
            .then(|| format!("{id}: Triyoke gave {checks:?}, and Playwright {tests:?}"))
    };
    triyoke.endings.iter().filter_map(differs).collect()
}

fn ending(replay: &Replay) -> Ending {
    match replay.colour {
        Colour::Green => Ending::Green,
        Colour::Red => Ending::Red(replay.failed_step().map(|(number, _)| number)),
        Colour::Flaky | Colour::Refused => Ending::Neither,
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
