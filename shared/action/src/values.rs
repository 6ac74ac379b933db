//! The values that actions name as `${NAME}`: the job's variables, and what a check remembers.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{Request, parse::request, text::quote};

#[derive(Debug, Clone, Default)]
pub struct Values {
    /// The job's, and the names of those among them that reports show only by name.
    pub given: BTreeMap<String, String>,
    pub hidden: BTreeSet<String>,
    pub remembered: BTreeMap<String, String>,
}

impl Values {
    /// `asked`, with each known name replaced. A script is left alone, so a value stays text.
    pub fn fill(&self, asked: &Request) -> Result<Request, String> {
        let mut source = asked.source.clone();
        for (_, field) in source.iter_mut().filter(|(key, _)| *key != "js") {
            self.fill_field(field);
        }
        if source == asked.source {
            return Ok(asked.clone());
        }
        request(&source.into())
    }

    /// `text`, with names in place of the job's values.
    pub fn hide(&self, mut text: String) -> String {
        let hidden = self
            .given
            .iter()
            .filter(|(name, _)| self.hidden.contains(*name));
        let mut hidden: Vec<_> = hidden.collect();
        hidden.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        for (name, value) in hidden {
            let quoted = quote(value, usize::MAX);
            let in_form: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
            let placeholder = format!("${{{name}}}");
            for spelling in [
                value,
                &quoted[1..quoted.len() - 1],
                &in_form,
                &in_form.replace('+', "%20"),
            ] {
                text = without_cut_value(
                    &text.replace(spelling, &placeholder),
                    spelling,
                    &placeholder,
                );
            }
        }
        text
    }

    fn fill_field(&self, field: &mut Value) {
        match field {
            Value::String(text) => *text = self.fill_text(text),
            Value::Array(items) => items.iter_mut().for_each(|it| self.fill_field(it)),
            Value::Object(fields) => fields.values_mut().for_each(|it| self.fill_field(it)),
            _ => {}
        }
    }

    pub fn fill_text(&self, text: &str) -> String {
        let mut parts = text.split("${");
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let known = part.split_once('}').and_then(|(name, rest)| {
                Some((self.remembered.get(name).or(self.given.get(name))?, rest))
            });
            filled += &match known {
                Some((value, rest)) => format!("{value}{rest}"),
                None => format!("${{{part}"),
            };
        }
        filled
    }
}

/// `text`, with `placeholder` wherever a report has cut `value` short.
fn without_cut_value(text: &str, value: &str, placeholder: &str) -> String {
    const SHORTEST_START: usize = 6;
    let part = |part: &str| {
        let mut starts = (SHORTEST_START..value.len())
            .rev()
            .filter_map(|end| value.get(..end));
        let before = part
            .strip_suffix('…')
            .and_then(|cut| starts.find_map(|it| cut.strip_suffix(it)));
        before.map_or(part.to_owned(), |before| format!("{before}{placeholder}…"))
    };
    text.split_inclusive('…').map(part).collect()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_value_is_put_in_once_and_as_it_is(value in "[a-c${}\"]{0,12}", around in "[x$ }]{0,4}") {
            let remembered = [("a".to_owned(), value.clone())].into();
            let values = Values { remembered, ..Values::default() };
            let typing = |text: String| request(&json!({"do": "type", "text": text})).unwrap();
            let filled = values.fill(&typing(format!("{around}${{a}}${{b}}{around}"))).unwrap();
            prop_assert_eq!(filled, typing(format!("{around}{value}${{b}}{around}")));
        }
    }

    #[test]
    fn the_jobs_values_are_shown_by_name_even_inside_quotes() {
        let given = [("PASSWORD", r#"se"cret"#), ("DEBUG", "1")];
        let given = given
            .map(|(name, value)| (name.into(), value.into()))
            .into();
        let values = Values {
            given,
            hidden: ["PASSWORD".into()].into(),
            ..Values::default()
        };
        let report = format!("1 field says {}", quote(r#"se"cret"#, 50));
        assert_eq!(values.hide(report), r#"1 field says "${PASSWORD}""#);
        let report = format!("{} at ?p=se%22cret", quote(r#"se"cret"#, 6));
        assert_eq!(values.hide(report), r#""${PASSWORD}…" at ?p=${PASSWORD}"#);
    }
}
