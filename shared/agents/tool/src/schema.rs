//! The schema that a model is shown of a tool's arguments.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};
use triyoke_transcript::ToolSpec;

/// Keywords that every request would pay for, and that some providers refuse.
const LEFT_OUT: [&str; 5] = [
    "title",
    "format",
    "default",
    "minimum",
    "additionalProperties",
];

/// The JSON Schema of a tool's arguments, with no references, nulls or formats.
///
/// The doc comment of a field is its description, so the model reads it.
#[derive(Clone, Debug)]
pub struct Schema(Value);

/// The spec of a tool whose arguments are read into a `T`.
pub fn spec<T: JsonSchema>(name: &str, description: &str) -> ToolSpec {
    Schema::of::<T>().into_spec(name, description)
}

impl Schema {
    /// `T` is a struct with named fields.
    pub fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::default().with(|it| it.inline_subschemas = true);
        let mut derived = settings
            .into_generator()
            .into_root_schema_for::<T>()
            .to_value();
        simplify(&mut derived);
        Self(json!({
            "type": "object",
            "properties": derived.get("properties").unwrap_or(&json!({})),
            "required": derived.get("required").unwrap_or(&json!([])),
        }))
    }

    /// Leaves out an optional argument that this step has no use for.
    pub fn without(mut self, name: &str) -> Self {
        remove_property(&mut self.0, name);
        self
    }

    /// Leaves an optional field out of the items of the argument `list`.
    pub fn without_in_items(mut self, list: &str, name: &str) -> Self {
        remove_property(&mut self.0["properties"][list]["items"], name);
        self
    }

    /// Asks for an argument that only some steps need.
    pub fn requiring(mut self, name: &str) -> Self {
        if let Some(required) = self.0["required"].as_array_mut() {
            required.push(json!(name));
        }
        self
    }

    pub fn into_spec(self, name: &str, description: &str) -> ToolSpec {
        ToolSpec {
            name: name.to_owned(),
            description: description.to_owned(),
            schema: self.0,
        }
    }
}

fn remove_property(schema: &mut Value, name: &str) {
    if let Some(properties) = schema["properties"].as_object_mut() {
        properties.shift_remove(name);
    }
}

fn simplify(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else {
        return;
    };
    schema.retain(|keyword, _| !LEFT_OUT.contains(&keyword.as_str()));
    remove_null(schema);
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(simplify);
    }
    if let Some(items) = schema.get_mut("items") {
        simplify(items);
        // The doc comment of an item's type is written for programmers.
        if let Some(items) = items.as_object_mut() {
            items.shift_remove("description");
        }
    }
}

/// An optional argument is one that may be left out, so the model is not offered null.
fn remove_null(schema: &mut Map<String, Value>) {
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(types)) = schema.get("type")
        && let Some(only) = types.iter().find(|name| *name != "null")
    {
        schema.insert("type".to_owned(), only.clone());
    }
}

#[cfg(test)]
#[expect(dead_code, reason = "only the schemas of these types are used")]
mod tests {
    use super::*;

    /// For programmers.
    #[derive(JsonSchema)]
    struct Input {
        /// Two
        /// lines.
        title: String,
        size: Option<Size>,
        items: Vec<Item>,
    }

    #[derive(JsonSchema)]
    enum Size {
        Small,
        Large,
    }

    /// For programmers.
    #[derive(JsonSchema)]
    struct Item {
        count: Option<u32>,
        #[serde(default)]
        done: bool,
    }

    #[test]
    fn a_schema_has_no_references_nulls_formats_or_defaults() {
        let item = json!({"count": {"type": "integer"}, "done": {"type": "boolean"}});
        let expected = json!({
            "type": "object",
            "properties": {
                "title": {"type": "string", "description": "Two lines."},
                "size": {"type": "string", "enum": ["Small", "Large"]},
                "items": {"type": "array", "items": {"type": "object", "properties": item}},
            },
            "required": ["title", "items"],
        });
        assert_eq!(Schema::of::<Input>().0, expected);
    }

    #[test]
    fn a_step_can_leave_out_or_require_an_optional_argument() {
        let Schema(without) = Schema::of::<Input>().without("size");
        assert_eq!(without["properties"].get("size"), None);

        let schema = Schema::of::<Input>().requiring("size");
        let Schema(schema) = schema.without_in_items("items", "count");
        assert_eq!(schema["required"], json!(["title", "items", "size"]));
        let item = &schema["properties"]["items"]["items"];
        assert_eq!(item["properties"], json!({"done": {"type": "boolean"}}));
    }
}
