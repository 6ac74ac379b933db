//! The device that pages see. No I/O.

use serde_json::{Value, json};

use crate::action::Emulation;

#[derive(Clone)]
pub struct Viewport {
    pub width: u64,
    pub height: u64,
    /// Never switched off in a tab, since Chromium would then tell its pages that nothing can hover.
    pub touch: bool,
    pub dark: bool,
    pub offline: bool,
    pub reduced_motion: bool,
    /// An IANA name. Empty for the sandbox's own.
    pub time_zone: String,
    changed: bool,
}

impl Default for Viewport {
    fn default() -> Self {
        let (touch, dark, offline, reduced_motion, time_zone) = Default::default();
        Self {
            width: 1280,
            height: 800,
            touch,
            dark,
            offline,
            reduced_motion,
            time_zone,
            changed: false,
        }
    }
}

impl Viewport {
    pub fn change(
        &mut self,
        Emulation {
            width,
            height,
            touch,
            dark,
            offline,
            reduced_motion,
            time_zone,
        }: &Emulation,
    ) {
        *self = Self {
            width: width.unwrap_or(self.width),
            height: height.unwrap_or(self.height),
            touch: touch.unwrap_or(self.touch),
            dark: dark.unwrap_or(self.dark),
            offline: offline.unwrap_or(self.offline),
            reduced_motion: reduced_motion.unwrap_or(self.reduced_motion),
            time_zone: time_zone.as_ref().unwrap_or(&self.time_zone).clone(),
            changed: true,
        };
    }

    /// The action that gives a fresh browser this device, if an earlier one has changed it.
    pub fn action(&self) -> Option<Value> {
        let Self {
            width,
            height,
            touch,
            dark,
            offline,
            reduced_motion,
            time_zone,
            changed,
        } = self;
        let mut action = json!({"do": "viewport", "width": width, "height": height, "touch": touch, "dark": dark,
            "offline": offline, "reduced_motion": reduced_motion});
        if !time_zone.is_empty() {
            action["timezone"] = json!(time_zone);
        }
        changed.then_some(action)
    }

    /// What makes a tab show this device.
    pub fn commands(&self) -> Vec<(&'static str, Value)> {
        let network = json!({"offline": self.offline, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1});
        let size = json!({"width": self.width, "height": self.height, "deviceScaleFactor": 1, "mobile": false});
        let scheme = json!({"name": "prefers-color-scheme", "value": if self.dark { "dark" } else { "light" }});
        let motion = json!({"name": "prefers-reduced-motion", "value": if self.reduced_motion { "reduce" } else { "" }});
        let mut commands = vec![
            ("Emulation.setDeviceMetricsOverride", size),
            (
                "Emulation.setEmulatedMedia",
                json!({"features": [scheme, motion]}),
            ),
            (
                "Emulation.setTimezoneOverride",
                json!({"timezoneId": self.time_zone}),
            ),
            ("Network.emulateNetworkConditions", network),
        ];
        commands.extend(self.touch.then(|| {
            (
                "Emulation.setTouchEmulationEnabled",
                json!({"enabled": true}),
            )
        }));
        commands
    }
}
