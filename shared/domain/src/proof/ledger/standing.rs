//! Where each criterion stands, and so the verdict.

use std::borrow::Cow;

use super::Ledger;
use crate::{
    Check, Colour, Criterion, CriterionResult, Grade, OutcomeCount, Replay, Rubric, RubricLine,
    Standing, Verdict,
};

/// What is known of one criterion. Only `Proven` is a pass.
enum State<'a> {
    /// It has a check of its own, and that and all its failures' checks are green.
    Proven,
    /// An evaluator has failed it, with a red check or with none.
    Failed(&'a str),
    /// A check is red, and no evaluator has said that the app is to blame.
    Red(Cow<'a, Replay>),
    /// A check is flaky or refused.
    Unsound(Cow<'a, Replay>),
    /// An evaluator has failed it with a check that a replay found green.
    NotConfirmed(&'a str),
    AwaitsEye,
    AwaitsReplay,
    HasNoCheck,
}

impl Ledger<'_> {
    /// The criteria and the defects that an evaluator must see.
    pub fn open(&self) -> Vec<Criterion> {
        self.those(|state| {
            !matches!(
                state,
                State::Proven | State::Failed(_) | State::AwaitsReplay
            )
        })
    }

    /// Those that only wait for a picture to be judged.
    pub fn awaiting_eye(&self) -> Vec<Criterion> {
        self.those(|state| matches!(state, State::AwaitsEye))
    }

    pub(super) fn proven(&self) -> Vec<Criterion> {
        self.those(|state| matches!(state, State::Proven))
    }

    pub fn has_red_check(&self) -> bool {
        !self
            .those(|state| matches!(state, State::Red(_)))
            .is_empty()
    }

    /// Whether each line of `rubric` has a score.
    pub fn is_graded(&self, rubric: &Rubric) -> bool {
        rubric.0.iter().all(|line| self.grade(line).score.is_some())
    }

    /// The checks of `criterion`, each with its replay if it has one.
    pub fn checks_of(&self, criterion: &Criterion) -> Vec<(Check, Option<Replay>)> {
        let entries = self.book.of(&criterion.id);
        entries
            .map(|it| (it.check.clone(), self.replay(it).map(Cow::into_owned)))
            .collect()
    }

    /// What an evaluator has said against `criterion` on this commit.
    pub fn failure_of(&self, criterion: &Criterion) -> Option<&str> {
        Some(&self.failures.get(&criterion.id)?.note)
    }

    pub fn verdict(&self, rubric: &Rubric) -> Verdict {
        let results: Vec<_> = self.criteria.iter().map(|it| self.result(it)).collect();
        let defects: Vec<_> = self.book.defects.iter().map(|it| self.result(it)).collect();
        let grades: Vec<_> = rubric.0.iter().map(|line| self.grade(line)).collect();
        let judged_something = !results.is_empty() || !grades.is_empty();
        let passed = self.blocker.is_none()
            && judged_something
            && results.iter().all(CriterionResult::passed)
            && (!self.defects_count || defects.iter().all(CriterionResult::passed))
            && grades.iter().all(Grade::passed);
        let mut evaluations = self.evaluations.iter();
        // The step that graded has seen the most of the app, so its words come first.
        let mut ranked = self.evaluations.clone();
        ranked.sort_by_key(|it| it.scores.is_empty());
        let findings = ranked.iter().flat_map(|it| &it.findings);
        let leading = evaluations
            .clone()
            .rfind(|it| !it.scores.is_empty())
            .or(evaluations.next());
        Verdict {
            commit: self.commit.to_owned(),
            passed,
            blocker: self.blocker.clone(),
            outcomes: Some(OutcomeCount::of(&results)),
            results,
            defects,
            grades,
            findings: findings.chain(&self.findings).cloned().collect(),
            summary: leading.map_or(self.tested, |it| &it.summary).to_owned(),
            screenshots: leading.map(|it| it.screenshots.clone()).unwrap_or_default(),
            stands_since: None,
            retired: Vec::new(),
        }
    }

    fn those(&self, fits: impl Fn(&State) -> bool) -> Vec<Criterion> {
        let counted = self
            .all()
            .filter(|it| self.defects_count || !self.book.is_defect(&it.id));
        counted
            .filter(|it| fits(&self.state(&it.id)))
            .cloned()
            .collect()
    }

    fn state(&self, id: &str) -> State<'_> {
        let replays: Vec<_> = self.book.of(id).map(|it| (it, self.replay(it))).collect();
        let find = |colours: &[Colour]| {
            let mut known = replays.iter().filter_map(|(_, replay)| replay.clone());
            known.find(|replay| colours.contains(&replay.colour))
        };
        let awaits_eye = replays.iter().any(|(entry, replay)| {
            !entry.is_failure()
                && replay
                    .as_ref()
                    .is_some_and(|it| it.awaits_eye(&entry.check))
        });
        let unsound = find(&[Colour::Flaky, Colour::Refused]);
        match (self.failures.get(id), find(&[Colour::Red]), unsound) {
            (Some(failure), red, _) if red.is_some() || !failure.has_check => {
                State::Failed(&failure.note)
            }
            (_, Some(red), _) => State::Red(red),
            (_, _, Some(unsound)) => State::Unsound(unsound),
            _ if replays.iter().any(|(_, replay)| replay.is_none()) => State::AwaitsReplay,
            (Some(failure), ..) => State::NotConfirmed(&failure.note),
            _ if self.book.own(id).is_none() => State::HasNoCheck,
            _ if awaits_eye => State::AwaitsEye,
            _ => State::Proven,
        }
    }

    fn result(&self, criterion: &Criterion) -> CriterionResult {
        let id = &criterion.id;
        let (standing, note) = match self.state(id) {
            State::Proven => {
                let reason = self.withdrawals.get(id);
                let note = reason.map(|it| format!("An earlier failure is withdrawn: {it}"));
                (Standing::Passed, note.unwrap_or_default())
            }
            State::Failed(note) => (Standing::Failed, note.to_owned()),
            State::Red(replay) => {
                let mut failures = self.book.of(id).filter(|it| it.digest == replay.check);
                let known = failures.find_map(|entry| entry.check.failure.clone());
                (
                    Standing::Failed,
                    known.unwrap_or("Its check is red.".into()),
                )
            }
            State::Unsound(replay) if replay.colour == Colour::Refused => {
                (Standing::Unsupported, replay.account())
            }
            State::Unsound(replay) => (Standing::Missing, replay.account()),
            State::NotConfirmed(note) => (
                Standing::Missing,
                format!("A replay did not confirm this failure: {note}"),
            ),
            State::AwaitsEye => (
                Standing::Missing,
                "No evaluator has judged the picture that it gives now.".into(),
            ),
            State::AwaitsReplay => (Standing::Missing, String::new()),
            State::HasNoCheck => (Standing::Missing, "It has no check.".into()),
        };
        let mut replays: Vec<Replay> = Vec::new();
        for replay in self.book.of(id).filter_map(|entry| self.replay(entry)) {
            if replays.iter().all(|known| known.check != replay.check) {
                replays.push(replay.into_owned());
            }
        }
        CriterionResult {
            criterion: criterion.clone(),
            standing,
            note,
            replays,
            evidence: Vec::new(),
        }
    }

    fn grade(&self, line: &RubricLine) -> Grade {
        let mut scores = self.evaluations.iter().flat_map(|it| &it.scores);
        let given = scores.rfind(|it| it.name == line.name && (0.0..=10.0).contains(&it.score));
        Grade {
            name: line.name.clone(),
            score: given.map(|given| given.score),
            threshold: line.threshold(),
            weight: line.weight,
            reason: given.map(|given| given.reason.clone()).unwrap_or_default(),
        }
    }
}
