//! An `expect` as Playwright's assertions.

use std::time::Duration;

use triyoke_action::Expectation;

use super::{
    literal::{call, filled, object, plain_field, string, strings, text_field},
    locator::to_see,
};

/// As in the configuration.
const USUAL_PATIENCE: Duration = Duration::from_secs(3);
/// Playwright's timeout also cuts the first look short, and one of 0 never ends.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);

/// One expression to await for each thing that must hold.
pub fn assertions(expectation: &Expectation) -> Vec<String> {
    let Expectation {
        target,
        traits,
        count,
        absent,
        order,
        url,
        fits,
        download,
        js,
        patience,
    } = expectation;
    let patience = Some(*patience.max(&LEAST_PATIENCE)).filter(|it| *it != USUAL_PATIENCE);
    let timeout = || object([plain_field("timeout", patience.map(|it| it.as_millis()))]);
    let poll = |value: String, matcher: String| {
        let poll = call("expect.poll", [Some(format!("() => {value}")), timeout()]);
        format!("{poll}.{matcher}")
    };
    let holds = |question: String| poll(question, "toBe(true)".into());
    let locator = target.as_ref().map(|target| to_see(target, traits));

    let element = locator.as_ref().map(|locator| {
        let matcher = match count.or(absent.then_some(0)) {
            Some(count) => call("toHaveCount", [Some(count.to_string()), timeout()]),
            None => call("toBeShown", [timeout()]),
        };
        format!("expect({locator}).{matcher}")
    });
    let url = url.as_ref().map(|part| {
        let matcher = format!("toContain({})", filled(part));
        poll("screen.page.url()".into(), matcher)
    });
    let in_order = (!order.is_empty()).then(|| {
        call(
            "screen.readsInOrder",
            [Some(strings(order)), locator.clone()],
        )
    });
    let download = download.as_ref().map(|download| {
        let name = Some(download.name.clone()).filter(|name| !name.is_empty());
        let parts = [
            text_field("name", &name),
            text_field("text", &download.text),
        ];
        call("screen.hasDownloaded", [object(parts)])
    });
    let questions = [
        in_order,
        fits.then(|| "screen.fitsWidth()".into()),
        download,
        js.as_ref()
            .map(|js| format!("screen.isTrue({})", string(js))),
    ];
    url.into_iter()
        .chain(element)
        .chain(questions.into_iter().flatten().map(holds))
        .collect()
}
