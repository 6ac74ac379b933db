//! An MCP server's tools, in a form that every provider takes: one that is refused fails every
//! request of the step.

use std::collections::BTreeMap;

use rmcp::model;
use serde_json::{Map, Value, json};
use triyoke_domain::text::Mask;
use triyoke_transcript::ToolSpec;

use super::server::McpServer;

const MAX_TOOLS: usize = 100;
const MAX_LISTING_BYTES: usize = 200_000;

/// Each offered tool's own name and its spec, in the order of their names.
pub(super) fn specs(
    server: &McpServer,
    listed: Vec<model::Tool>,
) -> Result<Vec<(String, ToolSpec)>, String> {
    let wanted = |tool: &model::Tool| {
        server
            .settings
            .tools
            .as_ref()
            .is_none_or(|only| only.iter().any(|it| *it == tool.name))
    };
    let mut specs = BTreeMap::new();
    let mut bytes = 0;
    let mask = Mask::new(server.secrets());
    for tool in listed.into_iter().filter(wanted) {
        let name = prefixed(&server.name, &tool.name);
        let description = mask.apply(tool.description.unwrap_or_default().into_owned());
        let schema = portable(json!(tool.input_schema));
        bytes += description.len() + schema.to_string().len();
        specs.insert(
            name.clone(),
            (
                tool.name.into_owned(),
                ToolSpec {
                    name,
                    description,
                    schema,
                },
            ),
        );
        if specs.len() > MAX_TOOLS || bytes > MAX_LISTING_BYTES {
            let limits = format!("{MAX_TOOLS} tools or {MAX_LISTING_BYTES} bytes");
            return Err(format!(
                "the MCP server {0} lists over {limits}; choose some in agent.mcp.{0}.tools",
                server.name
            ));
        }
    }
    Ok(specs.into_values().collect())
}

/// The name that the model sees. A name that had to be changed ends in a hash, so that it stays
/// distinct.
fn prefixed(server: &str, tool: &str) -> String {
    let whole = format!("{server}__{tool}");
    match ToolSpec::plain_name(&whole) {
        plain if plain == whole => whole,
        plain => {
            format!(
                "{plain:.*}_{:.8}",
                ToolSpec::MAX_NAME_CHARS - 9,
                blake3::hash(tool.as_bytes()).to_hex().as_str()
            )
        }
    }
}

/// The schema in a form that all providers take. Anthropic refuses alternatives at the top and odd
/// parameter names, and OpenAI a missing `properties` or `items`. Alternatives become optional
/// parameters, and odd names go into the description. The server still checks each call.
fn portable(mut schema: Value) -> Value {
    let mut take = |key: &str| {
        schema
            .as_object_mut()
            .and_then(|schema| schema.shift_remove(key))
            .unwrap_or_default()
    };
    let own = take("properties");
    let branches = ["allOf", "anyOf", "oneOf"].map(take);
    let resolved = |branch: &Value| {
        let target = branch["$ref"]
            .as_str()
            .and_then(|to| schema.pointer(to.strip_prefix('#')?));
        target.unwrap_or(branch)["properties"].clone()
    };
    let mut all: Vec<(String, Vec<Value>)> = Vec::new();
    for properties in branches
        .iter()
        .filter_map(Value::as_array)
        .flatten()
        .map(resolved)
        .chain([own])
    {
        for (name, form) in properties.as_object().into_iter().flatten() {
            match all.iter_mut().find(|(known, _)| known == name) {
                Some((_, forms)) if forms.contains(form) => {}
                Some((_, forms)) => forms.push(form.clone()),
                None => all.push((name.clone(), vec![form.clone()])),
            }
        }
    }
    let either = |forms: Vec<Value>| {
        if let [only] = &forms[..] {
            only.clone()
        } else {
            json!({"anyOf": forms})
        }
    };
    let all = all.into_iter().map(|(name, forms)| (name, either(forms)));
    let is_plain =
        |name: &str| !name.is_empty() && ToolSpec::plain_name(name) == name.replace('.', "_");
    let (plain, odd): (Map<_, _>, Map<_, _>) = all.partition(|(name, _)| is_plain(name));
    if !odd.is_empty() {
        schema["description"] = json!(format!("It also takes these parameters: {}", json!(odd)));
        schema["additionalProperties"] = json!(true);
        if let Some(required) = schema.get_mut("required").and_then(Value::as_array_mut) {
            required.retain(|name| name.as_str().is_some_and(is_plain));
        }
    }
    schema["type"] = json!("object");
    schema["properties"] = plain.into();
    complete_arrays(&mut schema);
    schema
}

fn complete_arrays(schema: &mut Value) {
    match schema {
        Value::Object(members) => {
            if members.get("type").is_some_and(|kind| kind == "array") {
                members.entry("items").or_insert(json!({}));
            }
            members.values_mut().for_each(complete_arrays);
        }
        Value::Array(items) => items.iter_mut().for_each(complete_arrays),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_schema_that_a_provider_would_refuse_keeps_all_its_parameters() {
        let odd = json!({
            "oneOf": [{"properties": {"ids": {"type": "array"}}, "required": ["ids"]}],
            "properties": {"a.b": {}, "date<": {}},
            "required": ["a.b", "date<"],
        });
        let expected = json!({
            "type": "object",
            "properties": {"ids": {"type": "array", "items": {}}, "a.b": {}},
            "required": ["a.b"],
            "description": r#"It also takes these parameters: {"date<":{}}"#,
            "additionalProperties": true,
        });
        assert_eq!(
            [portable(odd), portable(json!({}))],
            [expected, json!({"type": "object", "properties": {}})]
        );
    }

    #[test]
    fn a_parameter_keeps_the_form_that_each_alternative_gives_it() {
        let [add, remove] = ["add", "remove"].map(|verb| json!({"const": verb}));
        let defs = json!({"Add": {"properties": {"do": add}}});
        let branches = json!([{"$ref": "#/$defs/Add"}, {"properties": {"do": remove}}]);
        let union = json!({"anyOf": branches, "$defs": defs});
        assert_eq!(
            portable(union)["properties"],
            json!({"do": {"anyOf": [add, remove]}})
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7),
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_tool_gets_a_distinct_name_that_providers_take(stem in ".{0,80}") {
            let one = prefixed("docs", &format!("{stem}."));
            let other = prefixed("docs", &format!("{stem}/"));
            prop_assert!(one.starts_with("docs__") && one != other);
            prop_assert!(one.len() <= ToolSpec::MAX_NAME_CHARS);
            prop_assert!(one.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-'));
        }
    }
}
