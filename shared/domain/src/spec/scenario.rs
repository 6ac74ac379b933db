//! Scenarios in Gherkin, or loosely in its manner: given, when, then.

use super::{
    bullet::Bullet,
    words::{is_one_of, words_of},
};

const SCENARIO: &str = "scenario|scenario outline|scenario template|szenario|szenariogrundriss|scénario|\
    plan du scénario|escenario|esquema del escenario|cenário|cenario|esquema do cenário|scenariusz|сценарий|シナリオ|场景|\
    場景|시나리오";
const FEATURE: &str = "feature|rule|funktionalität|funktion|fonctionnalité|característica|funcionalidade|\
    funzionalità|функция|функционал|機能|フィーチャ|功能|기능";
const BACKGROUND: &str = "background|grundlage|hintergrund|contexte|antecedentes|contexto|contesto|предыстория|背景|배경";
const EXAMPLES: &str =
    "examples|scenarios|beispiele|exemples|ejemplos|exemplos|esempi|примеры|例|例子|예";

const GIVEN: &str =
    "given|angenommen|gegeben|soit|étant|etant|dado|dada|dato|дано|допустим|前提|假如|假设|조건";
const WHEN: &str = "when|wenn|quand|lorsque|cuando|quando|когда|если|もし|当|만약";
const THEN: &str = "then|dann|alors|entonces|então|allora|тогда|то|ならば|那么|그러면";
const AND: &str = "and|but|und|aber|et|mais|y|pero|e|mas|ma|и|но|かつ|しかし|而且|并且|但是|그리고";

/// Whether the line is a title such as `Scenario 2: Saving`.
pub(super) fn is_title(line: &str) -> bool {
    opens_with(line, SCENARIO)
}

/// Whether `lines` open with `Feature:` or `Rule:`, and a scenario follows.
pub(super) fn is_feature(lines: &[&str]) -> bool {
    opens_with(lines[0], FEATURE) && lines.iter().take(40).any(|line| is_title(line))
}

/// Whether `lines` open with the steps that the scenarios after them share.
pub(super) fn is_background(lines: &[&str]) -> bool {
    opens_with(lines[0], BACKGROUND)
        && next_filled(&lines[1..]).is_some_and(|line| is_step(line, GIVEN))
}

/// Whether the line holds only tags, such as `@smoke @slow`.
pub(super) fn is_tags(line: &str) -> bool {
    !line.trim().is_empty() && line.split_whitespace().all(|word| word.starts_with('@'))
}

/// Whether the line holds a tag with which test runners leave a scenario out.
pub(super) fn is_switched_off(line: &str) -> bool {
    is_tags(line)
        && line
            .split_whitespace()
            .any(|tag| is_one_of(tag, "@ignore|@skip|@wip|@todo|@disabled"))
}

pub(super) fn is_rule(line: &str) -> bool {
    opens_with(line, "rule")
}

/// How many of `lines` belong to the scenario that they open with, if they do.
pub(super) fn length(lines: &[&str]) -> Option<usize> {
    if is_title(lines[0]) || is_background(lines) {
        return Some(1 + body_length(&lines[1..], true));
    }
    // In a list, an item that opens with `When` is a criterion of its own.
    let opens =
        is_step(lines[0], GIVEN) || is_step(lines[0], WHEN) && Bullet::of(lines[0]).is_none();
    let is_whole = words_of(lines[0])
        .split(' ')
        .any(|word| is_one_of(word, THEN));
    if !opens || is_whole {
        return None;
    }
    let length = 1 + body_length(&lines[1..], false);
    lines[..length]
        .iter()
        .any(|line| is_step(line, THEN))
        .then_some(length)
}

/// How many of `lines` describe the feature or the rule whose title stands before them.
pub(super) fn description_length(lines: &[&str]) -> usize {
    let is_prose = |line: &&&str| {
        let opens_part = [SCENARIO, FEATURE, BACKGROUND]
            .iter()
            .any(|keywords| opens_with(line, keywords));
        (line.is_empty() || line.starts_with(char::is_whitespace))
            && !opens_part
            && Bullet::of(line).is_none()
    };
    lines.iter().take_while(is_prose).count()
}

/// With no title to tell scenarios apart, a new `Given` or `When` after a `Then` opens the next.
fn body_length(lines: &[&str], has_title: bool) -> usize {
    let mut length = 0;
    let mut has_outcome = false;
    for (index, line) in lines
        .iter()
        .enumerate()
        .filter(|(_, line)| !line.trim().is_empty())
    {
        let is_comment =
            line.starts_with(char::is_whitespace) && line.trim_start().starts_with('#');
        let opens_part = [SCENARIO, FEATURE, BACKGROUND]
            .iter()
            .any(|keywords| opens_with(line, keywords));
        let starts_again =
            !has_title && has_outcome && (is_step(line, GIVEN) || is_step(line, WHEN));
        let belongs = [GIVEN, WHEN, THEN, AND]
            .iter()
            .any(|keywords| is_step(line, keywords))
            || opens_with(line, EXAMPLES)
            || line.starts_with([' ', '\t', '|'])
            || line.starts_with(char::is_lowercase) && index == length;
        if opens_part || starts_again || line.starts_with('#') || !belongs {
            break;
        }
        has_outcome |= is_step(line, THEN);
        if !is_comment && !is_tags(line) {
            length = index + 1;
        }
    }
    length
}

fn next_filled<'a>(lines: &[&'a str]) -> Option<&'a str> {
    lines.iter().copied().find(|line| !line.trim().is_empty())
}

/// Whether a keyword, perhaps a number, and a colon open the line.
fn opens_with(line: &str, keywords: &str) -> bool {
    let Some((opening, _)) = line.split_once([':', '：']) else {
        return false;
    };
    let is_plain = Bullet::of(line).is_none() && !line.trim_start().starts_with(['#', '>', '|']);
    is_plain
        && is_one_of(
            words_of(opening).trim_end_matches(|c: char| c.is_numeric() || c == ' '),
            keywords,
        )
}

fn is_step(line: &str, keywords: &str) -> bool {
    let text = Bullet::of(line)
        .map_or(line, |bullet| bullet.text)
        .trim_start_matches([' ', '\t', '*', '_']);
    let word = text
        .split(|c: char| !c.is_alphanumeric())
        .next()
        .unwrap_or_default()
        .to_lowercase();
    keywords
        .split('|')
        .any(|keyword| word == keyword || keyword >= "\u{3000}" && word.starts_with(keyword))
}
