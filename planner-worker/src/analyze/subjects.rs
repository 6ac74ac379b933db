//! The runs that an analyst reads, and the checks of what it submits against them.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::json;
use triyoke_agent::{Result, StepContext};
use triyoke_domain::{Cause, Citation, Finding, Job, Mode, Role, RunId, Variant, text::excerpt};
use triyoke_runs::RunDetail;
use triyoke_transcript::Entry;

use super::inputs::{CauseInput, CitationInput, FindingInput};

const MAX_ITEMS: usize = 12;
const MAX_TEXT_BYTES: usize = 4000;

/// The runs that one step may read.
pub(super) struct Subjects(pub Vec<RunDetail>);

/// A system prompt as a run used it.
pub(super) struct Prompt {
    /// Its key in a job's `prompts`.
    name: &'static str,
    pub text: String,
}

impl Subjects {
    /// Reads the runs `ids`, and leaves out those that are gone. The tenant was checked when the
    /// job came in, and an id never changes hands.
    pub async fn load(step: &StepContext, ids: &[RunId]) -> Result<Arc<Self>> {
        let runs = step.other_runs();
        let mut details = Vec::new();
        for id in ids {
            let Some(mut detail) = runs.detail(id).await? else {
                continue;
            };
            // The budget counts billed calls, which are not always the turns that were stored.
            for known in &mut detail.steps {
                let entries = runs.transcript(&id.step(&known.name), usize::MAX).await?;
                known.turns = entries
                    .iter()
                    .filter(|entry| matches!(entry, Entry::Replied(_)))
                    .count() as u64;
            }
            details.push(detail);
        }
        Ok(Arc::new(Self(details)))
    }

    /// Each role's system prompt, as the first run that used the role sent it.
    pub async fn system_prompts(&self, step: &StepContext) -> Result<BTreeMap<Role, Prompt>> {
        let mut prompts = BTreeMap::new();
        for detail in &self.0 {
            for known in detail.steps.iter().filter(|it| it.turns > 0) {
                let Some(role) = known.role.filter(|role| !prompts.contains_key(role)) else {
                    continue;
                };
                let Some(name) = prompt_name(detail.run.mode, role, &known.name) else {
                    continue;
                };
                let first = step
                    .other_runs()
                    .transcript(&detail.run.id.step(&known.name), 1)
                    .await?;
                if let Some(Entry::Opened(opening)) = first.into_iter().next() {
                    prompts.insert(
                        role,
                        Prompt {
                            name,
                            text: opening.system,
                        },
                    );
                }
            }
        }
        Ok(prompts)
    }

    /// The number of turns of a step that may be read.
    pub fn turns(&self, run: &RunId, step: &str) -> Result<usize, String> {
        let detail = self.0.iter().find(|detail| detail.run.id == *run);
        let detail =
            detail.ok_or_else(|| format!("run {run} is not among those that you were given"))?;
        let found = detail.steps.iter().find(|known| known.name == step);
        found
            .map(|step| step.turns as usize)
            .ok_or_else(|| format!("run {run} has no step `{step}`"))
    }

    /// The citations, if each names a turn that exists.
    fn check_turns(&self, inputs: Vec<CitationInput>) -> Result<Vec<Citation>, String> {
        let citations: Vec<Citation> = inputs.into_iter().map(Into::into).collect();
        if !(1..=MAX_ITEMS).contains(&citations.len()) {
            return Err(format!("each entry must cite 1 to {MAX_ITEMS} turns"));
        }
        for cited in &citations {
            let turns = self.turns(&cited.run, &cited.step)?;
            if !(1..=turns).contains(&cited.turn) {
                return Err(format!("there is no {cited}; that step has {turns}"));
            }
        }
        Ok(citations)
    }

    pub fn accept_findings(&self, findings: Vec<FindingInput>) -> Result<Vec<Finding>, String> {
        let accept = |input: FindingInput| {
            Ok(Finding {
                problem: excerpt(&input.problem, MAX_TEXT_BYTES),
                turns: self.check_turns(input.turns)?,
                remedy: excerpt(&input.remedy, MAX_TEXT_BYTES),
            })
        };
        check_count(findings)?.map(accept).collect()
    }

    pub fn accept_causes(
        &self,
        causes: Vec<CauseInput>,
        prompts: &BTreeMap<Role, Prompt>,
    ) -> Result<Vec<Cause>, String> {
        let accept = |input: CauseInput| {
            let turns = self.check_turns(input.turns)?;
            let given = Variant(input.variant.unwrap_or_default());
            let variant = variant(given, input.add_to_prompts, prompts)
                .map_err(|problem| format!("the variant of `{}`: {problem}", input.title))?;
            Ok(Cause {
                title: input.title,
                explanation: input.explanation,
                turns,
                change: input.change,
                variant,
            })
        };
        check_count(causes)?.map(accept).collect()
    }
}

/// The prompt under which a role does its main work. Steps that agree on a contract have others.
fn prompt_name(mode: Mode, role: Role, step: &str) -> Option<&'static str> {
    match mode {
        _ if step.starts_with("propose-") || step.starts_with("review-") => None,
        Mode::Terminal => Some("terminal"),
        Mode::Analyze => Some("analyst"),
        _ => Some(role.as_str()),
    }
}

/// The checked variant, with `additions` in its prompts. A job can only replace a prompt whole, so
/// additions are put after the text that the runs used.
fn variant(
    mut variant: Variant,
    additions: BTreeMap<Role, String>,
    prompts: &BTreeMap<Role, Prompt>,
) -> Result<Option<Variant>, String> {
    let check = |variant: &Variant| {
        variant
            .apply(&Job::new("Any app"))
            .and_then(|job| job.check_prompt_names(&triyoke_runtime::PROMPT_NAMES))
            .map_err(|error| error.0)
    };
    check(&variant)?;
    for (role, addition) in additions {
        let Prompt { name, text } = prompts
            .get(&role)
            .ok_or_else(|| format!("none of these runs had a {role}"))?;
        variant.0.entry("prompts").or_insert(json!({}))[name] =
            json!(format!("{text}\n\n{addition}\n"));
    }
    check(&variant)?;
    Ok((!variant.0.is_empty()).then_some(variant))
}

fn check_count<T>(items: Vec<T>) -> Result<impl Iterator<Item = T>, String> {
    if items.len() > MAX_ITEMS {
        Err(format!("give at most {MAX_ITEMS} entries"))
    } else {
        Ok(items.into_iter())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_addition_goes_to_the_prompt_that_did_the_roles_main_work() {
        let steps = [
            (Mode::Sprints, "propose-s1-1"),
            (Mode::Sprints, "build-s1-1"),
            (Mode::Terminal, "operate"),
        ];
        let names = steps.map(|(mode, step)| prompt_name(mode, Role::Generator, step));
        assert_eq!(names, [None, Some("generator"), Some("terminal")]);
    }
}
