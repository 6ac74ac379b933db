//! The frame of a page that needs no other file, no script and no network.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::{STYLE, views};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'";

pub struct StandalonePage<'a> {
    /// Such as `Report`.
    pub kind: &'static str,
    pub title: &'a str,
    /// Follows [`STYLE`].
    pub more_style: &'static str,
}

impl StandalonePage<'_> {
    pub fn around(self, content: Markup) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="referrer" content="no-referrer";
                    title { (self.title) " · Triyoke " (self.kind.to_lowercase()) }
                    style { (PreEscaped(STYLE)) (PreEscaped(self.more_style)) }
                }
                body {
                    header.masthead {
                        div { span.brand { (views::logo()) "Triyoke" } span { (self.kind) } }
                    }
                    (content)
                }
            }
        };
        page.into_string()
    }
}
