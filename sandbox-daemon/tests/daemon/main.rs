//! The real daemon, as a child process, driven through the worker's side.

mod connection;
mod files;
mod harness;
mod properties;
mod shell;
mod snapshots;
