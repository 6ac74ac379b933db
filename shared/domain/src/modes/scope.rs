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

    /// The same scope, with these criteria.
    pub fn with<'b>(&'b self, criteria: &'b [Criterion]) -> Scope<'b> {
        Scope {
            prefix: self.prefix.clone(),
            sprint: self.sprint,
            criteria,
            rubric: self.rubric.clone(),
        }
    }

    pub fn build(&self, goal: Goal, branch: &Branch, feedback: Option<&Verdict>) -> Build {
        let is_whole = matches!(goal, Goal::Whole | Goal::Design { .. });
        let is_unmet = |old: &&Criterion| match feedback {
            Some(verdict) => verdict
                .results
                .iter()
                .any(|it| it.criterion == **old && !it.passed()),
            None => branch.open.contains(&old.id),
        };
        let earlier = branch
            .settled
            .iter()
            .filter(|old| is_whole && !self.criteria.contains(old));
        let checks = branch.book.checks();
        let previous = branch.previous.as_ref().filter(|_| is_whole);
        Build {
            goal,
            base: branch.app.clone(),
            criteria: self
                .criteria
                .iter()
                .chain(earlier.filter(is_unmet))
                .cloned()
                .collect(),
            rubric: self.rubric.clone(),
            feedback: feedback.cloned(),
            upgrade: previous.and_then(|it| it.for_upgrade(&checks)),
            checks,
        }
    }
}
