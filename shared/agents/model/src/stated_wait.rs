//! How long a provider asks to be left alone.

use std::time::Duration;

const LONGEST: Duration = Duration::from_hours(24);
const PHRASES: [&str; 3] = ["try again in ", "retry in ", "retry after "];

/// From `retry-after-ms` or `retry-after`, or else from words such as "Please try again in 1.5s".
///
/// An error inside a stream comes after the response's headers, so often only its words say.
pub(crate) fn stated_wait<'a>(
    header: impl Fn(&str) -> Option<&'a str>,
    message: &str,
) -> Option<Duration> {
    let seconds = |name: &str, unit: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok()
    };
    let wait = seconds("retry-after-ms", 0.001)
        .or_else(|| seconds("retry-after", 1.0))
        .or_else(|| in_words(message));
    wait.map(|wait| wait.min(LONGEST))
}

fn in_words(message: &str) -> Option<Duration> {
    let message = message.to_lowercase();
    let (_, rest) = PHRASES
        .into_iter()
        .find_map(|phrase| message.split_once(phrase))?;
    let words: Vec<&str> = rest.split_whitespace().take(2).collect();
    let parse = |text: &str| {
        humantime::parse_duration(text.trim_end_matches(|c: char| !c.is_alphabetic())).ok()
    };
    parse(words.first()?).or_else(|| parse(&words.concat()))
}
