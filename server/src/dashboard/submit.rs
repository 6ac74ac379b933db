//! Starting a run, from nothing or from an ended one.

use axum::{
    extract::State,
    response::{Redirect, Response},
};
use maud::{Markup, html};
use serde::Deserialize;
use triyoke_client::ErrorKind;
use triyoke_domain::{
    Job, Mode, Origin, Policy,
    job::{Attachment, Format},
};
use triyoke_report::format;
use triyoke_runs::RunDetail;

use super::{
    form::{Fields, form, typed},
    page::{Page, Updates},
};
use crate::{AppState, Caller, OwnRun, Problem};

pub(super) const MODES: [(Mode, &str); 6] = [
    (
        Mode::Continuous,
        "Plan, build the whole app, then judge and fix it in rounds.",
    ),
    (
        Mode::Sprints,
        "Agree a contract for each sprint, and judge each in turn.",
    ),
    (
        Mode::Incremental,
        "One feature for each fresh conversation.",
    ),
    (
        Mode::Design,
        "Rework a frontend in rounds, and deliver the best round.",
    ),
    (Mode::Solo, "One generator, with no plan and no verdict."),
    (
        Mode::Evaluate,
        "Judge a repository against a spec, and build nothing.",
    ),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct JobForm {
    /// Differs each time that a form is shown.
    nonce: Option<String>,
    prompt: String,
    /// Each is `NAME/BASE64`, as the page's script sends a chosen file.
    attachment: Vec<String>,
    mode: Option<Mode>,
    model: Option<String>,
    max_usd: Option<f64>,
    repo: Option<String>,
    spec: Option<String>,
    approve_spec: bool,
    /// The job's other keys, as YAML.
    more: Option<String>,
}

pub(super) async fn show(
    State(state): State<AppState>,
    caller: Caller,
) -> Result<Response, Problem> {
    if caller.grant.read_only {
        return Err(ErrorKind::Forbidden
            .because("this token is read-only")
            .into());
    }
    let policy = state.runs.policy();
    let fields = html! {
        (prompt(false))
        (attachments())
        fieldset.modes {
            legend { "Mode" }
            @for (mode, purpose) in MODES {
                label {
                    input type="radio" name="mode" value=(mode) checked[mode == Mode::default()];
                    b { (mode) } small { (purpose) }
                }
            }
        }
        div.columns {
            label { "Model" input name="model" placeholder=(policy.default_model); }
            (cap(usual_cap(policy)))
            label { "Repository to work on" input name="repo" type="url" placeholder="https://"; }
        }
        label.choice {
            input type="checkbox" name="approve_spec" value="true";
            "Wait for my approval of the spec before building"
        }
        details {
            summary { "Your own spec, and other keys of the job" }
            label {
                "Spec in Markdown, with the criteria under a heading of their own" textarea.source
                name="spec" rows="6" {}
            }
            label {
                "Other keys, as YAML"
                textarea.source name="more" rows="4"
                    placeholder="max_rounds: 3\nworkdir: apps/shop\nenv: {TEST_USER: ada}" {}
            }
        }
        button.primary { "Start the run" }
    };
    let page = Page {
        caller: &caller,
        section: "/new",
        title: "New run",
        updates: Updates::Never,
    };
    Ok(page.around(form("new-run", "/new", fields)))
}

pub(super) fn quick_form(policy: &Policy) -> Markup {
    let fields = html! {
        (prompt(true))
        div.inline {
            button.primary { "Start the run" }
            span.quiet {
                (policy.default_model) ", at most " (format::dollars(Some(usual_cap(policy)))) ". "
                a href="/new" { "More options" }
            }
        }
    };
    form("quick-run", "/new", fields)
}

pub(super) fn continue_form(detail: &RunDetail) -> Markup {
    let mode = Some(detail.run.mode)
        .filter(|mode| mode.builds())
        .unwrap_or_default();
    let fields = html! {
        (nonce())
        input type="hidden" name="mode" value=(mode);
        label { "What should change next?" textarea name="prompt" rows="3" required {} }
        (attachments())
        div.inline { (cap(detail.run.max_usd)) button { "Ask for a change" } }
    };
    form(
        "continue",
        &format!("/runs/{}/continue", detail.run.id),
        fields,
    )
}

pub(super) async fn start(
    State(state): State<AppState>,
    caller: Caller,
    Fields(request): Fields<JobForm>,
) -> Result<Redirect, Problem> {
    let rest = request.more.as_ref().filter(|more| !more.trim().is_empty());
    let rest = rest
        .map(|more| Job::parse(more.as_bytes(), Format::Yaml))
        .transpose()?;
    request
        .submit(&state, rest.unwrap_or_default(), caller.origin())
        .await
}

/// The app stays with its tenant, even when an operator asks.
pub(super) async fn continue_run(
    State(state): State<AppState>,
    OwnRun(earlier): OwnRun,
    Fields(request): Fields<JobForm>,
) -> Result<Redirect, Problem> {
    let job = Job {
        continues: Some(earlier.id),
        ..Job::default()
    };
    request
        .submit(&state, job, Origin::of_tenant(&earlier.origin.tenant))
        .await
}

impl JobForm {
    /// Sending one form twice with the same content makes one run.
    async fn submit(
        self,
        state: &AppState,
        mut rest: Job,
        origin: Origin,
    ) -> Result<Redirect, Problem> {
        for field in self.attachment.iter().filter(|field| !field.is_empty()) {
            rest.attachments.push(chosen_file(field)?);
        }
        let job = Job {
            prompt: if self.prompt.is_empty() {
                rest.prompt
            } else {
                typed(&self.prompt)
            },
            mode: self
                .mode
                .filter(|mode| *mode != Mode::default())
                .unwrap_or(rest.mode),
            model: self.model.or(rest.model),
            max_usd: self.max_usd.or(rest.max_usd),
            repo: self.repo.or(rest.repo),
            spec: self.spec.as_deref().map(typed).or(rest.spec),
            approve_spec: self.approve_spec || rest.approve_spec,
            ..rest
        };
        let idempotency_key = self
            .nonce
            .map(|nonce| blake3::hash(format!("{nonce}{job:?}").as_bytes()).to_string());
        let submitted = state
            .submit(
                job,
                Origin {
                    idempotency_key,
                    ..origin
                },
            )
            .await?;
        Ok(Redirect::to(&format!("/runs/{}", submitted.id)))
    }
}

fn prompt(required: bool) -> Markup {
    let example = "A habit tracker with streaks and a weekly chart";
    html! {
        h1 { label for="prompt" { "What should be built?" } }
        (nonce())
        textarea #prompt name="prompt" rows="2" required[required] placeholder=(example) {}
    }
}

fn attachments() -> Markup {
    html! {
        label {
            "Attachments, such as a mock-up: up to 20 files, of 10 MiB in all"
            input type="file" name="attachment" multiple;
        }
    }
}

fn chosen_file(field: &str) -> Result<Attachment, Problem> {
    let (name, base64) = field.split_once('/').ok_or_else(|| {
        ErrorKind::Refused.because("attaching a file needs JavaScript; turn it on for this page")
    })?;
    Ok(Attachment {
        name: name.to_owned(),
        base64: Some(base64.to_owned()),
        url: None,
    })
}

fn cap(usual: f64) -> Markup {
    html! {
        label {
            "Cap in dollars" input name="max_usd" type="number" min="0" step="any"
            placeholder=(usual);
        }
    }
}

fn usual_cap(policy: &Policy) -> f64 {
    policy
        .default_max_usd
        .min(policy.max_usd.unwrap_or(f64::MAX))
}

fn nonce() -> Markup {
    html! { input type="hidden" name="nonce" value=(rand::random::<u64>()); }
}
