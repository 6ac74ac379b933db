//! Sizes in messages.

/// A size as the model should read it.
pub fn size_in_words(bytes: u64) -> String {
    if bytes >= 1 << 20 {
        format!("{} MiB", bytes.div_ceil(1 << 20))
    } else {
        format!("{bytes} bytes")
    }
}
