//! What a call of the tool returns.

/// What one call did, for the model and for the harness.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ActionReport {
    pub text: String,
    pub screenshots: Vec<Screenshot>,
    /// The input was refused or an action failed.
    pub failed: bool,
    /// The browser itself crashed, which says nothing about the app. The next call gets a new one.
    pub crashed: bool,
    /// The call observed or acted on a loaded http(s) page on the sandbox's loopback. Only this is
    /// browser evidence.
    pub saw_page: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Screenshot {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}
