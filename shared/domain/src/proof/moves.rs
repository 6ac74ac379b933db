//! A check's steps as one numbered list, in which each browser action stands by itself.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use triyoke_action::{Action, ClockChange, Request, text::quote};

use super::{Check, CheckStep};

const LONGEST_COMMAND: usize = 1000;

/// One thing that a check does.
#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    Act(Box<Request>),
    Shell { command: String, shows: Vec<String> },
    Stop,
    Restart,
    Reset,
}

/// Reads the steps that a model wrote. A bare action is taken as a browser step, and each action is
/// stored in its usual spelling.
pub fn read_steps(written: &Value) -> Result<Vec<CheckStep>, String> {
    let items = written.as_array().ok_or("`steps` must be a list")?;
    let read =
        |item: &Value| match item.get("do").or(item.get("action")) {
            Some(verb) => Ok(CheckStep::deserialize(verb)
                .unwrap_or_else(|_| CheckStep::Browser(vec![item.clone()]))),
            None => CheckStep::deserialize(item).map_err(|error| error.to_string()),
        };
    let steps: Vec<CheckStep> = items.iter().map(read).collect::<Result<_, _>>()?;
    Ok(gather(spread(&steps)?))
}

/// For each move, whether the app's first page must be opened before it: its user has no page yet,
/// and it opens none.
pub fn openings<'a>(moves: impl IntoIterator<Item = &'a Move>) -> Vec<bool> {
    let mut with_page = BTreeSet::new();
    let mut user = String::new();
    let needs_opening = |step: &Move| match step.action() {
        None if *step == Move::Reset => {
            with_page.clear();
            user.clear();
            false
        }
        Some(Action::User(name)) => {
            user = name.to_lowercase();
            false
        }
        Some(action) if !action.only_arranges() => {
            with_page.insert(user.clone())
                && !matches!(action, Action::Goto(_) | Action::Mail { .. })
        }
        _ => false,
    };
    moves.into_iter().map(needs_opening).collect()
}

impl Check {
    /// When the app starts for it. A check that begins by setting the clock starts at that time, so
    /// that the app's data is of that time too.
    pub fn start_time(&self) -> Option<Timestamp> {
        let moves = self.moves().unwrap_or_default();
        let mut scene = moves
            .iter()
            .map_while(|it| it.action().filter(|it| it.only_arranges()));
        match scene.find(|it| matches!(it, Action::Clock(_))) {
            Some(Action::Clock(ClockChange::Set(time))) => Some(*time),
            _ => self.time,
        }
    }

    /// Its moves, which every view and message numbers from 1.
    pub fn moves(&self) -> Result<Vec<Move>, String> {
        spread(&self.steps)
    }

    /// Its steps, with `replacement` in place of the moves numbered `first` to `last`.
    pub fn mended(
        &self,
        first: usize,
        last: usize,
        replacement: &[CheckStep],
    ) -> Result<Vec<CheckStep>, String> {
        let mut moves = self.moves()?;
        if first == 0 || first > last || last > moves.len() {
            return Err(format!("`mend` must name steps from 1 to {}", moves.len()));
        }
        moves.splice(first - 1..last, spread(replacement)?);
        Ok(gather(moves))
    }
}

impl Move {
    pub fn action(&self) -> Option<&Action> {
        match self {
            Self::Act(request) => Some(&request.action),
            _ => None,
        }
    }

    /// A command asserts by its exit code.
    pub fn asserts(&self) -> bool {
        matches!(self, Self::Shell { .. }) || self.action().is_some_and(Action::asserts)
    }

    pub fn is_input(&self) -> bool {
        self.action().is_some_and(Action::is_input)
    }

    pub fn is_look(&self) -> bool {
        matches!(self.action(), Some(Action::Look(_)))
    }

    /// The numbers, from 1, of those `outcomes` that it asserts.
    pub fn shows(&self, outcomes: &[String]) -> Result<Vec<usize>, String> {
        let names = match self {
            Self::Act(request) => &request.shows[..],
            Self::Shell { shows, .. } => shows,
            Self::Stop | Self::Restart | Self::Reset => &[],
        };
        if outcomes.len() == 1 {
            return Ok(Vec::from_iter(self.asserts().then_some(1)));
        }
        let number = |name: &String| {
            outcome_number(name, outcomes).ok_or_else(|| {
                let last = outcomes.len();
                format!(
                    "`shows` is {}; give an outcome's number, from 1 to {last}",
                    quote(name, 60)
                )
            })
        };
        names.iter().map(number).collect()
    }

    /// One sentence on one line, with no full stop.
    pub fn words(&self) -> String {
        match self {
            Self::Act(request) => request.words(),
            Self::Shell { command, .. } => {
                format!(
                    "Run {}, and expect it to succeed",
                    quote(command, LONGEST_COMMAND)
                )
            }
            Self::Stop => "Stop the app".into(),
            Self::Restart => "Restart the app, with its data".into(),
            Self::Reset => "Return the app to a fresh install".into(),
        }
    }
}

/// The outcome that `name` means: its number, also as in `C3.2`, or words that only it has.
fn outcome_number(name: &str, outcomes: &[String]) -> Option<usize> {
    let name = name.trim().to_lowercase();
    let lowered: Vec<String> = outcomes.iter().map(|it| it.to_lowercase()).collect();
    let is_known = |number: &usize| (1..=outcomes.len()).contains(number);
    if let Some(number) = name.parse().ok().filter(is_known) {
        return Some(number);
    }
    if let Some(index) = lowered.iter().position(|outcome| *outcome == name) {
        return Some(index + 1);
    }
    if name.parse::<usize>().is_ok() || name.is_empty() {
        return None;
    }
    let mut holding = (1..=outcomes.len()).filter(|number| lowered[number - 1].contains(&name));
    match (holding.next(), holding.next()) {
        (Some(number), None) => Some(number),
        _ => name.rsplit_once('.')?.1.parse().ok().filter(is_known),
    }
}

fn spread(steps: &[CheckStep]) -> Result<Vec<Move>, String> {
    let mut moves = Vec::new();
    for step in steps {
        match step {
            CheckStep::Browser(actions) => {
                for action in actions {
                    let request = triyoke_action::request(action)
                        .map_err(|problem| format!("step {}: {problem}", moves.len() + 1))?;
                    moves.push(Move::Act(Box::new(request)));
                }
            }
            CheckStep::Shell { shell, shows } => moves.push(Move::Shell {
                command: shell.clone(),
                shows: names(shows.as_ref()),
            }),
            CheckStep::Stop => moves.push(Move::Stop),
            CheckStep::Restart => moves.push(Move::Restart),
            CheckStep::Reset => moves.push(Move::Reset),
        }
    }
    Ok(moves)
}

pub(super) fn gather(moves: Vec<Move>) -> Vec<CheckStep> {
    let mut steps = Vec::new();
    for next in moves {
        let step = match (next, steps.last_mut()) {
            (Move::Act(request), Some(CheckStep::Browser(actions))) => {
                actions.push(request.source.into());
                continue;
            }
            (Move::Act(request), _) => CheckStep::Browser(vec![request.source.into()]),
            (Move::Shell { command, shows }, _) => CheckStep::Shell {
                shell: command,
                shows: (!shows.is_empty()).then(|| json!(shows)),
            },
            (Move::Stop, _) => CheckStep::Stop,
            (Move::Restart, _) => CheckStep::Restart,
            (Move::Reset, _) => CheckStep::Reset,
        };
        steps.push(step);
    }
    steps
}

fn names(shows: Option<&Value>) -> Vec<String> {
    match shows {
        None => Vec::new(),
        Some(Value::Array(items)) => items.iter().flat_map(|item| names(Some(item))).collect(),
        Some(Value::String(name)) => vec![name.clone()],
        Some(other) => vec![other.to_string()],
    }
}
