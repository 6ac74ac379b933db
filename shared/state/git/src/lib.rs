//! All git that runs outside a sandbox, by way of the `git` program.
//!
//! Invariant: a bundle or a remote supplies objects and nothing else. They are checked on the way
//! in, no hook or configuration of theirs is obeyed, and every command is bounded in time and
//! output.

mod bundle;
mod checkout;
mod clone;
mod command;
mod diagnose;
mod diff;
mod error;
mod files;
mod github_api;
mod github_app;
mod limits;
mod linked;
mod local;
mod login;
mod redirect;
mod remotes;
mod repository;
mod route;
mod settings;
mod upstream;

pub use bundle::BUNDLE_REF;
pub use checkout::NOTES_FOLDER;
pub use clone::Cloned;
pub use diff::{Change, FileDiff};
pub use error::GitError;
pub use files::bundle_files;
pub use github_api::GitHubApi;
pub use github_app::GitHubApp;
pub use local::{LocalRepo, bundle_local};
pub use remotes::{Remotes, remote_url};
pub use repository::Repository;
pub use settings::{Credential, GitSettings, Reread};
