//! The device that pages see. No I/O.

use serde_json::{Value, json};
use triyoke_action::Emulation;

#[derive(Clone)]
pub struct Viewport {
    pub width: u64,
    pub height: u64,
    /// Never switched off in a tab, since Chromium would then tell its pages that nothing can
    /// hover.
    pub touch: bool,
    pub dark: bool,
    pub offline: bool,
    pub reduced_motion: bool,
    /// An IANA name. Empty for the sandbox's own.
    pub time_zone: String,
    /// Latitude and longitude.
    pub place: Option<(f64, f64)>,
}

impl Default for Viewport {
    fn default() -> Self {
        Self {
            width: 1280,
            height: 800,
            touch: false,
            dark: false,
            offline: false,
            reduced_motion: false,
            time_zone: String::new(),
            place: None,
        }
    }
}

impl Viewport {
    pub fn change(&mut self, wanted: &Emulation) {
        *self = Self {
            width: wanted.width.unwrap_or(self.width),
            height: wanted.height.unwrap_or(self.height),
            touch: wanted.touch.unwrap_or(self.touch),
            dark: wanted.dark.unwrap_or(self.dark),
            offline: wanted.offline.unwrap_or(self.offline),
            reduced_motion: wanted.reduced_motion.unwrap_or(self.reduced_motion),
            time_zone: wanted.time_zone.as_ref().unwrap_or(&self.time_zone).clone(),
            place: wanted.place.or(self.place),
        };
    }

    pub fn size_command(&self) -> (&'static str, Value) {
        let size = json!({
            "width": self.width,
            "height": self.height,
            "deviceScaleFactor": 1,
            "mobile": false,
        });
        ("Emulation.setDeviceMetricsOverride", size)
    }

    /// Where hide-devices.py has no effect, Chromium is online only while some condition is
    /// emulated. A latency of one microsecond is one.
    pub fn network_command(&self) -> (&'static str, Value) {
        let conditions = json!({
            "offline": self.offline,
            "latency": 0.001,
            "downloadThroughput": -1,
            "uploadThroughput": -1,
        });
        ("Network.emulateNetworkConditions", conditions)
    }

    /// What makes a tab show this device.
    pub fn commands(&self) -> Vec<(&'static str, Value)> {
        let scheme = if self.dark { "dark" } else { "light" };
        let motion = if self.reduced_motion { "reduce" } else { "" };
        let features = json!([
            {"name": "prefers-color-scheme", "value": scheme},
            {"name": "prefers-reduced-motion", "value": motion},
        ]);
        // With no place, a page that asks gets an error at once.
        let place = self.place.map_or(json!({}), |(latitude, longitude)| {
            json!({"latitude": latitude, "longitude": longitude, "accuracy": 10})
        });
        let mut commands = vec![
            self.size_command(),
            ("Emulation.setEmulatedMedia", json!({"features": features})),
            (
                "Emulation.setTimezoneOverride",
                json!({"timezoneId": self.time_zone}),
            ),
            ("Emulation.setGeolocationOverride", place),
            self.network_command(),
        ];
        if self.touch {
            commands.push((
                "Emulation.setTouchEmulationEnabled",
                json!({"enabled": true}),
            ));
        }
        commands
    }
}
