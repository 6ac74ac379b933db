//! The server's side of downloading Git LFS files.

use std::{fs, path::Path};

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use serde_json::{Value, json};

/// Answers the request for `route`, which follows `base`, the repository's address with
/// `/info/lfs`. As on GitLab, a download is redirected to where the content is.
pub(crate) fn answer(repository: &Path, base: &str, route: &str, body: &[u8]) -> Response {
    match route.split_once('/') {
        Some(("objects", "batch")) => {
            let offer = |object: &Value| {
                let oid = object["oid"].as_str().unwrap();
                match repository.join(stored_at(oid)).exists() {
                    true => {
                        json!({"oid": oid, "actions": {"download": {"href": format!("{base}/objects/{oid}")}}})
                    }
                    false => {
                        json!({"oid": oid, "error": {"code": 404, "message": "Object does not exist"}})
                    }
                }
            };
            let asked: Value = serde_json::from_slice(body).unwrap();
            Json(json!({"objects": Vec::from_iter(asked["objects"].as_array().unwrap().iter().map(offer))}))
                .into_response()
        }
        Some(("objects", oid)) => {
            Redirect::temporary(&format!("{base}/content/{oid}")).into_response()
        }
        Some(("content", oid)) => fs::read(repository.join(stored_at(oid)))
            .unwrap()
            .into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

pub(crate) fn stored_at(oid: &str) -> String {
    format!("lfs/objects/{}/{}/{oid}", &oid[..2], &oid[2..4])
}
