//! What a job says takes effect as it was written, or is refused.

use serde_json::json;
use triyoke_domain::{Job, JobError, Policy, Variant, job::Format};

fn read(yaml: &str) -> Result<Job, JobError> {
    Job::parse(yaml.as_bytes(), Format::Yaml).and_then(|job| job.validate().map(|()| job))
}

fn assert_refused(cases: &[(&str, &str)]) {
    for (yaml, cause) in cases {
        let refusal = read(yaml).expect_err(yaml).0;
        assert!(refusal.contains(cause), "{yaml}\n{refusal}");
    }
}

#[test]
fn what_yaml_would_cut_join_or_drop_is_refused() {
    assert_refused(&[
        (
            "prompt: Fix issue #42 and add export",
            "line 1: `prompt` is cut to \"Fix issue\"",
        ),
        (
            "stack: é\nprompt: Zähle die # der Einträge",
            "line 2: `prompt` is cut",
        ),
        ("prompt: Fix issue\n  #42 and add export", "is cut"),
        ("prompt: a\nlabels:\n  ticket: issue #42", "`ticket` is cut"),
        ("prompt: a\ntests:\n  - grep 'a # b' x", "`tests` is cut"),
        ("prompt: a\ntests:\n  - ! grep -r TODO src", "YAML drops"),
        ("prompt: &copy the page", "YAML drops"),
        (
            "prompt: a\nsetup:\n  npm ci\n  npm run build",
            "joins into one command",
        ),
        ("spec: >\n  - It saves\n  - It deletes\n", "write `spec: |`"),
        ("spec: \"Notes\n  - It saves\"", "write `spec: |`"),
        ("spec:\n  # Notes\n  It saves.", "loses \"# Notes\""),
        (
            "prompt: a\nmax_usd:\nmode: solo",
            "line 2: `max_usd` has no value",
        ),
        ("prompt: a\nspec: # Notes", "`spec` has no value"),
        ("prompt: a\nlabels: {team: a, team: b}", "given twice"),
        (
            "prompt: a\ntests: [\"grep '\\bfoo' x\"]",
            "double the backslash",
        ),
        ("prompt: a\nmax_time: 30M", "minutes as `m`"),
    ]);
    let twice = Job::parse(br#"{"thresholds": {"craft": 9, "craft": 1}}"#, Format::Json);
    assert!(twice.unwrap_err().0.contains("`craft` is given twice"));
}

#[test]
fn comments_quotes_and_blocks_that_lose_nothing_are_read() {
    let yaml = "# Mine\nprompt: Fix issue#42 in C#  # why\nmax_usd: 5 #dollars\nmodel: &cheap a/b # for all\n\
                evaluator: {model: *cheap}\nstart: npm start # dev\nlabels:\n  # Whose\n  team: 'web #1'\ntests:\n\
                spec: |\n  # Notes\n  - It shows #1\nstack: >\n  Plain\n  HTML\n";
    let job = read(yaml).unwrap();
    assert_eq!(job.prompt, "Fix issue#42 in C#");
    assert_eq!(job.spec.unwrap(), "# Notes\n- It shows #1\n");
}

#[test]
fn a_files_name_in_the_place_of_its_text_is_refused() {
    assert_refused(&[
        ("spec: SPEC.md", "use --spec FILE"),
        ("spec: My notes app.docx", "use --spec FILE"),
        ("spec: https://wiki.test/notes", "use --spec FILE"),
        ("prompt: job.yaml", "use -f JOB"),
        (
            "prompt: a\nprompts: {planner: prompts/planner.txt}",
            "--prompt-file planner=FILE",
        ),
    ]);
    assert!(read("prompt: Rewrite README.md\nspec: It exports notes.txt").is_ok());
}

#[test]
fn a_key_that_would_have_no_effect_is_refused() {
    let check = "checks: [{criterion: C1, proves: a, steps: []}]";
    assert_refused(&[
        (
            "prompt: a\nmode: solo\ntests: [exit 1]",
            "tests does not fit mode solo",
        ),
        ("prompt: a\ntests: ['']", "empty command"),
        (&format!("prompt: a\n{check}"), "checks needs the spec"),
        (
            &format!("spec: '- a'\nmode: solo\n{check}"),
            "checks does not fit",
        ),
        ("prompt: a\npage: false", "page needs a spec"),
        (
            "prompt: a\nmode: solo\nmax_rounds: 3",
            "max_rounds does not fit",
        ),
        (
            "prompt: a\nmode: solo\nevaluator: {model: a/b}",
            "evaluator does not fit",
        ),
        ("spec: '- a'\nplanner: {model: a/b}", "planner has no work"),
        (
            "spec: '- a'\nmode: evaluate\nrepo: x\nthreshold: 9",
            "threshold needs a rubric",
        ),
        ("prompt: a\nref: main", "ref needs a repo"),
    ]);
}

#[test]
fn a_variant_sheds_what_its_mode_has_no_use_for_unless_it_names_it() {
    let base = read("prompt: a\nmax_rounds: 3\nthreshold: 8\nevaluator: {model: a/b}").unwrap();
    let apply = |variant| {
        serde_json::from_value::<Variant>(variant)
            .unwrap()
            .apply(&base)
    };
    assert_eq!(
        apply(json!({"mode": "solo"})),
        read("prompt: a\nmode: solo")
    );
    assert!(apply(json!({"mode": "solo", "threshold": 9})).is_err());
}

#[test]
fn an_operators_cap_in_months_is_refused_too() {
    let policy: Policy = serde_json::from_value(json!({"max_time": "30M"})).unwrap();
    assert!(
        policy
            .admit(Job::new("a"))
            .unwrap_err()
            .0
            .starts_with("policy.max_time is given in months")
    );
}
