//! One move of a check as a step of a test.

use std::time::Duration;

use triyoke_action::{
    Action, Effect, Emulation, Files, NetworkFault, Target,
    keys::{self, Key},
};
use triyoke_domain::proof::Move;

use super::{
    expectation::assertions,
    literal::{call, filled, list, object, plain_field, point, string, strings, text_field},
    locator::{spot, to_see, to_use},
};

/// The lines of a step with this `title`. A reset `forgets` the browser's state, if there is one.
pub fn of_move(title: &str, step: &Move, forgets: bool) -> Vec<String> {
    let mut body = match step {
        Move::Act(request) => return of_action(title, &request.action),
        Move::Shell { command, .. } => awaited([format!("app.run({})", string(command))]),
        Move::Stop => awaited(["app.stop()".into()]),
        Move::Restart => awaited(["app.restart()".into()]),
        Move::Reset => awaited(["app.reset()".into()]),
    };
    if forgets && *step == Move::Reset {
        body.insert(0, "await user.forget();".into());
    }
    block("test", title, body)
}

pub fn of_action(title: &str, action: &Action) -> Vec<String> {
    let one = |expression: String| awaited([expression]);
    let body = match action {
        Action::Goto(url) => one(format!("user.goto({})", filled(url))),
        Action::History(by) if *by < 0 => one("user.page.goBack()".into()),
        Action::History(_) => one("user.page.goForward()".into()),
        Action::Reload => one("user.page.reload()".into()),
        Action::Click {
            target,
            clicks,
            right,
            modifiers,
        } => click(target, *clicks, *right, *modifiers),
        Action::Hover(target) => one(hover(target)),
        Action::Tap(target) => one(format!("user.tap({})", spot(target))),
        Action::Type {
            target,
            text,
            enter,
        } => typing(target.as_ref(), text, *enter),
        Action::Select { target, values } => one(format!(
            "user.select({}, {})",
            to_use(target),
            strings(values)
        )),
        Action::Check { target, checked } => {
            one(format!("user.setChecked({}, {checked})", to_use(target)))
        }
        Action::Press {
            target,
            keys,
            times,
            hold,
        } => [focus(target.as_ref()), vec![press(keys, *times, *hold)]].concat(),
        Action::Drag { from, to } => one(format!("user.drag({}, {})", spot(from), spot(to))),
        Action::Trace { target, path } => {
            let element = target.as_ref().filter(|it| it.names_element());
            let path = list(path.iter().map(point));
            one(call("user.dragThrough", [Some(path), element.map(to_use)]))
        }
        Action::Scroll { target, by } => one(match by {
            Some(by) => call(
                "user.scrollBy",
                [Some(point(by)), target.as_ref().map(spot)],
            ),
            None => call("user.scrollTo", [target.as_ref().map(to_use)]),
        }),
        Action::Upload { target, files } => one(upload(target.as_ref(), files)),
        Action::Dialog { accept, text } => {
            let answer = object([
                plain_field("accept", Some(accept)),
                text_field("text", text),
            ]);
            return one(call("user.answerDialog", [Some(string(title)), answer]));
        }
        Action::Viewport(emulation) => one(call("user.emulate", [device(emulation)])),
        Action::Tab { index, close } => {
            let method = if *close {
                "user.closeTab"
            } else {
                "user.switchToTab"
            };
            one(call(method, [index.map(|index| index.to_string())]))
        }
        Action::NewTab(url) => one(format!("user.openTab({})", filled(url))),
        // A check with one of these is written as skipped.
        Action::Clock(_) | Action::Mail { .. } => Vec::new(),
        Action::User(name) => one(format!("user.become({})", filled(name))),
        Action::Network(fault) => one(call("user.setNetwork", [fault.as_ref().and_then(network)])),
        Action::Remember {
            name,
            target,
            pattern,
        } => {
            let pattern = pattern.as_deref().map_or("null".into(), filled);
            let element = target.as_ref().map(|it| to_see(it, &Default::default()));
            one(call(
                "screen.remember",
                [Some(string(name)), Some(pattern), element],
            ))
        }
        Action::Wait(time) => one(format!("screen.page.waitForTimeout({})", time.as_millis())),
        Action::Eval(js) => one(format!("user.evaluate({})", string(js))),
        Action::Snapshot { .. } => one("screen.attachOutline()".into()),
        Action::Screenshot { full } => {
            let options = object([plain_field("fullPage", full.then_some(true))]);
            one(call(
                "screen.attachPicture",
                [Some(string("screenshot")), options],
            ))
        }
        Action::Expect(expectation) => awaited(assertions(expectation)),
        Action::Look(what) => one(format!("screen.attachPicture({})", string(what))),
    };
    let fixture = if action.only_looks() {
        "screen"
    } else {
        "user"
    };
    block(fixture, title, body)
}

fn block(fixture: &str, title: &str, body: Vec<String>) -> Vec<String> {
    let opening = format!("await {fixture}.step({}, async () => {{", string(title));
    let body = body.into_iter().map(|line| format!("  {line}"));
    [opening]
        .into_iter()
        .chain(body)
        .chain(["});".into()])
        .collect()
}

fn awaited(expressions: impl IntoIterator<Item = String>) -> Vec<String> {
    let statement = |expression| format!("await {expression};");
    expressions.into_iter().map(statement).collect()
}

fn click(target: &Target, clicks: u8, right: bool, modifiers: u8) -> Vec<String> {
    let method = if clicks == 2 { "dblclick" } else { "click" };
    let button = ("button", right.then(|| string("right")));
    let held = keys::modifier_names(modifiers);
    let Some(at) = target.point.filter(|_| !target.names_element()) else {
        let options = object([
            button,
            ("modifiers", (!held.is_empty()).then(|| strings(&held))),
            ("position", target.point.as_ref().map(point)),
        ]);
        return awaited([call(&format!("{}.{method}", to_use(target)), [options])]);
    };
    let each_key = |way: &'static str| {
        held.iter()
            .map(move |key| format!("user.page.keyboard.{way}({})", string(key)))
    };
    let click = call(
        &format!("user.page.mouse.{method}"),
        [Some(format!("{}, {}", at.x, at.y)), object([button])],
    );
    awaited(each_key("down").chain([click]).chain(each_key("up")))
}

fn hover(target: &Target) -> String {
    match target.point.filter(|_| !target.names_element()) {
        Some(at) => format!("user.page.mouse.move({}, {})", at.x, at.y),
        None => {
            let options = object([("position", target.point.as_ref().map(point))]);
            call(&format!("{}.hover", to_use(target)), [options])
        }
    }
}

fn focus(target: Option<&Target>) -> Vec<String> {
    match target {
        None => Vec::new(),
        Some(target) if target.names_element() => {
            awaited([format!("user.focus({})", to_use(target))])
        }
        Some(point) => click(point, 1, false, 0),
    }
}

fn typing(target: Option<&Target>, text: &str, enter: bool) -> Vec<String> {
    let text = filled(text);
    let mut lines = match target.filter(|it| it.names_element()) {
        Some(field) => awaited([format!("user.type({}, {text})", to_use(field))]),
        None => {
            let keys = awaited([format!("user.page.keyboard.type({text})")]);
            [focus(target), keys].concat()
        }
    };
    lines.extend(enter.then(|| press(&[Key::typing('\n')], 1, Duration::ZERO)));
    lines
}

fn press(keys: &[Key], times: u64, hold: Duration) -> String {
    let chord = keys.iter().map(Key::name).collect::<Vec<_>>().join("+");
    // Playwright presses only the keys of a US keyboard.
    let method = if chord.is_ascii() {
        "user.page.keyboard.press"
    } else {
        "user.page.keyboard.type"
    };
    let delay = plain_field("delay", Some(hold.as_millis()).filter(|ms| *ms > 0));
    let once = call(method, [Some(string(&chord)), object([delay])]);
    match times {
        1 => format!("await {once};"),
        _ => format!("for (let time = 0; time < {times}; time++) await {once};"),
    }
}

fn upload(target: Option<&Target>, files: &Files) -> String {
    let files = match files {
        Files::Paths(paths) => strings(paths),
        Files::Inline { filename, content } => format!(
            "[{{ name: {}, content: {} }}]",
            string(filename),
            filled(content)
        ),
    };
    call("user.upload", [Some(files), target.map(to_use)])
}

fn device(emulation: &Emulation) -> Option<String> {
    object([
        plain_field("width", emulation.width),
        plain_field("height", emulation.height),
        plain_field("touch", emulation.touch),
        plain_field("dark", emulation.dark),
        plain_field("offline", emulation.offline),
        plain_field("reducedMotion", emulation.reduced_motion),
        text_field("timezone", &emulation.time_zone),
        plain_field("latitude", emulation.place.map(|place| place.0)),
        plain_field("longitude", emulation.place.map(|place| place.1)),
    ])
}

fn network(fault: &NetworkFault) -> Option<String> {
    let (requests, status) = match fault.effect {
        Effect::Fail => ("fail", None),
        Effect::Status(status) => ("fail", Some(status)),
        Effect::Wait => ("wait", None),
    };
    object([
        ("requests", Some(string(requests))),
        plain_field("status", status),
        text_field("url", &fault.url),
        text_field("method", &fault.method),
    ])
}
