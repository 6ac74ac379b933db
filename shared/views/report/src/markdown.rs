//! Markdown from anyone, as HTML that can neither run nor load anything.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{
    Alignment, CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd,
};
use triyoke_domain::text::inert;
use url::Url;

/// Raw HTML is shown as text, an image becomes a link to it, and only links to web addresses are
/// kept.
pub fn markdown(source: &str) -> Markup {
    let source = inert(source);
    let mut links = Vec::new();
    let parser = Parser::new_ext(
        &source,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH,
    );
    let mut events = Vec::new();
    for event in parser {
        events.extend(sanitize(event, &mut links));
    }
    let mut rendered = String::new();
    pulldown_cmark::html::push_html(&mut rendered, events.into_iter());
    html! { div.prose { (PreEscaped(rendered)) } }
}

/// The harmless form of `event`, if it has one. `links` says of each open link whether it was kept.
fn sanitize<'a>(event: Event<'a>, links: &mut Vec<bool>) -> Option<Event<'a>> {
    Some(match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::HtmlBlock | Tag::CodeBlock(_)) => {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))
        }
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            let address = Url::parse(&dest_url)
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https"));
            let address = address.filter(|_| links.is_empty());
            links.push(address.is_some());
            let dest_url = String::from(address?).into();
            Event::Start(Tag::Link {
                link_type: LinkType::Inline,
                title: "".into(),
                id: "".into(),
                dest_url,
            })
        }
        Event::End(TagEnd::Link | TagEnd::Image) => {
            let was_kept = links.pop()?;
            was_kept.then_some(Event::End(TagEnd::Link))?
        }
        // Alignment would be written as an inline style, which the pages' policy refuses.
        Event::Start(Tag::Table(columns)) => {
            Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
        }
        Event::Start(Tag::Heading { level, .. }) => Event::Start(Tag::Heading {
            level: beneath_page(level),
            id: None,
            classes: vec![],
            attrs: vec![],
        }),
        Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(beneath_page(level))),
        other => other,
    })
}

/// The first two levels belong to the page.
fn beneath_page(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const SOURCE: &str = r#"(<img src=x>|<a |<!--|>|!?\[|\]\(|\)|javascript:x|http://a/|"|`+|\n|# |- |\|a\|\n\|:-\|\n|\*|x| ){0,24}"#;

    fn inner(source: &str) -> String {
        markdown(source)
            .0
            .replace("<div class=\"prose\">", "")
            .replace("</div>", "")
            .trim()
            .to_owned()
    }

    #[test]
    fn html_is_shown_as_text() {
        assert_eq!(
            inner("a <b onclick=x>b</b>"),
            "<p>a &lt;b onclick=x&gt;b&lt;/b&gt;</p>"
        );
        assert_eq!(
            inner("<script>x</script>"),
            "<pre><code>&lt;script&gt;x&lt;/script&gt;</code></pre>"
        );
    }

    #[test]
    fn an_image_is_only_a_link_and_only_web_links_are_kept() {
        assert_eq!(
            inner("![cat](https://example.com/c.png)"),
            "<p><a href=\"https://example.com/c.png\">cat</a></p>"
        );
        assert_eq!(
            inner("[a](javascript:x) [b](/logout) ![c](data:image/png,x)"),
            "<p>a b c</p>"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn any_source_gives_only_plain_elements_and_web_links(source in SOURCE) {
            let plain = "p pre code em strong del ul ol li blockquote table thead tbody tr th td h3 h4 h5 h6 a";
            for rest in inner(&source).split('<').skip(1) {
                let tag = rest.split('>').next().unwrap();
                let is_link = tag.starts_with("a href=\"http://") && tag.matches('"').count() == 2;
                let is_plain = plain.split(' ').any(|name| name == tag.trim_start_matches('/'));
                prop_assert!(is_link || is_plain || ["hr /", "br /"].contains(&tag), "{tag}");
            }
        }
    }
}
