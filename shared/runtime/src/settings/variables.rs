//! Finds variables that were meant to be settings, and that nothing would read.

use std::collections::HashMap;

use config::{Value, ValueKind};

use crate::SetupError;

const SECTIONS: [&str; 12] = [
    "AGENT", "BROKER", "COURIER", "EGRESS", "GIT", "LEASE", "MODELS", "POLICY", "SANDBOX",
    "SERVER", "STORE", "WORKER",
];

/// Names that are easily guessed, each with the name that is read.
const GUESSES: [(&str, &str); 12] = [
    ("MAX_USD", "POLICY__MAX_USD"),
    ("MAX_TOKENS", "POLICY__MAX_TOKENS"),
    ("MAX_TIME", "POLICY__MAX_TIME"),
    ("DAILY_USD", "POLICY__DAILY_USD"),
    ("MODEL", "POLICY__DEFAULT_MODEL"),
    ("DEFAULT_MODEL", "POLICY__DEFAULT_MODEL"),
    ("ALLOWED_MODELS", "POLICY__ALLOWED_MODELS"),
    ("ALLOW_HOSTS", "EGRESS__ALLOW_HOSTS"),
    ("SLOTS", "WORKER__SLOTS"),
    ("REDIS", "REDIS_URL"),
    ("AMQP", "AMQP_URL"),
    ("RABBITMQ_URL", "AMQP_URL"),
];

/// Refuses a variable that looks like a setting and sets none.
///
/// `settings` are all that are set. A variable that one of them names, as `key_env` does, is read
/// after all.
pub(super) fn refuse_unread(
    variables: &HashMap<String, String>,
    settings: &Value,
) -> Result<(), SetupError> {
    let unread = variables.iter().filter(|(variable, value)| {
        !is_from_kubernetes(variable, value) && !holds(settings, variable)
    });
    match unread
        .filter_map(|(variable, _)| Some((variable, meant_by(variable)?)))
        .min()
    {
        Some((variable, meant)) => Err(SetupError(format!(
            "{variable} sets nothing; a setting has two underscores after each section, as in TRIYOKE_{meant}. Rename or unset it"
        ))),
        None => Ok(()),
    }
}

fn meant_by(variable: &str) -> Option<String> {
    let name = variable
        .strip_prefix("TRIYOKE_")
        .filter(|name| !name.contains("__") && *name != "SANDBOX_SECRET")?;
    let guessed = GUESSES
        .iter()
        .find(|(guess, _)| *guess == name)
        .map(|(_, meant)| meant.to_string());
    let (section, key) = name.split_once('_').unwrap_or_default();
    guessed.or_else(|| {
        SECTIONS
            .contains(&section)
            .then(|| format!("{section}__{key}"))
    })
}

/// Whether Kubernetes set the variable. It gives every pod the address of each service, such as
/// `triyoke-server`, in variables named after it.
fn is_from_kubernetes(variable: &str, value: &str) -> bool {
    let is_of_port = variable
        .split_once("_PORT_")
        .is_some_and(|(_, port)| port.starts_with(|c: char| c.is_ascii_digit()));
    let is_of_service = variable.ends_with("_SERVICE_HOST") || variable.contains("_SERVICE_PORT");
    is_of_port || is_of_service || variable.ends_with("_PORT") && value.contains("://")
}

fn holds(settings: &Value, text: &str) -> bool {
    match &settings.kind {
        ValueKind::String(value) => value.contains(text),
        ValueKind::Array(values) => values.iter().any(|value| holds(value, text)),
        ValueKind::Table(table) => table.values().any(|value| holds(value, text)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use crate::{Settings, SetupError};

    fn read(variables: &[(&str, &str)]) -> Result<Settings, SetupError> {
        Settings::read(
            None,
            &variables
                .iter()
                .map(|&(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }

    #[test]
    fn a_variable_that_looks_like_a_setting_and_sets_nothing_is_refused() {
        for variable in ["TRIYOKE_POLICY_MAX_USD", "TRIYOKE_MAX_USD"] {
            assert!(
                read(&[(variable, "5")])
                    .unwrap_err()
                    .0
                    .contains("TRIYOKE_POLICY__MAX_USD")
            );
        }
        assert!(read(&[("TRIYOKE_SERVER_PORT", "8080")]).is_err());
    }

    #[test]
    fn variables_of_kubernetes_of_other_tools_and_those_that_a_setting_names_are_let_be() {
        let variables = [
            ("TRIYOKE_SERVER_SERVICE_PORT_HTTP", "8080"),
            ("TRIYOKE_SERVER_PORT_8080_TCP_ADDR", "10.0.0.1"),
            ("TRIYOKE_IMAGE", "triyoke"),
            (
                "TRIYOKE_MODELS__PROVIDERS__OPENAI__KEY_ENV",
                "TRIYOKE_MODELS_KEY",
            ),
            ("TRIYOKE_MODELS_KEY", "a-key"),
        ];
        read(&variables).unwrap();
    }
}
