//! How often a check runs, and the colour that its runs give it.

use super::{Check, Colour, Move, Replay};

/// One way to run a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    /// As it is written, with a picture at each assertion.
    First,
    /// As it is written, to see if the result is the same.
    Again,
    /// With its clicks and keys left out.
    WithoutInput,
    /// With an empty page at every address.
    OnEmptyPages,
    /// With the app stopped and its files gone.
    WithoutApp,
}

/// The runs of one check. Ask for the [`next`](Self::next) attempt and [`record`](Self::record) its
/// result until there is none.
#[derive(Clone, Debug)]
pub struct Trial {
    repeats_green: bool,
    repeats_red: bool,
    /// The attempt in which a green check must be red, unless that has been shown.
    control: Option<Attempt>,
    runs: Vec<(Attempt, Replay)>,
}

impl Trial {
    /// For an agent that is making the check. A replay runs it for the second time.
    pub fn of_new(check: &Check) -> Self {
        Self {
            repeats_green: false,
            repeats_red: false,
            control: control(check),
            runs: Vec::new(),
        }
    }

    /// For a verdict. `has_failed` says that the check has been red, and so is green for the first
    /// time.
    pub fn of_stored(check: &Check, has_failed: bool) -> Self {
        let control = control(check);
        Self {
            repeats_green: has_failed || control.is_some(),
            repeats_red: true,
            control,
            runs: Vec::new(),
        }
    }

    /// For the generator, who only needs to know what is red.
    pub fn once() -> Self {
        Self {
            repeats_green: false,
            repeats_red: false,
            control: None,
            runs: Vec::new(),
        }
    }

    pub fn next(&self) -> Option<Attempt> {
        let attempts: Vec<_> = self
            .runs
            .iter()
            .map(|(how, run)| (*how, run.colour))
            .collect();
        match attempts[..] {
            [] => Some(Attempt::First),
            [(_, Colour::Red)] if self.repeats_red => Some(Attempt::Again),
            [(_, Colour::Green)] if self.repeats_green => Some(Attempt::Again),
            [(_, Colour::Green)] | [(_, Colour::Green), (Attempt::Again, Colour::Green)] => {
                self.control
            }
            _ => None,
        }
    }

    pub fn record(&mut self, attempt: Attempt, run: Replay) {
        self.runs.push((attempt, run));
    }

    /// The result of all its runs, once there is one.
    pub fn result(self) -> Option<Replay> {
        let mut runs = self.runs.into_iter();
        let (_, first) = runs.next()?;
        Some(runs.fold(first, |so_far, (attempt, run)| weigh(so_far, attempt, run)))
    }
}

fn weigh(so_far: Replay, attempt: Attempt, run: Replay) -> Replay {
    let refused = |note: String| Replay {
        colour: Colour::Refused,
        note,
        ..so_far.clone()
    };
    let flaky = |red: Replay| Replay {
        colour: Colour::Flaky,
        ..red
    };
    match (attempt, run.colour) {
        (_, Colour::Refused) => refused(run.note),
        (Attempt::First | Attempt::Again, colour) if colour == so_far.colour => so_far,
        (Attempt::First | Attempt::Again, Colour::Green) => flaky(so_far),
        (Attempt::First | Attempt::Again, _) => flaky(run),
        (_, Colour::Green) if run.looks().eq(so_far.looks()) => {
            refused(cannot_fail(attempt).into())
        }
        _ => so_far,
    }
}

/// A failure's steps have been red, so they need no control.
fn control(check: &Check) -> Option<Attempt> {
    if check.failure.is_some() || check.is_tried() {
        return None;
    }
    let has_input = check.moves().iter().flatten().any(Move::is_input);
    Some(match (has_input, check.uses_browser()) {
        (true, _) => Attempt::WithoutInput,
        (false, true) => Attempt::OnEmptyPages,
        (false, false) => Attempt::WithoutApp,
    })
}

fn cannot_fail(control: Attempt) -> &'static str {
    match control {
        Attempt::WithoutInput => {
            "it stays green with its clicks and keys left out, so it does not show that they work. \
             Also assert something that they change, such as that a dialog opened"
        }
        Attempt::OnEmptyPages => {
            "it stays green on an empty page. Also assert something that only this app shows"
        }
        _ => {
            "it stays green with the app stopped and its files gone. Run the app in it, and have \
             the command fail unless the output is right"
        }
    }
}
