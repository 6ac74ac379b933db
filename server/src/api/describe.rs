//! How a handler's types add themselves to its OpenAPI operation.

use axum::{
    Json,
    extract::{Path, State},
    response::NoContent,
};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};
use triyoke_client::{ErrorKind, wire};

use crate::{Caller, OwnRun, Problem};

pub(super) trait Describe {
    fn describe(_: &mut Operation) {}
}

pub(super) struct Operation<'a> {
    pub schemas: &'a mut SchemaGenerator,
    pub parameters: Vec<Value>,
    pub body: Option<Value>,
    pub responses: Map<String, Value>,
}

impl Operation<'_> {
    pub fn json<T: JsonSchema>(&mut self) -> Value {
        json!({ "application/json": { "schema": self.schemas.subschema_for::<T>() } })
    }

    pub fn respond(&mut self, status: u16, description: &str, content: Value) {
        self.responses.insert(
            status.to_string(),
            json!({ "description": description, "content": content }),
        );
    }

    pub fn fail(&mut self, kind: ErrorKind, description: &str) {
        let schema = self.schemas.subschema_for::<wire::Problem>();
        let content = json!({ wire::PROBLEM_TYPE: { "schema": schema } });
        self.respond(kind.status(), description, content);
    }

    pub fn header(&mut self, name: &str, description: &str, schema: Value) {
        self.parameters.push(
            json!({ "name": name, "in": "header", "description": description, "schema": schema }),
        );
    }

    /// One parameter for each field of `T`. A parameter can be absent, but never null.
    pub fn fields<T: JsonSchema>(&mut self, place: &str) {
        let settings =
            SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
        let root = settings
            .into_generator()
            .into_root_schema_for::<T>()
            .to_value();
        for (name, schema) in root["properties"].as_object().into_iter().flatten() {
            let mut schema = schema.as_object().cloned().unwrap_or_default();
            let description = schema.remove("description").unwrap_or_else(|| json!(""));
            schema.retain(|key, value| key != "nullable" && !value.is_null());
            if let Some(Value::Array(choices)) = schema.get_mut("enum") {
                choices.retain(|choice| !choice.is_null());
            }
            let required = place == "path";
            self.parameters.push(json!({
                "name": name,
                "in": place,
                "required": required,
                "description": description,
                "schema": schema,
            }));
        }
    }
}

impl<T> Describe for State<T> {}

impl Describe for Caller {}

impl Describe for OwnRun {
    fn describe(operation: &mut Operation) {
        let schema = operation.schemas.subschema_for::<triyoke_domain::RunId>();
        operation
            .parameters
            .push(json!({ "name": "id", "in": "path", "required": true, "schema": schema }));
        operation.fail(
            ErrorKind::NotFound,
            "There is no such thing among the runs that the token sees",
        );
    }
}

impl<T: JsonSchema> Describe for Path<T> {
    fn describe(operation: &mut Operation) {
        operation.fields::<T>("path");
    }
}

impl<T: JsonSchema> Describe for Json<T> {
    fn describe(operation: &mut Operation) {
        let content = operation.json::<T>();
        operation.respond(200, "Done", content);
    }
}

impl Describe for NoContent {
    fn describe(operation: &mut Operation) {
        operation.respond(204, "Done", json!({}));
    }
}

impl<T: Describe> Describe for Result<T, Problem> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
        operation.fail(
            ErrorKind::Unavailable,
            "The store is out of reach or full; try again",
        );
    }
}
