//! Forms and their fields, out and back in. A field that is left empty counts as not given.

use axum::{
    extract::{FromRequest, Request},
    http::Method,
};
use bytes::Bytes;
use maud::{Markup, html};
use serde::de::DeserializeOwned;
use triyoke_client::ErrorKind;

use crate::{AppState, Problem};

/// The query of a `GET`, or the body of a `POST`.
pub(super) struct Fields<T>(pub T);

/// A form that posts, with a place for a refusal.
///
/// The script never updates a form that has an id, so the id has to change when the form should.
pub(super) fn form(id: &str, action: &str, content: Markup) -> Markup {
    html! { form id=(id) method="post" action=(action) { (content) p role="alert" {} } }
}

/// The text with plain line breaks, since browsers send every line break as CRLF.
pub(super) fn typed(text: &str) -> String {
    text.replace("\r\n", "\n")
}

impl<T: DeserializeOwned> FromRequest<AppState> for Fields<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &AppState) -> Result<Self, Problem> {
        let encoded = match *request.method() {
            Method::POST => Bytes::from_request(request, state)
                .await
                .map_err(|it| ErrorKind::Malformed.because(it))?,
            _ => request.uri().query().unwrap_or_default().to_owned().into(),
        };
        let read =
            serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(&encoded));
        Ok(Self(
            read.map_err(|error| ErrorKind::Refused.because(error))?,
        ))
    }
}
