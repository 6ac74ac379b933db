//! Targets as locators.

use triyoke_action::{Target, Traits};

use super::literal::{call, filled, object, plain_field, point, text_field};

/// The one element that takes the input.
pub fn to_use(target: &Target) -> String {
    locator("user", target, &Traits::default())
}

/// All elements that can be seen and have the `traits`.
pub fn to_see(target: &Target, traits: &Traits) -> String {
    locator("screen", target, traits)
}

/// An element, a point of the window, or a point inside an element.
pub fn spot(target: &Target) -> String {
    match &target.point {
        Some(at) if target.names_element() => format!("[{}, {}]", to_use(target), point(at)),
        Some(at) => point(at),
        None => to_use(target),
    }
}

fn locator(fixture: &str, target: &Target, traits: &Traits) -> String {
    let mut rest = target.clone();
    let by = [
        ("getByRole", &mut rest.role),
        ("getByName", &mut rest.name),
        ("getByText", &mut rest.text),
    ];
    let (method, first) = by
        .into_iter()
        .find_map(|(method, part)| Some((method, part.take()?)))
        .unwrap_or(("getByText", String::new()));
    let options = object([
        text_field("name", &rest.name),
        text_field("text", &rest.text),
        text_field("within", &rest.within),
        plain_field("nth", rest.nth),
        text_field("hasText", &traits.text),
        text_field("value", &traits.value),
        plain_field("checked", traits.checked),
        plain_field("disabled", traits.disabled),
        plain_field("focused", traits.focused),
        text_field("color", &traits.color),
        text_field("background", &traits.background),
    ]);
    call(
        &format!("{fixture}.{method}"),
        [Some(filled(&first)), options],
    )
}
