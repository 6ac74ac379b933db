use proptest::prelude::*;
use serde_json::{Value, json};
use triyoke_domain::{
    Job,
    job::{Attachment, Format, MAX_ATTACHED_BYTES},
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
