//! The names of the store's keys in Redis.

/// Redis key names. The kind comes before the caller's name, so no two kinds can collide.
pub struct Keys {
    pub namespace: String,
}

impl Keys {
    pub fn record(&self, key: &str) -> String {
        self.of("record", key)
    }

    pub fn log(&self, log: &str) -> String {
        self.of("log", log)
    }

    pub fn index(&self, index: &str) -> String {
        self.of("index", index)
    }

    pub fn counter(&self, counter: &str) -> String {
        self.of("counter", counter)
    }

    pub fn scope(&self, scope: &str) -> String {
        self.of("blobs", scope)
    }

    pub fn blob(&self, scope: &str, hash: &str) -> String {
        self.of("blob", &format!("{hash}:{scope}"))
    }

    /// Holds a commit's outcome for as long as it might be sent again.
    pub fn marker(&self, commit: &str) -> String {
        self.of("commit", commit)
    }

    pub fn staged(&self, commit: &str, number: usize) -> String {
        self.of("staged", &format!("{commit}:{number}"))
    }

    fn of(&self, kind: &str, name: &str) -> String {
        format!("{}:{kind}:{name}", self.namespace)
    }
}
