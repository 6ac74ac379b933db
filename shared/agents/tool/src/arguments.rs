//! Reads the arguments of a call.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Reads a tool's arguments, or returns from the tool with what is wrong with them.
#[macro_export]
macro_rules! arguments {
    ($input:expr) => {
        match $crate::parse($input) {
            Ok(arguments) => arguments,
            Err(problem) => return Ok($crate::Returned::error(problem)),
        }
    };
}

/// The arguments as a `T`, or what to tell the model is wrong with them.
pub fn parse<T: DeserializeOwned>(input: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(input)
        .map_err(|error| format!("Nothing was done. The arguments are wrong: {error}."))
}
