//! Back ends against their real engines.

#[macro_use]
mod conformance;
mod docker;
#[cfg(feature = "cluster-tests")]
mod kubernetes;
mod registry;
mod support;
