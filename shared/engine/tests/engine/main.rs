//! Back ends against their real engines.

#[macro_use]
mod conformance;
mod docker;
mod registry;
mod support;
