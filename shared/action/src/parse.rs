//! Turns the model's JSON into actions. Nothing runs unless all of them parse.

use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::{
    ClockChange, Expectation, NetworkFault,
    action::{Action, Emulation, Files, Point, Request, Target, reference_number},
    fields::{Fields, number},
    keys,
    text::quote,
};

pub const VERBS: [&str; 29] = [
    "goto",
    "back",
    "forward",
    "reload",
    "click",
    "hover",
    "tap",
    "type",
    "select",
    "check",
    "press",
    "hold",
    "drag",
    "scroll",
    "upload",
    "dialog",
    "viewport",
    "tab",
    "wait",
    "eval",
    "snapshot",
    "screenshot",
    "expect",
    "look",
    "user",
    "clock",
    "mail",
    "network",
    "remember",
];
pub const MAX_SIDE: u64 = 1920;
const MAX_ACTIONS: usize = 100;
const MAX_SCREENSHOTS: usize = 4;
const MAX_WAIT_MS: u64 = 30_000;
const MAX_PATH_POINTS: usize = 200;
const SYNONYMS: [(&str, &str); 11] = [
    ("action", "do"),
    ("keys", "key"),
    ("values", "value"),
    ("paths", "path"),
    ("expression", "js"),
    ("script", "js"),
    ("timeout", "ms"),
    ("fullPage", "full"),
    ("full_page", "full"),
    ("colour", "color"),
    ("focus", "focused"),
];

/// Reads the browser tool's input, or a bare list of actions.
pub fn requests(input: &Value) -> Result<Vec<Request>, String> {
    let decoded;
    let mut list = input.get("actions").unwrap_or(input);
    if let Value::String(text) = list {
        decoded = serde_json::from_str(text)
            .map_err(|error| format!("`actions` must be a list: {error}"))?;
        list = &decoded;
    }
    let items = list
        .as_array()
        .map_or(std::slice::from_ref(list), Vec::as_slice);
    if items.is_empty() || items.len() > MAX_ACTIONS {
        return Err(format!("`actions` must hold 1 to {MAX_ACTIONS} actions"));
    }
    let numbered =
        |(at, item)| request(item).map_err(|problem| format!("action {}: {problem}", at + 1));
    let requests: Vec<Request> = items
        .iter()
        .enumerate()
        .map(numbered)
        .collect::<Result<_, _>>()?;
    if requests
        .iter()
        .filter(|request| request.verb == "screenshot")
        .count()
        > MAX_SCREENSHOTS
    {
        return Err(format!(
            "a call takes at most {MAX_SCREENSHOTS} screenshots"
        ));
    }
    Ok(requests)
}

pub fn request(item: &Value) -> Result<Request, String> {
    let mut source = normalise(
        item.as_object()
            .ok_or(r#"must be an object such as {"do":"goto","url":"/"}"#)?,
    );
    let given = source
        .get("do")
        .and_then(Value::as_str)
        .unwrap_or_default()
        .to_lowercase();
    let (name, implied) = match given.as_str() {
        "navigate" | "open" => ("goto", None),
        "fill" => ("type", None),
        "evaluate" => ("eval", None),
        "wait"
            if ["text", "role", "ref", "js"]
                .iter()
                .any(|key| source.contains_key(*key)) =>
        {
            ("expect", None)
        }
        "assert" => ("expect", None),
        "resize" => ("viewport", None),
        "tabs" => ("tab", None),
        "uncheck" => ("check", Some(("checked", false))),
        "dblclick" => ("click", Some(("double", true))),
        "accept" => ("dialog", Some(("accept", true))),
        "dismiss" => ("dialog", Some(("accept", false))),
        other => (other, None),
    };
    let verb = VERBS.into_iter().find(|verb| *verb == name);
    let verb = verb.ok_or_else(|| {
        format!(
            "`do` is {}; it must be one of {}",
            quote(&given, 40),
            VERBS.join(", ")
        )
    })?;
    source.insert("do".into(), verb.into());
    source.extend(implied.map(|(key, flag)| (key.into(), flag.into())));
    let mut fields = Fields::new(&source);
    let mut read = || {
        let action = action(verb, &mut fields)?;
        let shows = if action.asserts() {
            fields.texts("shows")?
        } else {
            Vec::new()
        };
        fields.finish().map(|()| (action, shows))
    };
    let (action, shows) = read().map_err(|problem: String| format!("{verb} {problem}"))?;
    Ok(Request {
        verb,
        action,
        shows,
        source,
    })
}

/// Drops nulls, renames synonyms, lifts a nested `target`, and spells out the short forms of a
/// drag's ends.
fn normalise(object: &Map<String, Value>) -> Map<String, Value> {
    let mut plain = Map::new();
    let is_mail = object
        .get("do")
        .or(object.get("action"))
        .is_some_and(|verb| verb == "mail");
    for (key, value) in object.iter().filter(|(_, value)| !value.is_null()) {
        let key = SYNONYMS
            .iter()
            .find(|(synonym, _)| synonym == key)
            .map_or(key.as_str(), |(_, usual)| usual);
        match (key, spelled_out(value)) {
            ("target", Some(target)) => plain.extend(target),
            ("from" | "to", Some(end)) if !is_mail => {
                drop(plain.insert(key.into(), Value::Object(end)))
            }
            _ => drop(plain.insert(key.into(), value.clone())),
        }
    }
    plain
}

fn spelled_out(target: &Value) -> Option<Map<String, Value>> {
    let object = match target {
        Value::Object(object) => return Some(normalise(object)),
        Value::Array(pair) if pair.len() == 2 => json!({"x": pair[0], "y": pair[1]}),
        Value::String(text) if text.starts_with('e') && reference_number(target).is_some() => {
            json!({"ref": text})
        }
        Value::String(text) => json!({"text": text}),
        _ => return None,
    };
    object.as_object().cloned()
}

fn action(verb: &str, fields: &mut Fields) -> Result<Action, String> {
    Ok(match verb {
        "goto" => Action::Goto(fields.required("url")?),
        "back" => Action::History(-1),
        "forward" => Action::History(1),
        "reload" => Action::Reload,
        "click" => Action::Click {
            target: fields.required_target()?,
            clicks: if fields.is_set("double")? { 2 } else { 1 },
            right: fields.is_set("right")?,
            modifiers: keys::modifiers(&fields.texts("modifiers")?)?,
        },
        "hover" => Action::Hover(fields.required_target()?),
        "tap" => Action::Tap(fields.required_target()?),
        "type" => Action::Type {
            target: fields.target_with(None)?,
            text: fields
                .text("text")?
                .or(fields.text("value")?)
                .ok_or("`text` is missing")?,
            enter: fields.is_set("enter")?,
        },
        "select" if fields.value("value").is_none() => return Err("`value` is missing".into()),
        "select" => Action::Select {
            target: fields.required_target()?,
            values: fields.texts("value")?,
        },
        "check" => Action::Check {
            target: fields.required_target()?,
            checked: fields.flag("checked")? != Some(false),
        },
        "press" => press(fields, 0)?,
        "hold" => press(fields, 500)?,
        "drag" => drag(fields)?,
        "scroll" => scroll(fields)?,
        "upload" => Action::Upload {
            target: fields.target()?,
            files: files(fields)?,
        },
        "dialog" => Action::Dialog {
            accept: fields.flag("accept")? != Some(false),
            text: fields.text("text")?,
        },
        "viewport" => Action::Viewport(Emulation {
            width: fields.whole("width", 200..=MAX_SIDE)?,
            height: fields.whole("height", 200..=MAX_SIDE)?,
            touch: fields.flag("touch")?,
            dark: fields.flag("dark")?,
            offline: fields.flag("offline")?,
            reduced_motion: fields.flag("reduced_motion")?,
            time_zone: fields.text("timezone")?,
            place: fields.place()?,
        }),
        "tab" => tab(fields)?,
        "wait" => Action::Wait(duration(fields, 1000)?),
        "eval" => Action::Eval(fields.required("js")?),
        "snapshot" => Action::Snapshot {
            target: fields.target()?,
            page: fields.whole("page", 1..=10_000)?.map(|page| page as usize),
        },
        "screenshot" => Action::Screenshot {
            full: fields.is_set("full")?,
        },
        "look" => Action::Look(fields.label("for")?.ok_or("`for` is missing")?),
        "user" => Action::User(
            fields
                .label("name")?
                .ok_or("`name` is missing")?
                .trim()
                .into(),
        ),
        "clock" => Action::Clock(ClockChange::read(fields)?),
        "mail" => Action::Mail {
            to: fields.label("to")?.ok_or("`to` is missing")?.trim().into(),
            subject: fields.label("subject")?,
            patience: duration(fields, 5000)?,
        },
        "network" => Action::Network(NetworkFault::read(fields)?),
        "remember" => remember(fields)?,
        _ => Action::Expect(Box::new(Expectation::read(fields)?)),
    })
}

pub(crate) fn duration(fields: &mut Fields, default_ms: u64) -> Result<Duration, String> {
    Ok(Duration::from_millis(
        fields.whole("ms", 0..=MAX_WAIT_MS)?.unwrap_or(default_ms),
    ))
}

fn remember(fields: &mut Fields) -> Result<Action, String> {
    let name = fields.required("as")?;
    // A check's commands get it as a variable, which must not be one that programs obey.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if !name.starts_with(|c: char| c.is_ascii_lowercase()) || !name.chars().all(is_plain) {
        return Err(
            r#"`as` must be a name that starts with a small letter, such as "code""#.into(),
        );
    }
    match (fields.target()?, fields.label("pattern")?) {
        (None, None) => Err("needs a target, a `pattern`, or both".into()),
        (target, pattern) => Ok(Action::Remember {
            name,
            target,
            pattern,
        }),
    }
}

fn tab(fields: &mut Fields) -> Result<Action, String> {
    match (
        fields.text("url")?,
        fields.index("index")?,
        fields.is_set("close")?,
    ) {
        (None, index, close) => Ok(Action::Tab { index, close }),
        (Some(url), None, false) => Ok(Action::NewTab(url)),
        _ => Err("takes either `url`, to open one, or `index` and `close`".into()),
    }
}

fn press(fields: &mut Fields, default_hold_ms: u64) -> Result<Action, String> {
    let keys = keys::chord(&fields.texts("key")?.join("+"))?;
    let times = fields.whole("times", 1..=100)?.unwrap_or(1);
    let hold = duration(fields, default_hold_ms)?;
    if hold * times as u32 > Duration::from_millis(MAX_WAIT_MS) {
        return Err(format!("`times` x `ms` must be at most {MAX_WAIT_MS}"));
    }
    Ok(Action::Press {
        target: fields.target()?,
        keys,
        times,
        hold,
    })
}

fn drag(fields: &mut Fields) -> Result<Action, String> {
    if let Some(path) = fields.value("path") {
        let point = |pair: &Value| {
            let axis = |at: usize, key: &str| number(pair.get(at).or(pair.get(key))?);
            Some(Point {
                x: axis(0, "x")?,
                y: axis(1, "y")?,
            })
        };
        let path = path
            .as_array()
            .and_then(|pairs| pairs.iter().map(point).collect::<Option<Vec<_>>>());
        let path = path.filter(|path| (2..=MAX_PATH_POINTS).contains(&path.len()));
        let path = path.ok_or_else(|| {
            format!("`path` must be 2 to {MAX_PATH_POINTS} points such as [10,20]")
        })?;
        return Ok(Action::Trace {
            target: fields.target()?,
            path,
        });
    }
    let to = drag_end(fields, "to")?.ok_or("needs `from` and `to`, or `path`")?;
    let from = drag_end(fields, "from")?.map_or_else(|| fields.required_target(), Ok)?;
    Ok(Action::Drag { from, to })
}

fn drag_end(fields: &mut Fields, key: &'static str) -> Result<Option<Target>, String> {
    let Some(end) = fields.value(key) else {
        return Ok(None);
    };
    let mut end = Fields::new(
        end.as_object()
            .ok_or_else(|| format!("`{key}` must be a target object"))?,
    );
    let target = end
        .required_target()
        .and_then(|target| end.finish().map(|()| target));
    target
        .map(Some)
        .map_err(|problem| format!("`{key}` {problem}"))
}

fn scroll(fields: &mut Fields) -> Result<Action, String> {
    let target = fields.target()?;
    let dx = fields.number("dx")?;
    let dy = fields.number("dy")?;
    let by = dx.or(dy).map(|_| Point {
        x: dx.unwrap_or(0.0),
        y: dy.unwrap_or(0.0),
    });
    if by.is_none() && !target.as_ref().is_some_and(Target::names_element) {
        return Err("needs `dy`, `dx`, or an element to reveal".into());
    }
    Ok(Action::Scroll { target, by })
}

fn files(fields: &mut Fields) -> Result<Files, String> {
    match (
        fields.texts("path")?,
        fields.text("filename")?,
        fields.text("content")?,
    ) {
        (paths, None, None) if !paths.is_empty() => Ok(Files::Paths(paths)),
        (paths, Some(filename), Some(content)) if paths.is_empty() => {
            if filename.contains(['/', '\0'])
                || filename.len() > 200
                || filename.trim_matches('.').is_empty()
            {
                return Err("`filename` must be a plain file name such as \"data.csv\"".into());
            }
            Ok(Files::Inline { filename, content })
        }
        _ => Err("needs either `path`, or `filename` + `content`".into()),
    }
}
