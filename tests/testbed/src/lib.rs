//! Real servers for tests, and ways to break the links to them.
//!
//! Invariant: every server listens on loopback only, and ends with the value that owns it, even if
//! the test is killed. The one exception is the RabbitMQ node behind [`Rabbit::vhost`], which is
//! too slow to boot for each test. Anything that goes wrong panics with the remedy: a test never
//! skips itself.

mod certificates;
mod docker;
mod git;
mod github;
mod http;
mod large_files;
mod lfs;
mod process;
mod proxy;
mod rabbit;
mod redis;
mod s3;
mod server;
mod wait;

pub use certificates::Certificates;
pub use docker::{EngineRelay, docker};
pub use git::{GitServer, Worktree, git};
pub use github::GitHubMock;
pub use http::HttpServer;
pub use process::{cache, free_port, program};
pub use proxy::FaultProxy;
pub use rabbit::{Rabbit, RabbitServer};
pub use redis::RedisServer;
pub use s3::S3Server;
pub use server::Server;
pub use wait::{PATIENCE, eventually, soon};

/// A bash script that writes the files of a registry, with the package `greeting` for pip and for
/// npm.
pub const MAKE_PACKAGES: &str = include_str!("packages.sh");
