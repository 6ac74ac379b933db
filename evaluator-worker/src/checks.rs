//! Turns passed criteria into checks, and replays those on later commits.

use serde_json::json;
use triyoke_agent::{Memory, Observation, Result, StepContext};
use triyoke_domain::{
    App, Assessment, Check, CheckStep, Claim, Evidence, EvidenceKind, text::excerpt,
};
use triyoke_workspace::{Replayed, Running, is_conclusive, is_whole_flow};

use crate::{
    record::{Judging, Recorded},
    start::start,
};

/// The most calls in one check. A longer one would be slow to replay, and would go red for other
/// criteria's sake.
const MAX_CALLS: usize = 12;

/// Replays each list of steps once, since one flow often proves several criteria.
struct Replayer<'a> {
    running: &'a Running,
    done: Vec<(Vec<CheckStep>, Replayed)>,
}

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
    step.announce(&format!("replaying {} checks", checks.len()))
        .await?;
    let mut replayer = Replayer {
        running: &running,
        done: Vec::new(),
    };
    let mut claims = Vec::new();
    for (index, check) in checks.iter().enumerate() {
        let Replayed {
            green,
            kind,
            report,
        } = replayer.replay(&check.steps).await?;
        let report = step.mask(report);
        let action = excerpt(&json!(check.steps).to_string(), 1500);
        let note = if green {
            "Its check replayed green.".to_owned()
        } else {
            format!("Its check is red. The steps are {action}\n{report}")
        };
        let id = format!("check{}", index + 1);
        let step = step.id().name.clone();
        let commit = app.commit.id.clone();
        let evidence = vec![Evidence {
            id,
            step,
            commit,
            kind,
            failed: !green,
            action,
            excerpt: report,
            screenshots: Vec::new(),
        }];
        claims.push(Claim {
            criterion: check.criterion.clone(),
            passed: green,
            note,
            evidence,
        });
    }
    let summary = if tests.is_empty() {
        ""
    } else {
        "The test commands passed."
    };
    Ok(Assessment {
        claims,
        summary: summary.to_owned(),
        ..Assessment::default()
    })
}

/// The checks that the evaluator offered and that replay green on a reset app.
pub(crate) async fn keep(
    step: &StepContext,
    running: &Running,
    judging: &Judging,
    results: &[Recorded],
    memory: &Memory,
) -> Result<Vec<Check>> {
    let offered = |result: &&Recorded| {
        result.passed && result.check && judging.objection(result, memory).is_none()
    };
    let offered: Vec<&Recorded> = results.iter().filter(offered).collect();
    if !offered.is_empty() {
        step.announce(&format!("trying {} new checks", offered.len()))
            .await?;
    }
    let mut replayer = Replayer {
        running,
        done: Vec::new(),
    };
    let mut kept = Vec::new();
    for result in offered {
        let Some(criterion) = judging.criterion(&result.criterion) else {
            continue;
        };
        for steps in candidates(&memory.observations, &result.evidence, criterion.interface) {
            if replayer.replay(&steps).await?.green {
                kept.push(Check::new(criterion, steps));
                break;
            }
        }
    }
    Ok(kept)
}

/// The lists of steps that could be a check: the cited calls alone if they are a whole flow, and
/// then with all that led up to them since the app was reset. There are none if a cited call cannot
/// be repeated whole, because what is left might prove less than the criterion.
fn candidates(
    observations: &[Observation],
    cited: &[String],
    needs_browser: bool,
) -> Vec<Vec<CheckStep>> {
    let is_cited = |seen: &&Observation| cited.contains(&seen.evidence.id);
    let steps_of = |seen: Vec<&Observation>| {
        let resets = seen
            .iter()
            .enumerate()
            .map(|(index, this)| index > 0 && seen[index - 1].session != this.session);
        let steps = resets.zip(&seen).flat_map(|(reset, this)| {
            reset
                .then_some(CheckStep::Reset)
                .into_iter()
                .chain(this.repeat.clone())
        });
        steps.collect::<Vec<_>>()
    };
    let own: Vec<&Observation> = observations.iter().filter(is_cited).collect();
    let repeats_whole = |id: &String| {
        own.iter()
            .any(|seen| seen.evidence.id == *id && can_stand_in_check(seen))
    };
    if !cited.iter().all(repeats_whole) || !is_conclusive(&steps_of(own.clone()), needs_browser) {
        return Vec::new();
    }
    let end = observations
        .iter()
        .rposition(|seen| is_cited(&seen))
        .map_or(0, |last| last + 1);
    let leading = observations[..end]
        .iter()
        .filter(|seen| own.iter().any(|cited| cited.session == seen.session));
    let alone = Some(steps_of(own.clone())).filter(|steps| is_whole_flow(steps));
    alone
        .into_iter()
        .chain([steps_of(leading.collect())])
        .filter(|steps| steps.len() <= MAX_CALLS)
        .collect()
}

/// Whether a cited call allows a check. A look at a file or a log is left out of a check, since it
/// asserts nothing.
fn can_stand_in_check(
    Observation {
        evidence, repeat, ..
    }: &Observation,
) -> bool {
    !evidence.failed && (repeat.is_some() || evidence.kind != EvidenceKind::Browser)
}

impl Replayer<'_> {
    async fn replay(&mut self, steps: &[CheckStep]) -> Result<Replayed> {
        if let Some((_, replayed)) = self.done.iter().find(|(done, _)| done == steps) {
            return Ok(replayed.clone());
        }
        let replayed = self.running.replay(steps).await?;
        self.done.push((steps.to_vec(), replayed.clone()));
        Ok(replayed)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn seen(id: &str, actions: Value) -> Observation {
        let kind = EvidenceKind::Browser;
        let evidence = Evidence {
            id: id.into(),
            step: String::new(),
            commit: String::new(),
            kind,
            failed: false,
            action: String::new(),
            excerpt: String::new(),
            screenshots: Vec::new(),
        };
        Observation {
            evidence,
            repeat: Some(CheckStep::Browser(actions.as_array().unwrap().clone())),
            session: 0,
        }
    }

    #[test]
    fn a_call_that_would_be_green_on_an_empty_app_is_kept_only_with_what_led_up_to_it() {
        let open = json!({"do": "goto", "url": "/"});
        let click = |name| json!({"do": "click", "text": name});
        let observations = [
            seen("ev1", json!([open, click("Add"), click("Delete")])),
            seen(
                "ev2",
                json!([open, click("All"), {"do": "expect", "text": "Run", "absent": true}]),
            ),
            seen("ev3", json!([open, {"do": "expect", "text": "0 habits"}])),
            seen(
                "ev4",
                json!([open, click("Add"), {"do": "expect", "text": "Run"}]),
            ),
            seen(
                "ev5",
                json!([open, click("All"), {"do": "expect", "text": "Run", "visible": false}]),
            ),
        ];
        let lengths = |id: &str| {
            candidates(&observations, &[id.to_owned()], true)
                .iter()
                .map(Vec::len)
                .collect::<Vec<_>>()
        };
        assert_eq!(
            ["ev1", "ev2", "ev3", "ev4", "ev5"].map(lengths),
            [vec![], vec![2], vec![3], vec![1, 4], vec![5]]
        );
    }

    #[test]
    fn no_check_is_made_from_some_of_what_was_cited() {
        let flow = json!([
            {"do": "goto", "url": "/"},
            {"do": "tap", "text": "Add"},
            {"do": "expect", "text": "Run"},
        ]);
        let observations = [
            seen("ev1", flow.clone()),
            Observation {
                repeat: None,
                ..seen("ev2", flow)
            },
        ];
        let has_check = |other: &str| {
            !candidates(&observations, &["ev1".into(), other.into()], true).is_empty()
        };
        assert_eq!(
            ["ev1", "ev2", "ev2-held"].map(has_check),
            [true, false, false]
        );
    }
}
