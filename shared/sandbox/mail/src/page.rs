//! A message as a web page. No I/O.

use linkify::{LinkFinder, LinkKind};
use mail_parser::{Address, Message, MessageParser, MimeHeaders};
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub fn subject(bytes: &[u8]) -> String {
    let message = MessageParser::default()
        .parse_headers(bytes)
        .unwrap_or_default();
    message
        .subject()
        .unwrap_or_default()
        .chars()
        .take(1000)
        .collect()
}

/// It is the `number`th of its reader's `count` messages. The date is left out, so that the same
/// message gives the same picture.
pub fn of_message(bytes: &[u8], number: u64, count: u64) -> String {
    let message = MessageParser::default().parse(bytes).unwrap_or_default();
    let subject = message.subject().unwrap_or("(no subject)");
    let page = html! {
        header style="margin-bottom: 1em; border-bottom: 1px solid gray" {
            p { "Message " (number) " of " (count) }
            h1 { (subject) }
            p { "From: " (addresses(message.from())) }
            p { "To: " (addresses(message.to())) }
            @for attachment in message.attachments() {
                p { "Attachment: " (attachment.attachment_name().unwrap_or("(no name)")) }
            }
        }
        main { (body(&message)) }
    };
    document(subject, page)
}

pub fn of_no_mail() -> String {
    document("No mail", html! { h1 { "No mail" } })
}

fn document(title: &str, contents: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        title { (title) }
        body style="font-family: sans-serif; overflow-wrap: anywhere" { (contents) }
    };
    page.into_string()
}

fn body(message: &Message) -> Markup {
    if message.html_part(0).is_some_and(|part| part.is_text_html()) {
        return PreEscaped(message.body_html(0).unwrap_or_default().into_owned());
    }
    let text = message.body_text(0).unwrap_or_default();
    let mut finder = LinkFinder::new();
    finder.kinds(&[LinkKind::Url]);
    html! {
        div style="white-space: pre-wrap" {
            @for span in finder.spans(&text) {
                @if span.kind().is_some() {
                    a href=(span.as_str()) { (span.as_str()) }
                } @else {
                    (span.as_str())
                }
            }
        }
    }
}

fn addresses(field: Option<&Address>) -> String {
    let all = field.into_iter().flat_map(Address::iter);
    let all: Vec<&str> = all.filter_map(|it| it.address()).collect();
    all.join(", ")
}
