//! What the browser can be asked to do.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{ClockChange, Expectation, NetworkFault, keys::Key};

/// An action together with the object that it was read from, which is what a check stores.
#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    pub verb: &'static str,
    pub action: Action,
    /// The outcomes that an assertion names, as they were written.
    pub shows: Vec<String>,
    pub source: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Goto(String),
    /// Moves through the tab's history by this many entries.
    History(i64),
    Reload,
    Click {
        target: Target,
        clicks: u8,
        right: bool,
        modifiers: u8,
    },
    Hover(Target),
    Tap(Target),
    Type {
        target: Option<Target>,
        text: String,
        enter: bool,
    },
    Select {
        target: Target,
        values: Vec<String>,
    },
    Check {
        target: Target,
        checked: bool,
    },
    Press {
        target: Option<Target>,
        keys: Vec<Key>,
        times: u64,
        hold: Duration,
    },
    Drag {
        from: Target,
        to: Target,
    },
    Trace {
        target: Option<Target>,
        path: Vec<Point>,
    },
    Scroll {
        target: Option<Target>,
        by: Option<Point>,
    },
    Upload {
        target: Option<Target>,
        files: Files,
    },
    Dialog {
        accept: bool,
        text: Option<String>,
    },
    Viewport(Emulation),
    Tab {
        index: Option<usize>,
        close: bool,
    },
    NewTab(String),
    Wait(Duration),
    Eval(String),
    Snapshot {
        target: Option<Target>,
        page: Option<usize>,
    },
    Screenshot {
        full: bool,
    },
    Expect(Box<Expectation>),
    /// Takes a picture for an evaluator to judge, with what to look for.
    Look(String),
    /// Switches to the person with this name, who has cookies, storage and tabs of their own.
    User(String),
    Clock(ClockChange),
    /// Opens the newest message to an address, after waiting for one that has not been opened.
    Mail {
        to: String,
        /// A part of its subject.
        subject: Option<String>,
        patience: Duration,
    },
    /// None mends the network, and lets waiting requests go on.
    Network(Option<NetworkFault>),
    /// Keeps a text of the page for later steps.
    Remember {
        name: String,
        target: Option<Target>,
        pattern: Option<String>,
    },
}

/// Changes to the device that the page sees. What is not given stays as it is.
#[derive(Debug, Clone, PartialEq)]
pub struct Emulation {
    pub width: Option<u64>,
    pub height: Option<u64>,
    pub touch: Option<bool>,
    pub dark: Option<bool>,
    pub offline: Option<bool>,
    pub reduced_motion: Option<bool>,
    pub time_zone: Option<String>,
    /// Latitude and longitude.
    pub place: Option<(f64, f64)>,
}

/// An element, a point of the viewport, or a point inside an element.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Target {
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub within: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nth: Option<usize>,
    #[serde(skip)]
    pub point: Option<Point>,
}

/// CSS pixels, which are also the pixels of a viewport screenshot.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, serde::Deserialize)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Files {
    Paths(Vec<String>),
    Inline { filename: String, content: String },
}

impl Action {
    /// Whether it leaves the page as it is, so that there is nothing to settle.
    pub fn only_looks(&self) -> bool {
        matches!(
            self,
            Self::Expect(_)
                | Self::Look(_)
                | Self::Snapshot { .. }
                | Self::Screenshot { .. }
                | Self::Wait(_)
                | Self::Remember { .. }
        )
    }

    /// Whether it sets the scene for a page, and so needs none to be open.
    pub fn only_arranges(&self) -> bool {
        matches!(
            self,
            Self::Viewport(_) | Self::User(_) | Self::Clock(_) | Self::Network(_)
        )
    }

    /// The element that a click or the like is aimed at.
    pub fn aim(&self) -> Option<&Target> {
        match self {
            Self::Click { target, .. }
            | Self::Hover(target)
            | Self::Tap(target)
            | Self::Select { target, .. }
            | Self::Check { target, .. } => Some(target),
            Self::Type { target, .. } | Self::Press { target, .. } => target.as_ref(),
            _ => None,
        }
    }

    pub fn asserts(&self) -> bool {
        matches!(self, Self::Expect(_) | Self::Look(_))
    }

    pub fn navigates(&self) -> bool {
        matches!(
            self,
            Self::Goto(_)
                | Self::History(_)
                | Self::Reload
                | Self::Tab { .. }
                | Self::NewTab(_)
                | Self::User(_)
                | Self::Mail { .. }
        )
    }

    /// Whether it is a click, a key, or another of a person's ways to work the page.
    pub fn is_input(&self) -> bool {
        use Action::{Check, Click, Dialog, Drag, Hover, Press, Select, Tap, Trace, Type, Upload};
        matches!(
            self,
            Click { .. }
                | Hover(_)
                | Tap(_)
                | Dialog { .. }
                | Type { .. }
                | Select { .. }
                | Check { .. }
                | Press { .. }
                | Drag { .. }
                | Trace { .. }
                | Upload { .. }
        )
    }
}

impl Target {
    pub fn names_element(&self) -> bool {
        self.reference.is_some()
            || self.role.is_some()
            || self.name.is_some()
            || self.text.is_some()
    }
}

impl Request {
    pub fn uses_refs(&self) -> bool {
        let nested = |key| {
            self.source
                .get(key)
                .is_some_and(|end| end.get("ref").is_some())
        };
        self.source.contains_key("ref") || nested("from") || nested("to")
    }
}

/// The number in a ref, however the model spelled it: `12`, `e12` or `[ref=e12]`.
pub fn reference_number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| {
        let bare = value.as_str()?.trim_matches(['[', ']', '@', '#', ' ']);
        bare.trim_start_matches("ref=")
            .trim_start_matches('e')
            .parse()
            .ok()
    })
}
