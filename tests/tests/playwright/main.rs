//! Exported tests under Playwright's own runner, beside Triyoke's replay of the same checks.

mod calibration;
mod gadgets;
mod secure;
mod stored;
mod tool;
