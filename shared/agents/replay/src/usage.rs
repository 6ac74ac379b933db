//! The tokens that the server reports for a request.

/// Disjoint token counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Usage {
    /// The share of prompt tokens that were read from the cache.
    pub fn cache_hit_rate(&self) -> f64 {
        self.cache_read as f64 / (self.input + self.cache_read + self.cache_write).max(1) as f64
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.input += other.input;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
        self.output += other.output;
    }
}
