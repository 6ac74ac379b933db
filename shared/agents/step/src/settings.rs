use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use bytesize::ByteSize;
use serde::Deserialize;
use triyoke_extensions::McpSettings;

/// The `[agent]` section of the settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSettings {
    /// A folder of `NAME.md` files that replace built-in prompts.
    pub prompts_dir: Option<PathBuf>,
    /// A folder of skills, each a folder with a `SKILL.md`.
    pub skills_dir: Option<PathBuf>,
    /// MCP servers, by name.
    pub mcp: BTreeMap<String, McpSettings>,
    /// `PROVIDER/NAME` of the model that apps with `ai_features` call. The generator's by default.
    pub app_model: Option<String>,
    /// The longest reply to ask for, thinking included. This much is reserved before each call.
    pub max_reply_tokens: u64,
    /// A conversation is compacted at this size even if its model's window is larger, since every
    /// turn pays for it.
    pub compact_at_tokens: u64,
    /// How often a long turn renews the provider's prompt cache. Zero lets it expire.
    #[serde(with = "humantime_serde")]
    pub warm_cache_every: Duration,
    /// The most that a run keeps of downloaded packages, for its later sandboxes. Zero keeps none.
    pub download_cache: ByteSize,
    /// The most that is kept of set-ups on this machine, and as much in the bucket. Zero keeps none.
    pub setup_cache: ByteSize,
    /// Further attempts at a model call before its provider counts as down.
    pub retries: u32,
    /// The wait before the first of them. It doubles each time.
    #[serde(with = "humantime_serde")]
    pub retry_wait: Duration,
    /// A run that must wait longer than this for its provider pauses, and gives up its slot and
    /// sandbox.
    #[serde(with = "humantime_serde")]
    pub longest_wait: Duration,
    /// How long a run pauses at least when its provider is down or out of quota.
    #[serde(with = "humantime_serde")]
    pub outage_pause: Duration,
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self {
            prompts_dir: None,
            skills_dir: None,
            mcp: BTreeMap::new(),
            app_model: None,
            max_reply_tokens: 64_000,
            compact_at_tokens: 300_000,
            warm_cache_every: Duration::from_mins(4),
            download_cache: ByteSize::mib(256),
            setup_cache: ByteSize::gib(4),
            retries: 6,
            retry_wait: Duration::from_secs(1),
            longest_wait: Duration::from_secs(90),
            outage_pause: Duration::from_secs(120),
        }
    }
}
