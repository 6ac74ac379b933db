//! The jobs, and the scripted model that does them.

use std::time::Duration;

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
            12 => Self::Sprints,
            20 => Self::Browser,
            _ => Self::Solo,
        }
    }

    /// `name` tells the job from others of its kind, in its labels and in its requests.
    pub fn job(self, name: &str) -> Job {
        let job = match self {
            Self::Solo => plain::job(Mode::Solo, &["a"]),
            Self::Capped => Job { max_usd: Some(0.25), ..plain::job(Mode::Solo, &["a"]) },
            Self::Judged | Self::Browser => plain::job(Mode::Continuous, &["a", "b"]),
            Self::Sharded => plain::job(Mode::Continuous, &["a", "b", "c", "d", "e", "f", "g", "h", "i"]),
            Self::Sprints => plain::job(Mode::Sprints, &["a", "b", "c"]),
        };
        let prompt = format!("{}\nKind: {self:?}\nJob: {name}", job.prompt);
        Job { prompt, labels: [("job".to_owned(), name.to_owned())].into(), ..job }
    }
}

pub(super) fn script(request: &Request) -> Answer {
    let answer = match field(request, "Kind: ").as_str() {
        "Browser" => roles::team(request),
        "Capped" => {
            let usage = Usage { input: request.prompt_tokens(), output: request.max_tokens(), ..Usage::default() };
            roles::bash(&format!("echo {}", request.turn())).usage(usage)
        }
        _ => plain::team(request),
    };
    answer.pace(PACE)
}

/// The name of the job that a request is for.
pub(super) fn job_of(request: &Request) -> String {
    field(request, "Job: ")
}

fn field(request: &Request, prefix: &str) -> String {
    request.opening().lines().find_map(|line| line.strip_prefix(prefix)).unwrap_or_default().to_owned()
}
