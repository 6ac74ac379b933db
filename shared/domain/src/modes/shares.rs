//! Shares a round's open criteria, its grading and its hunt for defects among evaluators.

use super::scope::Scope;
use crate::{App, Criterion, Evaluation, Job, Rubric, Standing, Verdict, proof::Ledger};

/// Up to this many criteria, one evaluator is faster than starting several.
const SMALL_ROUND: usize = 8;
const SMALLEST_SHARE: usize = 4;

/// One turn of a round's evaluators. A replay follows each.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pass {
    /// For what has no green check.
    First,
    /// For what the replay did not bear out, or was left undone.
    Again,
    /// Only for pictures that are not judged, and scores that are missing.
    Last,
}

/// The evaluators of one round.
pub(super) struct Panel<'a> {
    job: &'a Job,
    round: &'a str,
    app: &'a App,
    scope: &'a Scope<'a>,
    last: Option<&'a Verdict>,
    /// Whether the criteria were shared. The step that grades and explores then follows their
    /// replay, to have its leads.
    is_shared: bool,
}

impl Pass {
    pub const ALL: [Self; 3] = [Self::First, Self::Again, Self::Last];

    /// What its steps' names have after the round's.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::First => "",
            Self::Again => "-again",
            Self::Last => "-last",
        }
    }
}

impl<'a> Panel<'a> {
    pub fn new(
        job: &'a Job,
        round: &'a str,
        app: &'a App,
        scope: &'a Scope<'a>,
        last: Option<&'a Verdict>,
    ) -> Self {
        Self {
            job,
            round,
            app,
            scope,
            last,
            is_shared: false,
        }
    }

    /// The named steps of a pass.
    pub fn steps(&mut self, pass: Pass, ledger: &Ledger) -> Vec<(String, Evaluation)> {
        if self.job.replay_only {
            return Vec::new();
        }
        let open = if pass == Pass::Last {
            ledger.awaiting_eye()
        } else {
            ledger.open()
        };
        let name = format!("evaluate-{}{}", self.round, pass.suffix());
        let mut steps = self.shares(&name, &open, ledger);
        self.is_shared |= pass == Pass::First && steps.len() > 1;
        let is_ungraded = !ledger.is_graded(&self.scope.rubric);
        let has_room = !ledger.book.free_ids.is_empty();
        // Grading is tried twice. Exploring goes with its first try, if an evaluator is needed at all.
        let (first_try, second_try) = match self.is_shared {
            true => (Pass::Again, Pass::Last),
            false => (Pass::First, Pass::Again),
        };
        let is_wanted =
            self.is_shared || self.job.fail_on_defects || is_ungraded || !open.is_empty();
        let explores = pass == first_try && is_wanted && has_room;
        let grades = is_ungraded && [first_try, second_try].contains(&pass);
        if !explores && !grades {
            return steps;
        }
        if self.is_shared && pass == first_try {
            steps.push((
                format!("grade-{}", self.round),
                self.evaluation(&[], ledger),
            ));
        } else if steps.is_empty() {
            steps.push((name, self.evaluation(&[], ledger)));
        }
        if let Some((_, leading)) = steps.last_mut() {
            self.lead(leading, grades, explores, ledger);
        }
        steps
    }

    fn shares(&self, name: &str, open: &[Criterion], ledger: &Ledger) -> Vec<(String, Evaluation)> {
        let count = (open.len() / SMALLEST_SHARE).min(self.job.parallel_limit());
        if open.is_empty() {
            return Vec::new();
        }
        if open.len() <= SMALL_ROUND || count < 2 {
            return vec![(name.to_owned(), self.evaluation(open, ledger))];
        }
        let share = |index: usize| {
            let criteria = &open[index * open.len() / count..(index + 1) * open.len() / count];
            (
                format!("{name}-p{}", index + 1),
                self.evaluation(criteria, ledger),
            )
        };
        (0..count).map(share).collect()
    }

    /// One evaluator's task, with what is already known against its `criteria`.
    fn evaluation(&self, criteria: &[Criterion], ledger: &Ledger) -> Evaluation {
        let suspicion = |criterion: &Criterion| {
            let mut earlier = self.last.into_iter().flat_map(Verdict::all_results);
            let failed =
                earlier.find(|it| it.criterion == *criterion && it.standing == Standing::Failed);
            let note = ledger
                .failure_of(criterion)
                .or(failed.map(|it| it.note.as_str()))?;
            Some((criterion.id.clone(), note.to_owned()))
        };
        let judged_last = self.last.filter(|last| last.blocker.is_none());
        Evaluation {
            app: self.app.clone(),
            sprint: self.scope.sprint.cloned(),
            criteria: criteria.to_vec(),
            needs_page: Criterion::need_page(self.scope.criteria),
            rubric: Rubric::default(),
            suspicions: criteria.iter().filter_map(suspicion).collect(),
            since: judged_last.map(|last| last.commit.clone()),
            earlier_findings: Vec::new(),
            checks: criteria
                .iter()
                .flat_map(|it| ledger.checks_of(it))
                .collect(),
            explores: false,
            leads: Vec::new(),
            known_defects: ledger
                .book
                .defects
                .iter()
                .map(|it| it.text.clone())
                .collect(),
            room_for_defects: ledger.book.free_ids.len(),
        }
    }

    /// Gives one evaluator the work that is about the whole app.
    fn lead(&self, evaluation: &mut Evaluation, grades: bool, explores: bool, ledger: &Ledger) {
        if grades {
            evaluation.rubric = self.scope.rubric.clone();
            evaluation.earlier_findings = self
                .last
                .map(|last| last.findings.clone())
                .unwrap_or_default();
        }
        if explores {
            evaluation.explores = true;
            evaluation.leads = ledger.leads().to_vec();
        }
    }
}
