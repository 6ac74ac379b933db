use proptest::prelude::*;
use serde_json::{Value, json};
use triyoke_domain::{
    Caps, Job,
    job::{Attachment, Format, MAX_ATTACHED_BYTES},
    text::Mask,
};

use super::refusal;

fn refusal_of(key: &str, value: Value) -> String {
    refusal(&json!({"prompt": "An app", key: value}).to_string())
}

#[test]
fn a_bad_attachment_is_refused_by_its_name() {
    let file = |name: &str| json!({"name": name, "base64": ""});
    let half = |name| Attachment::new(name, &vec![0; MAX_ATTACHED_BYTES / 2 + 1]);
    let many: Vec<_> = (0..21).map(|number| file(&number.to_string())).collect();
    let cases = [
        (json!([file("../a")]), "`../a`: name must be"),
        (json!([file("..")]), "name must be"),
        (json!([file("a\u{1b}b")]), "name must be"),
        (
            json!([file("a"), file("a")]),
            "`a`: the name is given twice",
        ),
        (json!([{"name": "a"}]), "either base64 or url"),
        (
            json!([{"name": "a", "base64": "data:,x"}]),
            "cannot be decoded",
        ),
        (json!([{"name": "a", "url": "file:///a"}]), "an http(s) URL"),
        (json!([{"name": "a", "path": "a"}]), "unknown key `path`"),
        (json!(many), "more than 20 files"),
        (
            json!([half("a"), half("b")]),
            "`b`: a job's attachments may have 10 MiB",
        ),
    ];
    for (attachments, remedy) in cases {
        let refusal = refusal_of("attachments", attachments);
        assert!(refusal.contains(remedy), "{refusal}");
    }
}

fn job(yaml: &str) -> Job {
    Job::parse(format!("prompt: An app\n{yaml}").as_bytes(), Format::Yaml).unwrap()
}

#[test]
fn a_bad_variable_is_refused_without_its_value() {
    let cases = [
        (json!({"PATH": "marker"}), "depends on PATH"),
        (json!({"https_proxy": "marker"}), "depends on https_proxy"),
        (json!({"LD_PRELOAD": "marker"}), "depends on LD_PRELOAD"),
        (json!({"A=marker": ""}), "`A` is no name"),
        (json!({"1A": "marker"}), "`1A` is no name"),
        (json!({"A": "marker\0"}), "no NUL"),
        (json!({"A": "marker".repeat(2000)}), "8 KiB"),
        (json!({"A": "${A}"}), "--env A"),
    ];
    for (env, remedy) in cases {
        let refusal = refusal_of("env", env);
        assert!(refusal.contains(remedy), "{refusal}");
        assert!(!refusal.contains("marker"), "{refusal}");
    }
    let own_key = "env: {ANTHROPIC_API_KEY: a, GIT_SHA: 0123}";
    assert_eq!(job(own_key).validate(), Ok(()));
    assert_eq!(job(own_key).env["GIT_SHA"], "0123");
    let with_gateway = job(&format!("{own_key}\nai_features: true"));
    assert!(with_gateway.validate().is_err());
    let cut = Job::parse(b"prompt: x\nenv:\n  A: abc #1", Format::Yaml);
    assert!(cut.unwrap_err().0.contains("in quotes"));
}

#[test]
fn values_give_way_to_their_names_unless_they_are_ordinary_words() {
    let job = job(
        "env: {DEBUG: '1', NODE_ENV: production, DB_PASSWORD: password, PASS: swordfish, \
         URL: 'db://me:swordfish@here'}",
    );
    let printed = "1 production password swordfish db://me:swordfish@here";
    assert_eq!(
        job.masking_env(&Mask::default()).apply(printed.into()),
        "1 production password ${PASS} ${URL}"
    );
    assert_eq!(job.shown().env["DEBUG"], "${DEBUG}");
}

#[test]
fn a_workdir_stays_inside_its_repository() {
    let in_repo = |folder: &str| job(&format!("repo: app\nworkdir: '{folder}'"));
    for folder in ["/etc", "/", "../a", "a/../..", "", ".git/hooks", "a//b"] {
        let refusal = in_repo(folder).validate().unwrap_err().0;
        assert!(refusal.contains("inside the repository"), "{folder}");
    }
    assert_eq!(in_repo("./apps/shop/").folder(), Some("apps/shop"));
    assert_eq!(in_repo("./").folder(), None);
    assert!(refusal_of("workdir", json!("a")).contains("needs a repo"));
}

#[test]
fn a_continued_run_keeps_its_variables_folder_and_profile() {
    let first = job(
        "repo: app\nworkdir: shop\nprofile: big\nenv: {A: '1', B: '2'}\n\
                     attachments: [{name: a, base64: ''}]",
    );
    let caps = Caps::of_job(&first);
    let next = job("continues: first\nenv: {B: '3'}").inheriting(first, caps);
    let expected =
        "continues: first\nworkdir: shop\nprofile: big\nenv: {A: '1', B: '3'}\nmax_usd: 50";
    assert_eq!(next, Ok(job(expected)));
}

proptest! {
    #![proptest_config(crate::seeded(64))]

    #[test]
    fn base64_may_be_wrapped_and_unpadded(content: Vec<u8>, width in 1..80usize) {
        let base64 = Attachment::new("a", &content).base64.unwrap().replace('=', "");
        let lines: Vec<_> = base64.as_bytes().chunks(width).map(String::from_utf8_lossy).collect();
        let sent = json!({"prompt": "x", "attachments": [{"name": "a", "base64": lines.join("\r\n")}]});
        let job = Job::parse(sent.to_string().as_bytes(), Format::Json).unwrap();
        prop_assert_eq!(job.validate(), Ok(()));
        prop_assert_eq!(job.attachments[0].content(), Ok(Some(content)));
    }
}
