//! A run as people read it: the views that the dashboard and the report share, and the files of
//! `.triyoke/`.
//!
//! Invariant: what a user, a model or an app wrote stays text. It never becomes markup, a path or a
//! request.

mod files;
pub mod format;
mod markdown;
pub mod playwright;
mod proof_text;
mod standalone;
pub mod views;

pub use files::{files, unused_checks};
pub use markdown::markdown;
pub use proof_text::{mismatch_text, proof_text};
pub use standalone::StandalonePage;

/// Styles every view, in light and dark. The views themselves have no inline style and need no
/// script.
pub const STYLE: &str = concat!(include_str!("base.css"), include_str!("views.css"));
