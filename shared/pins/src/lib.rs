//! Keeps every third-party dependency resolved with one feature set while the crates that use them are written.
