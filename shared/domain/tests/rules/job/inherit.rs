//! What a job takes over from the run that it continues.

use triyoke_domain::{Caps, Job, JobError, job::Format};

const CHOICES: &str = "model: a/cheap\nevaluator: {model: b/judge, effort: low}\nmax_usd: 2\nmax_tokens: 9000\n\
    max_time: 1h\nmax_rounds: 2\ntests: [make test]\nlabels: {team: web, sprint: '1'}\nsetup: make\nstart: make run\n";

fn job(yaml: &str) -> Job {
    Job::parse(yaml.as_bytes(), Format::Yaml).unwrap()
}

fn after(earlier: &Job, yaml: &str) -> Result<Job, JobError> {
    let next = job(&format!("prompt: Next\ncontinues: first\n{yaml}"))
        .inheriting(earlier.clone(), Caps::of_job(earlier))?;
    next.validate().map(|()| next)
}

fn first() -> Job {
    let request = "prompt: First\nspec: '- a'\nchecks: [{criterion: C1, proves: a, steps: []}]\napprove_spec: true";
    job(&format!(
        "{request}\nrepo: https://git.test/a\nref: dev\ndeliver: {{pull_request: true}}\n{CHOICES}"
    ))
}

#[test]
fn models_caps_tests_labels_commands_and_delivery_are_inherited_and_the_request_is_not() {
    let delivery = "ref: dev\ndeliver: {remote: 'https://git.test/a', pull_request: true}";
    let expected = job(&format!(
        "prompt: Next\ncontinues: first\n{delivery}\n{CHOICES}"
    ));
    assert_eq!(after(&first(), "").unwrap(), expected);
    assert_eq!(
        expected
            .clone()
            .inheriting(first(), Caps::of_job(&first()))
            .unwrap(),
        expected
    );
}

#[test]
fn what_a_job_names_outranks_what_it_would_inherit() {
    let next = after(
        &first(),
        "model: c/new\nmax_usd: 5\ntests: [pytest]\nlabels: {sprint: '2'}",
    )
    .unwrap();
    assert_eq!(next.models(), ["c/new"]);
    assert_eq!(next.max_usd, Some(5.0));
    assert_eq!(next.tests, ["pytest"]);
    assert_eq!(next.labels, job("labels: {team: web, sprint: '2'}").labels);
}

#[test]
fn tests_pass_through_a_solo_run_that_may_not_name_any() {
    let solo = after(&first(), "mode: solo").unwrap();
    assert_eq!(after(&solo, "").unwrap().tests, ["make test"]);
    assert!(
        after(&first(), "mode: solo\ntests: [exit 1]")
            .unwrap_err()
            .0
            .contains("tests does not fit mode solo")
    );
}

#[test]
fn a_recording_is_no_model_to_inherit() {
    assert_eq!(
        after(&job("prompt: First\nmodel: replay/recording"), "")
            .unwrap()
            .model,
        None
    );
}
