//! A check as it is stored, and delivered in `checks.json`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{BlobHash, Criterion};

/// Where the files that a check carries are put.
pub const CARRIED_FILES: &str = "/tmp/check-files/";
const DEFECT_STORY: &str = "Defect";

/// Steps that assert a criterion's outcomes on a freshly reset app, with no model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub criterion: String,
    /// The criterion's words. A check proves nothing about a criterion that has been reworded.
    pub proves: String,
    /// The criterion's heading, under which alone those words mean the same.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub story: String,
    pub steps: Vec<CheckStep>,
    /// What went wrong, if the steps were made to show a failure. They must be green too, but do not
    /// stand for the whole criterion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// Whether its criterion is a defect, which no spec names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub defect: bool,
    /// Seeds `Math.random` on the app's pages.
    #[serde(default, skip_serializing_if = "is_default")]
    pub seed: u32,
    /// The time at which it starts, so that it gives one result on any day. Without one it runs on the real clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub time: Option<Timestamp>,
    /// The files that it uploads, in Base64, by the path at which each is put.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
    /// What a model answered the app, which is played back in place of a model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replies: Vec<ModelReply>,
    /// The pictures of its looks that an evaluator has judged to be right.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub judged: Vec<BlobHash>,
    /// Its digest when it was shown to be able to fail. One that was edited since is tried again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tried: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    rename_all = "snake_case",
    deny_unknown_fields,
    expecting = r#"a step must be {"browser": [ACTIONS]}, {"shell": "COMMAND"}, "stop", "restart" or "reset""#
)]
pub enum CheckStep {
    /// Actions of the browser tool.
    Browser(Vec<Value>),
    /// Stops the app, until a restart or a reset.
    Stop,
    /// Restarts the app and keeps its data.
    Restart,
    /// Returns the app to a fresh install.
    Reset,
    /// A command that must exit with 0, and the outcome or outcomes that this shows.
    #[serde(untagged)]
    Shell {
        shell: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        shows: Option<Value>,
    },
}

/// One answer that an app with AI features got from its model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelReply {
    /// A digest of the request that it answered.
    pub request: String,
    pub status: u16,
    pub content_type: String,
    pub body: String,
}

impl Check {
    pub fn new(criterion: &Criterion, steps: Vec<CheckStep>) -> Self {
        Self {
            steps,
            ..Self::default()
        }
        .of(criterion)
    }

    /// Steps that are red because of a fault which no criterion names. It gets its id once a replay
    /// has confirmed it.
    pub fn of_defect(title: String, note: String, steps: Vec<CheckStep>) -> Self {
        Self {
            proves: title,
            story: DEFECT_STORY.to_owned(),
            steps,
            failure: Some(note),
            defect: true,
            ..Self::default()
        }
    }

    /// The same check under `criterion`'s id and words.
    pub fn of(self, criterion: &Criterion) -> Self {
        let Criterion {
            id, story, text, ..
        } = criterion.clone();
        Self {
            criterion: id,
            proves: text,
            story,
            ..self
        }
    }

    /// The criterion as far as the check itself tells it.
    pub fn subject(&self) -> Criterion {
        Criterion {
            id: self.criterion.clone(),
            story: self.story.clone(),
            text: self.proves.clone(),
            interface: self.uses_browser(),
        }
    }

    /// The clock is the whole sandbox's, so a tool's check may set it too.
    pub fn uses_browser(&self) -> bool {
        let needs_page = |action: &Value| action["do"] != "clock";
        self.steps.iter().any(
            |step| matches!(step, CheckStep::Browser(actions) if actions.iter().any(needs_page)),
        )
    }

    /// The same for checks that do the same, and so get the same result.
    pub fn digest(&self) -> String {
        let always = [
            json!(self.proves),
            json!(self.steps),
            json!(self.seed),
            json!(self.files),
            json!(self.replies),
        ];
        let all = always
            .into_iter()
            .chain(self.time.map(|it| json!(it)))
            .collect();
        blake3::hash(sorted(all).to_string().as_bytes()).to_hex()[..16].to_owned()
    }

    pub fn is_tried(&self) -> bool {
        self.tried
            .as_ref()
            .is_some_and(|tried| *tried == self.digest())
    }

    /// Those of the `saved` checks that fit one of `criteria` and no other, each under that
    /// criterion's id.
    pub fn matching(saved: &[Self], criteria: &[Criterion]) -> Vec<Self> {
        let place = |check: &Self| {
            let mut fitting = criteria.iter().filter(|it| check.fits(it));
            let criterion = fitting.next()?;
            fitting
                .next()
                .is_none()
                .then(|| check.clone().of(criterion))
        };
        saved
            .iter()
            .filter(|check| !check.defect)
            .filter_map(place)
            .collect()
    }

    fn fits(&self, criterion: &Criterion) -> bool {
        is_same_text(&self.proves, &criterion.text)
            && (self.story.is_empty() || self.story == criterion.story)
    }
}

/// Whether two texts look the same. Editors add and drop spaces at the ends of lines, and
/// non-breaking ones.
fn is_same_text(one: &str, other: &str) -> bool {
    let seen = |line: &str| line.trim_end().replace('\u{a0}', " ");
    one == other || one.lines().map(seen).eq(other.lines().map(seen))
}

/// Programs that pass a check on may reorder its keys.
fn sorted(mut value: Value) -> Value {
    value.sort_all_objects();
    value
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
