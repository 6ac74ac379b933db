//! The steps that run checks with no model.

use std::collections::BTreeMap;

use triyoke_agent::{Result, StepContext};
use triyoke_domain::{
    App, Assessment, Check, Colour, Replay, Upgrade, proof::Trial, text::counted,
};

use crate::start::start;

const MAX_LEADS: usize = 20;

pub(crate) async fn replay(
    step: &StepContext,
    app: &App,
    checks: &[Check],
    partial: bool,
) -> Result<Assessment> {
    let tests = if partial { &[] } else { &step.job().tests[..] };
    let running = match start(step, app, tests, false).await? {
        Ok(running) => running,
        Err(blocked) => return Ok(blocked),
    };
    let mut assessment = Assessment::default();
    if !tests.is_empty() {
        assessment.summary = "The test commands passed.".to_owned();
    }
    let trials = trials(checks);
    if !trials.is_empty() {
        step.announce(&format!("replaying {}", counted(trials.len(), "check")))
            .await?;
    }
    for (check, trial) in trials {
        let mut tried = running.replay(check, &app.commit.id, trial).await?;
        if let (Colour::Red, Some(ended)) = (tried.replay.colour, &running.ended_after_setup) {
            tried.replay.note = format!("{}\n{ended}", tried.replay.note).trim().to_owned();
        }
        step.store_blobs(tried.pictures).await?;
        assessment.replays.push(masked(step, tried.replay));
        for lead in tried.leads.into_iter().map(|lead| step.mask(lead)) {
            if assessment.leads.len() < MAX_LEADS && !assessment.leads.contains(&lead) {
                assessment.leads.push(lead);
            }
        }
    }
    Ok(assessment)
}

pub(crate) async fn upgrade(step: &StepContext, upgrade: &Upgrade, to: &App) -> Result<Assessment> {
    let (workspace, ()) = tokio::try_join!(
        step.open_at(Some(&upgrade.from.commit)),
        step.announce("upgrading the last version, with its data")
    )?;
    step.fetch(&workspace, &to.commit).await?;
    let mut assessment = workspace.try_upgrade(upgrade, to).await?;
    for claim in &mut assessment.claims {
        claim.note = step.mask(std::mem::take(&mut claim.note));
    }
    Ok(assessment)
}

/// Each check once. A failure that has the steps of its criterion's own check shares its trial.
fn trials(checks: &[Check]) -> Vec<(&Check, Trial)> {
    let mut places: BTreeMap<String, usize> = BTreeMap::new();
    let mut distinct: Vec<(&Check, bool)> = Vec::new();
    for check in checks {
        let place = *places.entry(check.digest()).or_insert(distinct.len());
        if place == distinct.len() {
            distinct.push((check, false));
        }
        let (chosen, has_failed) = &mut distinct[place];
        *has_failed |= check.failure.is_some();
        if check.failure.is_none() && (chosen.failure.is_some() || !check.is_tried()) {
            *chosen = check;
        }
    }
    let trial = |(check, has_failed)| (check, Trial::of_stored(check, has_failed));
    distinct.into_iter().map(trial).collect()
}

fn masked(step: &StepContext, mut replay: Replay) -> Replay {
    replay.note = step.mask(replay.note);
    for replayed in &mut replay.steps {
        replayed.found = replayed.found.take().map(|found| step.mask(found));
    }
    replay
}
