//! The outcomes of a criterion, which are the items nested in its words.

use super::{Criterion, bullet::Bullet};
use crate::text::headline;

/// Lead-ins of lists that say what a tester has or does, and not what must then be true.
const NO_OUTCOMES: [&str; 7] = [
    "steps",
    "note",
    "notes",
    "example",
    "examples",
    "given",
    "preconditions",
];
/// The lead-in of a list in which every item is an outcome, and no item before it is one.
const OUTCOMES: &str = "Outcomes:";
const LONGEST_OUTCOME: usize = 2000;

impl Criterion {
    /// The words of a criterion that says what a tester does, and then lists what must be true.
    pub fn text_with(doing: &str, outcomes: &[String]) -> String {
        let lines = outcomes
            .iter()
            .map(|outcome| headline(outcome, LONGEST_OUTCOME));
        let items = lines
            .filter(|line| !line.is_empty())
            .map(|line| format!("\n- {line}"));
        match items.collect::<String>() {
            items if items.is_empty() => doing.trim().to_owned(),
            items => format!("{}\n{OUTCOMES}{items}", doing.trim()),
        }
    }

    /// What must be true, each of which a check must assert. There is always one.
    pub fn outcomes(&self) -> Vec<String> {
        self.parts().1
    }

    /// Its words without the outcomes that are listed in them, and the outcomes.
    pub fn parts(&self) -> (String, Vec<String>) {
        self.marked_parts().unwrap_or_else(|| self.nested_parts())
    }

    fn marked_parts(&self) -> Option<(String, Vec<String>)> {
        let lines: Vec<&str> = self.text.lines().collect();
        let mark = lines.iter().rposition(|line| line.trim() == OUTCOMES)?;
        let item = |line: &&str| Some(line.trim_start().strip_prefix("- ")?.to_owned());
        let outcomes: Vec<String> = lines[mark + 1..].iter().map(item).collect::<Option<_>>()?;
        (!outcomes.is_empty()).then(|| (lines[..mark].join("\n"), outcomes))
    }

    fn nested_parts(&self) -> (String, Vec<String>) {
        let mut lines = self.text.lines();
        let mut rest = vec![lines.next().unwrap_or_default()];
        let mut outcomes: Vec<String> = Vec::new();
        let mut margin = None;
        let mut in_outcome = false;
        let mut in_fence = false;
        let mut is_wanted = !is_other_lead_in(rest[0]);
        let is_scenario = self
            .text
            .lines()
            .filter_map(Bullet::of)
            .any(|it| opens(it.text, "then"));
        for line in lines {
            in_fence ^= line.trim_start().starts_with("```");
            let item = Bullet::of(line).filter(|it| !in_fence && !it.text.is_empty());
            let indent = line.len() - line.trim_start().len();
            match item.filter(|it| it.indent <= *margin.get_or_insert(it.indent)) {
                Some(item) => {
                    if is_scenario && !opens(item.text, "and") && !opens(item.text, "but") {
                        is_wanted = !opens(item.text, "given") && !opens(item.text, "when");
                    }
                    in_outcome = is_wanted && !is_aside(item.text);
                    outcomes.extend(in_outcome.then(|| item.text.to_owned()));
                }
                None if line.trim().is_empty() => {}
                None if in_outcome && (in_fence || margin.is_some_and(|it| indent > it)) => {
                    if let Some(last) = outcomes.last_mut() {
                        *last = format!("{last} {}", line.trim());
                    }
                }
                None if margin.is_some_and(|it| indent > it) => {}
                None => {
                    in_outcome = false;
                    is_wanted = !is_other_lead_in(line);
                }
            }
            rest.extend((!in_outcome).then_some(line));
        }
        if outcomes.is_empty() {
            return (self.text.clone(), vec![self.text.clone()]);
        }
        (rest.join("\n").trim().to_owned(), outcomes)
    }
}

fn is_other_lead_in(line: &str) -> bool {
    let label = line.trim().trim_matches(['*', '_']).strip_suffix(':');
    label.is_some_and(|label| NO_OUTCOMES.contains(&label.to_lowercase().as_str()))
}

/// Whether an item is a remark, such as `Note: ...`.
fn is_aside(item: &str) -> bool {
    item.split_inclusive(':')
        .next()
        .is_some_and(is_other_lead_in)
}

fn opens(text: &str, word: &str) -> bool {
    let first = text
        .split(|c: char| !c.is_alphabetic())
        .find(|it| !it.is_empty());
    first.is_some_and(|first| first.eq_ignore_ascii_case(word))
}
