use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Map, Value, json};
use triyoke_browser::Browser;

/// Whether `input` asserts something, if it parses.
fn asserts(input: &Value) -> Result<bool, String> {
    let requests = triyoke_action::requests(input)?;
    Ok(requests.iter().any(|request| request.action.asserts()))
}

#[test]
fn the_tool_is_described_briefly_and_its_example_is_valid() {
    let size = Browser::DESCRIPTION.len() + Browser::schema().to_string().len();
    assert!(size < 3200, "{size}");
    let example = serde_json::from_str(Browser::DESCRIPTION.lines().last().unwrap()).unwrap();
    assert_eq!(asserts(&example), Ok(true));
}

#[test]
fn input_whose_meaning_is_plain_is_accepted() {
    for input in [
        json!({"action": "navigate", "url": "/", "ref": null}),
        json!({"actions": r#"[{"do":"reload"}]"#}),
        json!([{"do": "fill", "target": {"role": "textbox"}, "value": 5, "enter": "true"}]),
        json!([
            {"do": "hold", "keys": ["right", "Space"], "ms": "200"},
            {"do": "press", "key": "Control++"},
        ]),
    ] {
        assert_eq!(asserts(&input), Ok(false), "{input}");
    }
}

#[test]
fn a_mistake_is_named_with_its_action() {
    for (input, reason) in [
        (json!([]), "1 to 100 actions"),
        (
            json!([{"do": "back"}, {"do": "fly"}]),
            r#"action 2: `do` is "fly""#,
        ),
        (json!({"do": "click"}), "click needs a target"),
        (
            json!({"do": "click", "text": "a", "selector": "b"}),
            r#"has no field "selector"; its fields are: text, ref"#,
        ),
        (json!({"do": "expect"}), "expect needs"),
        (
            json!({"do": "expect", "text": "a", "x": 1, "y": 1}),
            "takes no `x`",
        ),
        (
            json!({"do": "expect", "text": "a", "fits": false}),
            "can only be true",
        ),
        (json!({"do": "expect", "text": " "}), "expect needs"),
        (
            json!({"do": "expect", "url": "/", "absent": true}),
            "expect needs",
        ),
        (
            json!({"do": "press", "key": "Entre"}),
            r#"does not know the key "Entre""#,
        ),
        (
            json!({"do": "tab", "url": "/", "close": true}),
            "either `url`",
        ),
        (json!({"do": "wait", "ms": 1e6}), "from 0 to 30000"),
        (
            json!({"do": "viewport", "height": 3000}),
            "from 200 to 1920",
        ),
        (
            json!({"do": "upload", "filename": "../a", "content": ""}),
            "plain file name",
        ),
        (
            json!(vec![json!({"do": "screenshot"}); 5]),
            "at most 4 screenshots",
        ),
    ] {
        let problem = asserts(&input).unwrap_err();
        assert!(problem.contains(reason), "{input}: {problem}");
    }
}

fn any_action() -> impl Strategy<Value = Value> {
    let keys = "ref role name text x y nth key ms times path from to target value js url"
        .split(' ')
        .collect::<Vec<_>>();
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "(?s).{0,8}".prop_map(Value::from)
    ];
    let value = leaf.prop_recursive(2, 6, 3, |inner| {
        prop::collection::vec(inner, 0..3).prop_map(Value::from)
    });
    let verbs = Browser::schema()["properties"]["actions"]["items"]["properties"]["do"]["enum"]
        .as_array()
        .unwrap()
        .clone();
    (
        prop::sample::select(verbs),
        prop::collection::vec((prop::sample::select(keys), value), 0..4),
    )
        .prop_map(|(verb, fields)| {
            Value::Object(
                fields
                    .into_iter()
                    .chain([("do", verb)])
                    .map(|(key, value)| (key.into(), value))
                    .collect::<Map<_, _>>(),
            )
        })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_input_is_an_action_or_one_short_line_about_it(action in any_action()) {
        match asserts(&action) {
            // A `wait` for something is read as an `expect`.
            Ok(_) if action["do"] == "wait" => {}
            Ok(asserts) => prop_assert_eq!(asserts, action["do"] == "expect"),
            Err(problem) => prop_assert!(problem.starts_with("action 1") && problem.len() < 400 && !problem.contains('\n')),
        }
    }
}
