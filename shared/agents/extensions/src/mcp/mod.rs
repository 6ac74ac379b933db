//! Servers of the Model Context Protocol.

mod connection;
mod listing;
mod server;

pub(crate) use connection::Connection;
pub(crate) use server::McpServer;
pub use server::McpSettings;
