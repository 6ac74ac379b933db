use proptest::prelude::*;
use triyoke_domain::text::{Mask, excerpt, headline, inert};

#[test]
fn a_secret_is_masked_but_an_ordinary_word_is_not() {
    let mask = Mask::new(["sk-0123456789abcdef".to_owned(), "guest".to_owned()]);
    assert_eq!(
        mask.apply("guest has sk-0123456789abcdef".into()),
        "guest has [masked]"
    );
}

#[test]
fn a_short_secret_is_masked_on_request_but_an_empty_one_never() {
    let mask = Mask::of_any_length(["abc".to_owned(), String::new()]);
    assert_eq!(mask.apply("bad abc".into()), "bad [masked]");
    let mask = mask.with_placeholder("[key]");
    assert_eq!(mask.apply("bad abc".into()), "bad [key]");
}

#[test]
fn nothing_is_left_for_a_terminal_to_obey() {
    assert_eq!(inert("a\u{1b}[2J\r\n\u{202e}b\u{9b}"), "a[2J\nb");
    assert_eq!(headline("  one\n\ttwo\u{7} three", 9), "one two …");
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn shortened_text_keeps_its_bounds_and_its_ends(text in "(.|\n){0,200}", max in 1usize..100) {
        prop_assert!(headline(&text, max).chars().count() <= max);
        let short = excerpt(&text, max);
        prop_assert!(short.len() <= max + 30);
        prop_assert!(short.starts_with(&text[..text.floor_char_boundary(max / 2)]));
    }
}
