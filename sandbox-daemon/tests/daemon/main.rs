//! The real daemon, as a child process, driven through the worker's side.

mod confinement;
mod connection;
mod files;
mod harness;
mod properties;
mod resets;
mod shell;
mod snapshots;
