//! The browser tool against real Chromium in a real sandbox. Related scenarios share one sandbox.

mod actions;
mod faults;
mod input;
mod libraries;
mod reading;
mod settling;
mod support;
