//! The evaluator's `submit`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use triyoke_agent::tools::{Submit, Tool, ToolContext};
use triyoke_domain::{Score, text::excerpt};

use crate::record::Judging;

/// After this many refusals a report is taken as it is, and what it lacks counts against the round.
const PATIENCE: u32 = 2;
const MAX_FINDINGS: usize = 40;
const MAX_TEXT_BYTES: usize = 4000;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Report {
    pub summary: String,
    #[serde(default)]
    pub scores: Vec<Score>,
    #[serde(default)]
    pub findings: Vec<String>,
}

pub(crate) fn submit(judging: Arc<Judging>) -> Box<dyn Tool> {
    let score = json!({"type": "object", "required": ["name", "reason", "score"], "properties": {
        "name": {"type": "string"},
        "reason": {"type": "string", "description": "What you saw, and what would raise it."},
        "score": {"type": "number", "description": "0 to 10."},
    }});
    let properties = json!({
        "findings": {"type": "array", "items": {"type": "string"}, "description": "Faults that no criterion's note covers, worst first."},
        "scores": {"type": "array", "items": score, "description": "One for each rubric line, if you were given a rubric."},
        "summary": {"type": "string", "description": "Two or three sentences."},
    });
    let accept = move |report, context: &ToolContext| accept(report, &judging, context);
    Submit::boxed(
        "Ends your evaluation. Code derives the verdict from what you recorded.",
        properties,
        &["summary"],
        accept,
    )
}

fn accept(mut report: Report, judging: &Judging, context: &ToolContext) -> Result<Report, String> {
    let memory = context.memory;
    let evaluation = &judging.evaluation;
    let results = judging.latest(context.recorded());
    let mut problems: Vec<String> = results
        .iter()
        .filter_map(|result| judging.objection(result, memory))
        .collect();
    problems.extend(
        judging
            .open(&results)
            .into_iter()
            .map(|id| format!("{id} has no result")),
    );

    let lines = &evaluation.rubric.0;
    report.scores.retain(|score| {
        (0.0..=10.0).contains(&score.score) && lines.iter().any(|line| line.name == score.name)
    });
    let ungraded = lines
        .iter()
        .filter(|line| report.scores.iter().all(|score| score.name != line.name));
    problems.extend(ungraded.map(|line| format!("{} has no score from 0 to 10", line.name)));
    let has_looked = if evaluation.needs_page {
        memory.has_seen_page()
    } else {
        !memory.observations.is_empty()
    };
    if !lines.is_empty() && !has_looked {
        problems.push("scores do not count until you have used the app yourself".to_owned());
        report.scores.clear();
    }
    if !problems.is_empty() && memory.refused_submits < PATIENCE {
        return Err(problems.join("; "));
    }
    let findings = report
        .findings
        .iter()
        .take(MAX_FINDINGS)
        .map(|finding| excerpt(finding, MAX_TEXT_BYTES))
        .collect();
    Ok(Report {
        summary: excerpt(&report.summary, MAX_TEXT_BYTES),
        findings,
        scores: report.scores,
    })
}
