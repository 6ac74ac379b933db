//! The browser tool against real Chromium in a real sandbox. Related scenarios share one sandbox.

mod actions;
mod checks;
mod conditions;
mod desktop;
mod faults;
mod input;
mod leaks;
mod libraries;
mod naming;
mod network;
mod pictures;
mod reading;
mod scripts;
mod settling;
mod support;
