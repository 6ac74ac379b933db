//! What the tools that run checks share: the task, the app, and what has been noted.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, PoisonError},
};

use triyoke_agent::{
    Result, StepContext, briefing,
    tools::{Returned, checking},
};
use triyoke_domain::{
    Check, Colour, Criterion, Evaluation, Replay, proof::objection, text::excerpt,
};
use triyoke_workspace::{Running, Tried};

use crate::notes::{Note, Notes};

const MAX_NOTE_BYTES: usize = 4000;

pub(crate) struct Desk {
    pub step: Arc<StepContext>,
    pub evaluation: Evaluation,
    pub running: Arc<Running>,
    /// The leads that the evaluator has been told.
    told: Mutex<BTreeSet<String>>,
}

impl Desk {
    pub fn new(step: &Arc<StepContext>, evaluation: &Evaluation, running: Arc<Running>) -> Self {
        Self {
            step: step.clone(),
            evaluation: evaluation.clone(),
            running,
            told: Mutex::default(),
        }
    }

    pub fn criterion(&self, id: &str) -> Result<&Criterion, String> {
        let criteria = &self.evaluation.criteria;
        let ids = || {
            criteria
                .iter()
                .map(|it| it.id.as_str())
                .collect::<Vec<_>>()
                .join(", ")
        };
        criteria
            .iter()
            .find(|it| it.id == id.trim())
            .ok_or_else(|| match criteria.len() {
                0 => "You have no criteria. Report a serious fault with `defect`.".to_owned(),
                _ => format!("That is not one of your criteria, which are {}.", ids()),
            })
    }

    /// The checks that the criterion `id` came with, each with its replay on this commit.
    pub fn stored<'a>(
        &'a self,
        id: &'a str,
    ) -> impl Iterator<Item = (&'a Check, Option<&'a Replay>)> {
        let checks = self
            .evaluation
            .checks
            .iter()
            .filter(move |(check, _)| check.criterion == id);
        checks.map(|(check, replay)| (check, replay.as_ref()))
    }

    /// Tries a check that the evaluator has written, unless it can be seen to break a rule.
    pub async fn try_out(
        &self,
        check: &mut Check,
        criterion: &Criterion,
        notes: &Notes,
    ) -> Result<Tried> {
        let commit = &self.evaluation.app.commit.id;
        let refused = |check: &Check| {
            let why = objection(check, criterion)?;
            Some(Replay::unrun(check, commit, Colour::Refused, why))
        };
        let stored = self.evaluation.checks.iter().map(|(check, _)| check);
        checking::carry_files(check, &self.running.workspace, stored.chain(notes.checks())).await?;
        if let Some(replay) = refused(check) {
            return Ok(Tried::of(replay));
        }
        let mut tried = self.running.try_new(check, commit).await?;
        // The model's replies may have made it too large.
        tried.replay = refused(check).unwrap_or(tried.replay);
        let leads = self.untold(std::mem::take(&mut tried.leads));
        if !leads.is_empty() {
            tried.output += &format!("\nLeads:\n{}", briefing::bullets(leads));
        }
        Ok(tried)
    }

    /// Those of `leads` that are news to an evaluator who explores.
    pub fn untold(&self, leads: Vec<String>) -> Vec<String> {
        let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        let is_news = |lead: &String| self.evaluation.explores && told.insert(lead.clone());
        leads.into_iter().filter(is_news).collect()
    }
}

/// `returned`, leaving `note` in the transcript.
pub(crate) fn noting(note: &Note, returned: Returned) -> Returned {
    returned.with_fact(note.fact())
}

/// A note of the evaluator's, which must say something.
pub(crate) fn written(field: &str, text: &str) -> Result<String, String> {
    if text.trim().is_empty() {
        return Err(format!("`{field}` must not be empty."));
    }
    Ok(excerpt(text.trim(), MAX_NOTE_BYTES))
}

/// Takes a value, or returns the model's mistake to it.
macro_rules! or_mistake {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(problem) => return Ok(Returned::error(problem)),
        }
    };
}
pub(crate) use or_mistake;
