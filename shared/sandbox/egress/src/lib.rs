//! What a sandbox may reach, the HTTP proxy that is its only way out, and the same rules for the
//! addresses that a job names.
//!
//! Invariant: a connection goes to a host that the operator listed, or to a public address that
//! was checked after its name was resolved. The name is not resolved a second time, unless the
//! operator hands that job to an upstream proxy.

mod address;
mod client;
mod dial;
mod forward;
mod gateway;
mod hosts;
mod incident;
mod missing;
mod policy;
mod proxy;
mod settings;
mod upstream;

pub use client::{Call, Client};
pub use forward::{ForwardError, MAX_HEAD_BYTES, Payload, drop_hop_by_hop, send};
pub use gateway::Gateway;
pub use incident::Incident;
pub use policy::{Policy, Reach, Refusal};
pub use proxy::Proxy;
pub use settings::{EgressSettings, SettingsError};
