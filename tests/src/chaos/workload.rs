//! The jobs, and the scripted model that does them.

use std::time::Duration;

use serde_json::json;
use triyoke_domain::{Job, Mode};
use triyoke_replay::{Answer, Request, Usage};

use crate::{plain, roles};

/// Spreads each reply over some time, so that faults find calls in flight.
const PACE: Duration = Duration::from_millis(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Solo,
    /// Never submits, and spends all that each call may.
    Capped,
    /// The provider refuses its first conversation after one turn, however often that is sent.
    Refused,
    Judged,
    /// Judged by three evaluators at once.
    Sharded,
    /// Builds two of its three sprints at once.
    Sprints,
    Browser,
}

impl Kind {
    pub fn of(number: usize) -> Self {
        match number % 25 {
            1 | 18 => Self::Judged,
            3 | 15 => Self::Capped,
            5 => Self::Sharded,
            7 | 22 => Self::Refused,
            12 => Self::Sprints,
            20 => Self::Browser,
            _ => Self::Solo,
        }
    }

    /// `name` tells the job from others of its kind, in its labels and in its requests.
    pub fn job(self, name: &str) -> Job {
        let job = match self {
            Self::Solo | Self::Refused => plain::job(Mode::Solo, &["a"]),
            Self::Capped => Job {
                max_usd: Some(0.25),
                ..plain::job(Mode::Solo, &["a"])
            },
            Self::Judged | Self::Browser => plain::job(Mode::Continuous, &["a", "b"]),
            Self::Sharded => plain::job(
                Mode::Continuous,
                &["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"],
            ),
            Self::Sprints => plain::job(Mode::Sprints, &["a", "b", "c"]),
        };
        let prompt = format!("{}\nKind: {self:?}\nJob: {name}", job.prompt);
        Job {
            prompt,
            labels: [("job".to_owned(), name.to_owned())].into(),
            ..job
        }
    }
}

pub(super) fn script(request: &Request) -> Answer {
    let answer = match field(request, "Kind: ").as_str() {
        "Browser" => roles::team(request),
        "Refused" => refused_once(request),
        "Capped" => {
            let usage = Usage {
                input: request.prompt_tokens(),
                output: request.max_tokens(),
                ..Usage::default()
            };
            roles::bash(&format!("echo {}", request.turn())).usage(usage)
        }
        _ => plain::team(request),
    };
    answer.pace(PACE)
}

/// Whether the provider refuses this history. It spares the undisturbed run, whose job has no
/// number.
pub(super) fn is_refused(request: &Request) -> bool {
    let is_struck = job_of(request)
        .parse()
        .is_ok_and(|number| Kind::of(number) == Kind::Refused);
    is_struck && !is_fresh(request) && plain::completed_turns(request) == 1
}

/// Appends two lines, one a turn. A fresh conversation adds only the second, so a lost file shows
/// in the tree.
fn refused_once(request: &Request) -> Answer {
    if is_refused(request) {
        return Answer::text("I cannot help with that.").stop_reason("refusal");
    }
    match plain::completed_turns(request) + usize::from(is_fresh(request)) {
        line @ 0..2 => roles::bash(&format!("echo {line} >>lines")),
        _ => roles::submit(json!({"summary": "Write the lines"})),
    }
}

fn is_fresh(request: &Request) -> bool {
    request.step() != "build-1"
}

/// The name of the job that a request is for.
pub(super) fn job_of(request: &Request) -> String {
    field(request, "Job: ")
}

fn field(request: &Request, prefix: &str) -> String {
    request
        .opening()
        .lines()
        .find_map(|line| line.strip_prefix(prefix))
        .unwrap_or_default()
        .to_owned()
}
