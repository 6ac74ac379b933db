//! Refuses numbers that the settings library would silently change: it reads `true` as 1, and
//! rounds 2.5 to 3.

use config::{Config, ConfigError, Map, Value, ValueKind};
use serde::de::DeserializeOwned;

use crate::SetupError;

/// The library names the type of a key only in an error, so each doubtful key is tried with a word
/// in its place.
pub(super) fn refuse_changed<T: DeserializeOwned>(config: &Config) -> Result<(), SetupError> {
    let Ok(table) = config.cache.clone().into_table() else {
        return Ok(());
    };
    for (key, value) in leaves("", table) {
        let is_switch = matches!(value.kind, ValueKind::Boolean(_));
        let is_fraction = matches!(value.kind, ValueKind::Float(number) if number.fract() != 0.0);
        if !is_switch && !is_fraction {
            continue;
        }
        let wanted = match expected_type::<T>(config, &key) {
            Some(expected) if expected.contains("integer") => "a whole number",
            Some(expected) if expected.contains("float") && is_switch => "a number",
            _ => continue,
        };
        return Err(SetupError(format!(
            "in the settings: {key} must be {wanted}, and is {value}"
        )));
    }
    Ok(())
}

fn expected_type<T: DeserializeOwned>(config: &Config, key: &str) -> Option<&'static str> {
    let trial = Config::builder()
        .add_source(config.clone())
        .set_override(key, "a word")
        .ok()?;
    match trial.build().ok()?.try_deserialize::<T>() {
        Err(ConfigError::Type { expected, .. }) => Some(expected),
        _ => None,
    }
}

fn leaves(prefix: &str, table: Map<String, Value>) -> Vec<(String, Value)> {
    let mut found = Vec::new();
    for (name, value) in table {
        match value.kind {
            ValueKind::Table(inner) => found.extend(leaves(&format!("{prefix}{name}."), inner)),
            _ => found.push((format!("{prefix}{name}"), value)),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use config::{File, FileFormat};

    use super::*;
    use crate::Settings;

    fn refusal(toml: &str) -> Option<String> {
        let config = Config::builder()
            .add_source(File::from_str(toml, FileFormat::Toml))
            .build()
            .unwrap();
        refuse_changed::<Settings>(&config)
            .err()
            .map(|error| error.0)
    }

    #[test]
    fn a_switch_is_no_number_and_a_fraction_no_count() {
        assert_eq!(
            refusal("policy.max_usd = true").unwrap(),
            "in the settings: policy.max_usd must be a number, and is true"
        );
        assert!(
            refusal("policy.max_parallel = 2.5")
                .unwrap()
                .contains("must be a whole number")
        );
        assert_eq!(
            refusal("policy.max_usd = 2.5\negress.upstream_resolves = true"),
            None
        );
    }
}
