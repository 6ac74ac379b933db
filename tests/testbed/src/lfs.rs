//! Git LFS files in a test's repository, and the server's side of downloading them.

use std::{fs, path::Path};

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::Worktree;

impl Worktree {
    /// Commits a pointer as `name`, which must end in `.bin`, and keeps its content where Git LFS does.
    pub fn commit_large_file(&self, name: &str, content: &str) -> String {
        let oid = hex::encode(Sha256::digest(content));
        let pointer = format!(
            "version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {}\n",
            content.len()
        );
        self.write(&[(&format!(".git/{}", stored_at(&oid)), content)]);
        self.commit(&[
            (
                ".gitattributes",
                "*.bin filter=lfs diff=lfs merge=lfs -text\n",
            ),
            (name, &pointer),
        ])
    }
}

/// Answers the request for `route`, which follows `base`, the repository's address with `/info/lfs`. As on GitLab, a
/// download is redirected to where the content is.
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

fn stored_at(oid: &str) -> String {
    format!("lfs/objects/{}/{}/{oid}", &oid[..2], &oid[2..4])
}
