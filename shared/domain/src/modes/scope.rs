//! What a series of rounds must achieve.

use super::flow::{Branch, Flow};
use crate::{Build, Criterion, Goal, Rubric, Sprint, Verdict};

/// The criteria and the rubric of a series of rounds.
pub(super) struct Scope<'a> {
    /// Goes before each round's number in its name.
    pub prefix: String,
    pub sprint: Option<&'a Sprint>,
    pub criteria: &'a [Criterion],
    pub rubric: Rubric,
}

impl<'a> Scope<'a> {
    pub fn whole(flow: &Flow, criteria: &'a [Criterion]) -> Self {
        Self {
            prefix: String::new(),
            sprint: None,
            criteria,
            rubric: flow.rubric(criteria),
        }
    }

    pub fn build(&self, goal: Goal, branch: &Branch, feedback: Option<&Verdict>) -> Build {
        Build {
            goal,
            base: branch.app.clone(),
            criteria: self.criteria.to_vec(),
            rubric: self.rubric.clone(),
            feedback: feedback.cloned(),
            checks: branch.checks.clone(),
        }
    }

    /// The same scope, but with no rubric if `verdict` has graded all of it.
    pub fn left_by(&self, verdict: &Verdict) -> Self {
        let graded = verdict.grades.iter().all(|grade| grade.score.is_some());
        let rubric = if graded {
            Rubric::default()
        } else {
            self.rubric.clone()
        };
        Self {
            prefix: self.prefix.clone(),
            rubric,
            ..*self
        }
    }
}
