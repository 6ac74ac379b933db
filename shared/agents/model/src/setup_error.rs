//! Why no client can be made for a model.

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(
        "{0:?} does not name a model; write it as PROVIDER/NAME, such as anthropic/claude-opus-5-5"
    )]
    Name(String),
    #[error(
        "unknown provider {name:?}; use one of {known}, or add it under `providers` in the model settings"
    )]
    UnknownProvider { name: String, known: String },
    #[error("no API key for {provider}; set {variable}")]
    MissingKey { provider: String, variable: String },
    #[error("{0} holds a space or a character that no API key has; set it to the key alone")]
    BadKey(String),
    #[error(
        "provider {0} has no usable base URL; set its base_url, or its BASE_URL variable, to an http(s) URL"
    )]
    BaseUrl(String),
    #[error(
        "the overrides for {0} are out of range; prices must not be negative, nor factors below 1, nor sizes 0"
    )]
    Overrides(String),
    #[error("the model settings idle_timeout, ping_timeout and deadline must each be above zero")]
    Timeouts,
    #[error("cannot set up HTTPS; check the system's CA certificates and proxy variables: {0}")]
    Http(reqwest::Error),
}
