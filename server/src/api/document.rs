//! The OpenAPI document, and the job's JSON Schema.

use schemars::{SchemaGenerator, generate::SchemaSettings, schema_for};
use serde_json::{Map, Value, json};
use triyoke_client::ErrorKind;
use triyoke_domain::Job;

use super::{describe::Operation, route::Route};

pub fn job_schema() -> Value {
    schema_for!(Job).to_value()
}

pub fn openapi() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|it| it.definitions_path = "/components/schemas".into());
    let mut schemas = settings.into_generator();
    let mut paths = json!({});
    for (routes, guarded) in [(super::guarded(), true), (super::open(), false)] {
        for route in routes {
            paths[route.path][route.method.as_str().to_lowercase()] =
                operation(&route, guarded, &mut schemas);
        }
    }
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Triyoke",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Submit jobs, then watch and steer their runs.",
        },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "schemas": schemas.take_definitions(true),
        },
    })
}

fn operation(route: &Route, guarded: bool, schemas: &mut SchemaGenerator) -> Value {
    let mut operation = Operation {
        schemas,
        parameters: Vec::new(),
        body: None,
        responses: Map::new(),
    };
    operation.fail(ErrorKind::Malformed, "The request is not well formed");
    if guarded {
        operation.fail(
            ErrorKind::Unauthorized,
            "The token is missing, unknown or revoked",
        );
    }
    if !route.method.is_safe() {
        operation.fail(ErrorKind::Forbidden, "The token is read-only");
        operation.fail(
            ErrorKind::WrongStatus,
            "The run's status forbids this, or the key started a different job",
        );
    }
    (route.describe)(&mut operation);
    let Operation {
        parameters,
        body,
        mut responses,
        ..
    } = operation;
    responses.sort_keys();
    let mut described = json!({
        "operationId": route.name,
        "summary": route.summary,
        "parameters": parameters,
        "responses": responses,
    });
    if let Some(body) = body {
        described["requestBody"] = body;
    }
    if !guarded {
        described["security"] = json!([]);
    }
    described
}
