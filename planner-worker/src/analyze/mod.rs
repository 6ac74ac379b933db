//! Agents that read other runs: one for each run, and one that ranks what those found. They need no sandbox.

mod pages;
mod tool;

use std::{collections::BTreeMap, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json};
use triyoke_agent::{
    Conversation, Result, StepContext,
    briefing::{
        Briefing, {self},
    },
    prompt,
    tools::{Submit, ToolContext},
};
use triyoke_domain::{
    Cause, Citation, Finding, Job, Mode, Outcome, Role, RunId, Variant, text::excerpt,
};
use triyoke_runs::{RunDetail, RunsError};
use triyoke_transcript::Entry;

use self::tool::Transcript;

const MAX_ITEMS: usize = 12;
const MAX_TEXT_BYTES: usize = 4000;

/// The runs that one step may read.
struct Subjects(Vec<RunDetail>);

/// A system prompt as a run used it.
struct Prompt {
    /// Its key in a job's `prompts`.
    name: &'static str,
    text: String,
}

#[derive(Deserialize)]
struct Findings {
    findings: Vec<Finding>,
}

#[derive(Deserialize)]
struct Proposals {
    causes: Vec<Proposal>,
}

#[derive(Deserialize)]
struct Proposal {
    #[serde(flatten)]
    cause: Cause,
    #[serde(default)]
    add_to_prompts: BTreeMap<Role, String>,
}

pub(crate) async fn read(step: &StepContext, run: &RunId) -> Result<Outcome> {
    let subjects = Subjects::load(step, std::slice::from_ref(run)).await?;
    let Some(detail) = subjects.0.first() else {
        return Ok(Outcome::Stalled(format!("run {run} has been deleted")));
    };
    let mut conversation = Conversation::load(step).await?;
    let transcript = Transcript {
        runs: step.services.runs.clone(),
        subjects: subjects.clone(),
    };
    let task = Briefing::default()
        .section("Your task", prompt!(step, "read-run"))
        .section("The run", pages::overview(detail))
        .section("Its last verdict", pages::last_verdict(detail))
        .section("Outlines", transcript.first_outlines(detail).await?);
    let text = |description: &str| json!({"type": "string", "description": description});
    let finding = json!({"problem": text("What went wrong, and why."), "turns": turns_schema(), "remedy": text("What in the harness would have prevented it.")});
    let accept = move |Findings { findings }, _: &ToolContext| subjects.accept_findings(findings);
    let properties = json!({"findings": list_schema(finding, &["problem", "turns", "remedy"])});
    conversation.tools.push(Box::new(transcript));
    conversation.tools.push(Submit::boxed(
        "Hands in the findings, if any.",
        properties,
        &["findings"],
        accept,
    ));
    let concluded = conversation
        .run(prompt!(step, "analyst"), question(step), task.text())
        .await?;
    Ok(concluded
        .submitted
        .map_or_else(Outcome::Stalled, Outcome::Found))
}

pub(crate) async fn rank(step: &StepContext, findings: &[Finding]) -> Result<Outcome> {
    let subjects = Subjects::load(step, &step.job().analyzes).await?;
    let prompts = subjects.system_prompts(step).await?;
    let mut conversation = Conversation::load(step).await?;
    let task = Briefing::default()
        .section("Your task", prompt!(step, "rank-causes"))
        .section(
            "The runs",
            briefing::bullets(subjects.0.iter().map(pages::gist)),
        )
        .section(
            "The findings",
            briefing::bullets(findings.iter().map(|finding| json!(finding).to_string())),
        );
    let task = prompts.iter().fold(task, |task, (role, prompt)| {
        task.section(&format!("The {role}'s prompt"), pages::quoted(&prompt.text))
    });
    conversation.tools.push(Box::new(Transcript {
        runs: step.services.runs.clone(),
        subjects: subjects.clone(),
    }));
    let accept =
        move |Proposals { causes }, _: &ToolContext| subjects.accept_causes(causes, &prompts);
    let properties = json!({"causes": causes_schema()});
    conversation.tools.push(Submit::boxed(
        "Hands in the causes, gravest first.",
        properties,
        &["causes"],
        accept,
    ));
    let concluded = conversation
        .run(prompt!(step, "analyst"), question(step), task.text())
        .await?;
    Ok(concluded
        .submitted
        .map_or_else(Outcome::Stalled, Outcome::Ranked))
}

impl Subjects {
    /// Leaves out runs that are gone. The tenant was checked when the job came in, and an id never changes hands.
    async fn load(step: &StepContext, ids: &[RunId]) -> Result<Arc<Self>> {
        let mut details = Vec::new();
        for id in ids {
            let mut detail = match step.services.runs.detail(id).await {
                Err(RunsError::NotFound(_)) => continue,
                found => found?,
            };
            // The budget counts billed calls, which are not always the turns that were stored.
            for known in &mut detail.steps {
                let entries: Vec<Entry> = step
                    .services
                    .runs
                    .transcript(&id.step(&known.name), 0, usize::MAX)
                    .await?;
                known.turns = entries
                    .iter()
                    .filter(|entry| matches!(entry, Entry::Replied(_)))
                    .count() as u64;
            }
            details.push(detail);
        }
        Ok(Arc::new(Self(details)))
    }

    /// As the first run that used each role sent it.
    async fn system_prompts(&self, step: &StepContext) -> Result<BTreeMap<Role, Prompt>> {
        let mut prompts = BTreeMap::new();
        for detail in &self.0 {
            for spoken in detail.steps.iter().filter(|it| it.turns > 0) {
                let Some(role) = spoken.role.filter(|role| !prompts.contains_key(role)) else {
                    continue;
                };
                let Some(name) = prompt_name(detail.run.mode, role, &spoken.name) else {
                    continue;
                };
                let first: Vec<Entry> = step
                    .services
                    .runs
                    .transcript(&detail.run.id.step(&spoken.name), 0, 1)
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
    fn turns(&self, run: &RunId, step: &str) -> Result<usize, String> {
        let detail = self.0.iter().find(|detail| detail.run.id == *run);
        let detail =
            detail.ok_or_else(|| format!("run {run} is not among those that you were given"))?;
        let found = detail.steps.iter().find(|known| known.name == step);
        found
            .map(|step| step.turns as usize)
            .ok_or_else(|| format!("run {run} has no step `{step}`"))
    }

    fn check_turns(&self, citations: &[Citation]) -> Result<(), String> {
        if !(1..=MAX_ITEMS).contains(&citations.len()) {
            return Err(format!("each entry must cite 1 to {MAX_ITEMS} turns"));
        }
        citations
            .iter()
            .try_for_each(|cited| match self.turns(&cited.run, &cited.step)? {
                turns if (1..=turns).contains(&cited.turn) => Ok(()),
                turns => Err(format!("there is no {cited}; that step has {turns}")),
            })
    }

    fn accept_findings(&self, findings: Vec<Finding>) -> Result<Vec<Finding>, String> {
        let accept = |Finding {
                          problem,
                          turns,
                          remedy,
                      }| {
            self.check_turns(&turns)?;
            Ok(Finding {
                problem: excerpt(&problem, MAX_TEXT_BYTES),
                turns,
                remedy: excerpt(&remedy, MAX_TEXT_BYTES),
            })
        };
        few(findings)?.map(accept).collect()
    }

    fn accept_causes(
        &self,
        causes: Vec<Proposal>,
        prompts: &BTreeMap<Role, Prompt>,
    ) -> Result<Vec<Cause>, String> {
        let accept = |Proposal {
                          cause,
                          add_to_prompts,
                      }| {
            self.check_turns(&cause.turns)?;
            let variant = variant(
                cause.variant.clone().unwrap_or_default(),
                add_to_prompts,
                prompts,
            );
            Ok(Cause {
                variant: variant
                    .map_err(|problem| format!("the variant of `{}`: {problem}", cause.title))?,
                ..cause
            })
        };
        few(causes)?.map(accept).collect()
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

/// A job can only replace a prompt whole, so additions are put after the text that the runs used.
fn variant(
    mut variant: Variant,
    additions: BTreeMap<Role, String>,
    prompts: &BTreeMap<Role, Prompt>,
) -> Result<Option<Variant>, String> {
    let check = |variant: &Variant| variant.apply(&Job::new("Any app")).map_err(|error| error.0);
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

fn few<T>(items: Vec<T>) -> Result<impl Iterator<Item = T>, String> {
    if items.len() > MAX_ITEMS {
        Err(format!("give at most {MAX_ITEMS} entries"))
    } else {
        Ok(items.into_iter())
    }
}

fn question(step: &StepContext) -> String {
    Briefing::default()
        .section("The question", &step.job().prompt)
        .text()
}

fn causes_schema() -> Value {
    let text = json!({"type": "string"});
    let cause = json!({
        "title": text,
        "explanation": text,
        "turns": turns_schema(),
        "change": {"type": "string", "description": "The change to try, and what it might make worse."},
        "variant": {"type": "object", "description": format!("A partial job. Keys: {}.", Variant::KEYS.join(", "))},
        "add_to_prompts": {"type": "object", "properties": {"planner": text, "generator": text, "evaluator": text}},
    });
    list_schema(cause, &["title", "explanation", "turns", "change"])
}

fn turns_schema() -> Value {
    let citation =
        json!({"run": {"type": "string"}, "step": {"type": "string"}, "turn": {"type": "integer"}});
    list_schema(citation, &["run", "step", "turn"])
}

fn list_schema(properties: Value, required: &[&str]) -> Value {
    json!({"type": "array", "items": {"type": "object", "properties": properties, "required": required}})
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
