//! Notices when the kernel has enforced the memory or process limit.

use std::{fs::File, os::unix::fs::FileExt};

use triyoke_protocol::DaemonOptions;

use crate::size::size_in_words;

/// A count of events in a cgroup file, and what to say when it rises.
pub struct Counter {
    file: File,
    key: &'static str,
    seen: u64,
    notice: String,
}

/// The counters that this kernel offers, under cgroup v1 or v2.
pub fn counters(options: &DaemonOptions) -> Vec<Counter> {
    let memory = options
        .memory_limit
        .map(|limit| format!(" Its limit is {}.", size_in_words(limit)));
    let memory = format!(
        "The sandbox ran out of memory, and a process was killed.{} Use less memory, or run less at once.",
        memory.unwrap_or_default()
    );
    let processes = format!(
        "{} Some could not start. Run fewer at once.",
        process_limit_reached(options)
    );
    [
        Counter::open(
            "memory",
            ["memory.oom_control", "memory.events"],
            "oom_kill",
            memory,
        ),
        Counter::open("pids", ["pids.events", "pids.events"], "max", processes),
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub fn process_limit_reached(options: &DaemonOptions) -> String {
    let limit = options
        .process_limit
        .map(|limit| format!(" of {limit}"))
        .unwrap_or_default();
    format!("The sandbox reached its limit{limit} on processes and threads.")
}

impl Counter {
    /// The notice, if the count has risen since the last call.
    pub fn take_notice(&mut self) -> Option<String> {
        let count = self.read()?;
        let has_risen = count > self.seen;
        self.seen = count;
        has_risen.then(|| self.notice.clone())
    }

    fn open(
        controller: &str,
        [v1, v2]: [&str; 2],
        key: &'static str,
        notice: String,
    ) -> Option<Self> {
        let memberships = std::fs::read_to_string("/proc/self/cgroup").ok()?;
        let own = |controller: &str| {
            let mut lines = memberships
                .lines()
                .filter_map(|line| line.split_once(':')?.1.split_once(':'));
            lines
                .find(|(names, _)| names.split(',').any(|name| name == controller))
                .map_or("", |(_, path)| path)
        };
        // An engine mounts either the whole hierarchy or, at its root, just the container's own
        // group.
        let paths = [
            format!("/sys/fs/cgroup/{controller}{}/{v1}", own(controller)),
            format!("/sys/fs/cgroup/{controller}/{v1}"),
            format!("/sys/fs/cgroup{}/{v2}", own("")),
            format!("/sys/fs/cgroup/{v2}"),
        ];
        let counter = Self {
            file: paths.iter().find_map(|path| File::open(path).ok())?,
            key,
            seen: 0,
            notice,
        };
        Some(Self {
            seen: counter.read()?,
            ..counter
        })
    }

    fn read(&self) -> Option<u64> {
        let mut buffer = [0; 512];
        let length = self.file.read_at(&mut buffer, 0).ok()?;
        let mut lines = str::from_utf8(&buffer[..length]).ok()?.lines();
        lines.find_map(|line| line.strip_prefix(self.key)?.strip_prefix(' ')?.parse().ok())
    }
}
