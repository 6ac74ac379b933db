//! Actions as sentences, for people who must judge whether a check means what its criterion says.

use crate::{Action, Emulation, Expectation, Files, Point, Request, Target, keys, text::quote};

const LONGEST_TEXT: usize = 200;
const LONGEST_SCRIPT: usize = 600;

impl Request {
    /// One sentence on one line, with no full stop.
    pub fn words(&self) -> String {
        match &self.action {
            Action::Goto(url) if url == "/" => "Open the app".into(),
            Action::Goto(url) => format!("Open {}", said(url)),
            Action::History(by) if *by < 0 => "Go back".into(),
            Action::History(_) => "Go forward".into(),
            Action::Reload => "Reload the page".into(),
            Action::Click {
                target,
                clicks,
                right,
                modifiers,
            } => {
                let verb = match (clicks, right) {
                    (_, true) => "Right-click",
                    (2, _) => "Double-click",
                    _ => "Click",
                };
                let held = keys::modifier_names(*modifiers).join("+");
                let holding = (!held.is_empty()).then(|| format!(", holding {held}"));
                format!("{verb} {}{}", thing(target), holding.unwrap_or_default())
            }
            Action::Hover(target) => format!("Point at {}", thing(target)),
            Action::Tap(target) => format!("Tap {}", thing(target)),
            Action::Type {
                target,
                text,
                enter,
            } => {
                let then = if *enter { ", and press Enter" } else { "" };
                match target {
                    Some(field) if text.is_empty() => format!("Empty {}{then}", thing(field)),
                    _ => format!("Type {}{}{then}", said(text), beside("into", target)),
                }
            }
            Action::Select { target, values } => {
                format!("Choose {} in {}", all_said(values, " and "), thing(target))
            }
            Action::Check {
                target,
                checked: true,
            } => format!("Tick {}", thing(target)),
            Action::Check { target, .. } => format!("Untick {}", thing(target)),
            Action::Press {
                target,
                keys,
                times,
                hold,
            } => {
                let names: Vec<&str> = keys.iter().map(keys::Key::name).collect();
                let press = match hold.as_millis() {
                    0 => format!("Press {}", names.join("+")),
                    ms => format!("Hold {} for {ms} ms", names.join("+")),
                };
                let often = (*times > 1).then(|| format!(", {times} times"));
                press + &beside("in", target) + &often.unwrap_or_default()
            }
            Action::Drag { from, to } => format!("Drag {} to {}", thing(from), thing(to)),
            Action::Trace { target, path } => {
                let points: Vec<String> = path.iter().map(point).collect();
                format!("Drag through {}{}", points.join(", "), beside("in", target))
            }
            Action::Scroll { target, by: None } => format!("Scroll{}", beside("to", target)),
            Action::Scroll {
                target,
                by: Some(by),
            } => {
                format!("Scroll by {}{}", point(by), beside("in", target))
            }
            Action::Upload { target, files } => {
                let files = match files {
                    Files::Paths(paths) => all_said(paths, " and "),
                    Files::Inline { filename, content } => {
                        format!("{}, which holds {},", said(filename), said(content))
                    }
                };
                let upload = format!("Upload {files}{}", beside("with", target));
                upload.trim_end_matches(',').into()
            }
            Action::Dialog { accept: false, .. } => "Cancel the browser's dialog".into(),
            Action::Dialog { text: None, .. } => "Confirm the browser's dialog".into(),
            Action::Dialog {
                text: Some(text), ..
            } => {
                format!("Answer the browser's dialog with {}", said(text))
            }
            Action::Viewport(emulation) => device(emulation),
            Action::Tab { index, close } => {
                let verb = if *close { "Close" } else { "Switch to" };
                let tab = index.map(|index| format!("tab {}", index + 1));
                format!("{verb} {}", tab.unwrap_or("the current tab".into()))
            }
            Action::NewTab(url) => format!("Open {} in a new tab", said(url)),
            Action::Wait(time) => format!("Wait {} s", time.as_secs_f64()),
            Action::Eval(js) => format!("Read the script {}", quote(js, LONGEST_SCRIPT)),
            Action::Snapshot { .. } => "Read the page".into(),
            Action::Screenshot { .. } => "Take a picture".into(),
            Action::Expect(expectation) => format!("Expect {}", expected(expectation)),
            Action::User(name) => format!("Act as {}", said(name)),
            Action::Clock(change) => change.words(),
            Action::Mail { to, subject, .. } => {
                let about = subject.iter().map(|it| format!(" about {}", said(it)));
                format!(
                    "Open the newest mail to {}{}",
                    said(to),
                    about.collect::<String>()
                )
            }
            Action::Network(Some(fault)) => fault.words(),
            Action::Network(None) => "Let the page's requests through again".into(),
            Action::Remember {
                name,
                target,
                pattern,
            } => {
                let source = target.as_ref().map_or("the page".into(), thing);
                match pattern {
                    Some(pattern) => format!(
                        "Remember what fits {} in {source} as ${{{name}}}",
                        said(pattern)
                    ),
                    None => format!("Remember what {source} says as ${{{name}}}"),
                }
            }
            Action::Look(what) => format!("Look for {}", quote(what, LONGEST_SCRIPT)),
        }
    }
}

fn expected(expectation: &Expectation) -> String {
    let Expectation {
        target,
        order,
        url,
        fits,
        download,
        js,
        ..
    } = expectation;
    let in_order = (!order.is_empty()).then(|| format!("the order {}", all_said(order, ", ")));
    let download = download.as_ref().map(|download| {
        let name = (!download.name.is_empty()).then(|| format!(" named {}", said(&download.name)));
        let text = download
            .text
            .iter()
            .map(|text| format!(" that holds {}", said(text)));
        format!(
            "a download{}{}",
            name.unwrap_or_default(),
            text.collect::<String>()
        )
    });
    let parts = [
        target.as_ref().map(|target| element(target, expectation)),
        in_order,
        url.as_ref()
            .map(|url| format!("an address with {}", said(url))),
        fits.then(|| "the page to fit the window's width".into()),
        download,
        js.as_ref()
            .map(|js| format!("this script to give true: {}", quote(js, LONGEST_SCRIPT))),
    ];
    parts
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", and ")
}

fn element(target: &Target, expectation: &Expectation) -> String {
    let traits = &expectation.traits;
    let either = |flag: Option<bool>, yes: &str, no: &str| {
        flag.map(|is_so| if is_so { yes } else { no }.to_owned())
    };
    let with = |lead: &str, text: &Option<String>| Some(format!("{lead} {}", said(text.as_ref()?)));
    let states = [
        with("saying", &traits.text),
        with("with the value", &traits.value),
        either(traits.checked, "ticked", "not ticked"),
        either(traits.disabled, "disabled", "enabled"),
        either(traits.focused, "with the focus", "without the focus"),
        with("in the colour", &traits.color),
        with("on the background", &traits.background),
    ];
    let states = states
        .into_iter()
        .flatten()
        .map(|state| format!(", {state}"));
    let described = thing(target) + &states.collect::<String>();
    match expectation.count.or(expectation.absent.then_some(0)) {
        None => format!("to see {described}"),
        Some(0) => format!("not to see {described}"),
        Some(1) => format!("to see {described}, exactly once"),
        Some(count) => format!("to see {described}, exactly {count} times"),
    }
}

/// A target as a noun phrase, such as `the button "Done" beside "Run"`.
fn thing(target: &Target) -> String {
    if let (Some(at), false) = (&target.point, target.names_element()) {
        return format!("the point {}", point(at));
    }
    let kind = match (target.role.as_deref(), &target.name) {
        (None, None) => "text".to_owned(),
        (None, Some(_)) => "control".to_owned(),
        (Some(role), _) => noun(role),
    };
    let name = target.name.as_ref().or(target.text.as_ref());
    let is_definite = name.is_some() || target.within.is_some() || target.nth.is_some();
    let article = match kind.starts_with(['a', 'e', 'i', 'o']) {
        _ if is_definite => "the",
        true => "an",
        false => "a",
    };
    let parts = [
        Some(article.to_owned()),
        target.nth.map(|nth| ordinal(nth + 1)),
        Some(kind),
        name.map(|name| said(name)),
        target
            .within
            .as_ref()
            .map(|text| format!("beside {}", said(text))),
        target.point.as_ref().map(|at| format!("at {}", point(at))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// What people call an ARIA role.
fn noun(role: &str) -> String {
    let noun = match role {
        "textbox" | "searchbox" | "spinbutton" => "field",
        "combobox" | "listbox" => "list of choices",
        "listitem" => "list item",
        "menuitem" => "menu item",
        "radio" => "radio button",
        "img" => "picture",
        "region" => "section",
        "gridcell" => "cell",
        "alert" | "status" => "message",
        "alertdialog" => "dialog",
        "clickable" => "control",
        other => return crate::text::word(other),
    };
    noun.to_owned()
}

fn device(emulation: &Emulation) -> String {
    let switch = |flag: Option<bool>, what: &str| {
        flag.map(|is_on| format!("{what} {}", if is_on { "on" } else { "off" }))
    };
    let changes = [
        emulation.width.map(|width| format!("{width} pixels wide")),
        emulation
            .height
            .map(|height| format!("{height} pixels high")),
        switch(emulation.touch, "touch"),
        switch(emulation.dark, "dark mode"),
        switch(emulation.offline.map(|offline| !offline), "network"),
        switch(emulation.reduced_motion, "reduced motion"),
        emulation
            .time_zone
            .as_ref()
            .map(|zone| format!("time zone {}", said(zone))),
        emulation
            .place
            .map(|(north, east)| format!("latitude {north}, longitude {east}")),
    ];
    let changes: Vec<String> = changes.into_iter().flatten().collect();
    format!("Set the browser: {}", changes.join(", "))
}

fn beside(preposition: &str, target: &Option<Target>) -> String {
    let phrase = |target| format!(" {preposition} {}", thing(target));
    target.as_ref().map(phrase).unwrap_or_default()
}

fn ordinal(number: usize) -> String {
    let ending = match (number % 10, number % 100) {
        (_, 11..=13) => "th",
        (1, _) => "st",
        (2, _) => "nd",
        (3, _) => "rd",
        _ => "th",
    };
    format!("{number}{ending}")
}

fn point(Point { x, y }: &Point) -> String {
    format!("({x}, {y})")
}

fn said(text: &str) -> String {
    quote(text, LONGEST_TEXT)
}

fn all_said(texts: &[String], separator: &str) -> String {
    let texts: Vec<String> = texts.iter().map(|text| said(text)).collect();
    texts.join(separator)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::requests;

    #[test]
    fn actions_read_as_sentences() {
        let actions = json!([
            {"do": "goto", "url": "/"},
            {"do": "type", "role": "textbox", "name": "Habit", "text": "Run\nfar", "enter": true},
            {"do": "click", "role": "button", "name": "Done", "within": "Run", "modifiers": ["Shift"]},
            {"do": "hold", "key": "ArrowRight+Space"},
            {"do": "expect", "role": "listitem", "count": 2, "order": ["Run", "Read"]},
            {"do": "expect", "role": "checkbox", "nth": 1, "checked": false, "focused": true},
            {"do": "expect", "text": "Run", "absent": true},
            {"do": "expect", "download": ".csv", "text": "Run,1"},
            {"do": "look", "for": "a rising line"},
            {"do": "user", "name": "Ann"},
            {"do": "mail", "to": "ann@a.test"},
            {"do": "clock", "set": "2027-03-01T09:00:00+01:00"},
            {"do": "clock", "advance": "1w 2h"},
            {"do": "network", "requests": "fail", "method": "post", "status": 503},
            {"do": "remember", "as": "code", "pattern": "[0-9]{6}"},
        ]);
        let words: Vec<String> = requests(&actions)
            .unwrap()
            .iter()
            .map(|it| it.words())
            .collect();
        let expected = [
            "Open the app",
            r#"Type "Run\nfar" into the field "Habit", and press Enter"#,
            r#"Click the button "Done" beside "Run", holding Shift"#,
            "Hold ArrowRight+Space for 500 ms",
            r#"Expect to see a list item, exactly 2 times, and the order "Run", "Read""#,
            "Expect to see the 2nd checkbox, not ticked, with the focus",
            r#"Expect not to see the text "Run""#,
            r#"Expect a download named ".csv" that holds "Run,1""#,
            r#"Look for "a rising line""#,
            r#"Act as "Ann""#,
            r#"Open the newest mail to "ann@a.test""#,
            "Set the clock to Monday 1 March 2027, 08:00:00 UTC",
            "Let 1w 2h pass",
            "Make the page's POST requests fail with status 503",
            r#"Remember what fits "[0-9]{6}" in the page as ${code}"#,
        ];
        assert_eq!(words, expected);
    }
}
