//! The words by which a spec names its parts, in the languages that most specs are written in.

/// What a heading says about the text under it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Topic {
    Criteria,
    /// Holds the criteria if no heading names them, as "Requirements" does.
    Requirements,
    /// Explains the app, as "Stack" does.
    Context,
    OutOfScope,
    /// May or may not be wanted, as "Optional".
    Doubtful,
    /// Any other, such as the name of a feature.
    Unknown,
}

/// Parts of words, so that they match compounds and inflections.
const CRITERIA_STEMS: &str = "criteri|critère|critere|critéri|kriteri|kritéri|kriter|kryteri|kriteeri|критери|критері|\
    κριτήρι|受け入れ基準|受け入れ条件|受入基準|受入条件|完了条件|验收标准|验收条件|驗收標準|驗收條件|인수 조건|인수 기준|\
    수락 기준|수용 기준|معايير القبول|स्वीकृति मानदंड|tiêu chí";

const CRITERIA: &str = "ac|acs|acceptance|acceptance tests|conditions of satisfaction";

/// Before "criteria", these make it a feature of the app or a stage of the project.
const OTHER_CRITERIA: &str = "search|filter|filtering|sort|sorting|matching|selection|eligibility|password|entry|\
    inclusion|exclusion|non|not|no|rejected|dropped|removed|future|old|optional";

const REQUIREMENTS: &str = "requirements|functional requirements|non functional requirements|features|key features|\
    core features|user stories|scenarios|test cases|definition of done|done when|expected behaviour|expected behavior|\
    expected result|expected results|must have|must haves|in scope|scope|anforderungen|funktionen|exigences|\
    fonctionnalités|requisitos|funcionalidades|requisiti|funzionalità|eisen|vereisten|wymagania|krav|требования|вимоги|\
    要件|機能|需求|功能|요구사항|기능";

const CONTEXT: &str = "stack|tech stack|technology stack|technology|technologies|tech|architecture|background|context|\
    overview|introduction|about|summary|description|motivation|problem|problem statement|references|glossary|assumptions|\
    dependencies|risks|open questions|installation|prerequisites|getting started|stakeholders|table of contents|changelog|\
    steps to reproduce|actual behaviour|actual behavior|actual result|implementation|implementation notes|\
    technical notes|design notes|license|licence|contributing|technical details|hintergrund|technik|technologien|offene fragen|contexte|pile technique|contexto|\
    tecnologías|tecnologias|contesto|tecnologie|стек|технологии|技術スタック|背景|概要|技术栈|概述|기술 스택|배경";

/// These rule a thing out wherever they stand.
const OUT_OF_SCOPE: &str = "out of scope|not in scope|outside scope|outside of scope|non goals|non goal|nongoals|\
    descoped|nicht im umfang|nicht im scope|außerhalb des umfangs|nicht ziele|nichtziele|hors périmètre|\
    hors du périmètre|hors scope|hors champ|fuera de alcance|fuera del alcance|fora do escopo|fora de escopo|\
    fora do âmbito|fuori ambito|fuori scope|fuori perimetro|buiten scope|buiten de scope|poza zakresem|kapsam dışı|\
    utanför omfattningen|вне рамок|вне объема|вне объёма|поза межами|スコープ外|非目标|不在范围内|범위 외|خارج النطاق|\
    ngoài phạm vi|di luar cakupan";

/// These do so only as a whole heading, since a criterion may use them too.
const NOT_NOW: &str = "won t do|won t have|wont do|wont have|won t|will not do|not doing|not included|not required|\
    not needed|not planned|not|not now|excluded|exclusions|non requirements|non criteria|later|future|future work|\
    future ideas|future features|future enhancements|future improvements|someday|nice to have|nice to haves|deferred|\
    not in|not covered|do not build|don t build|out of scope criteria|\
    abgrenzung|abgrenzungskriterien|nicht enthalten|später|plus tard|non inclus|no incluido|não incluído|не входит|対象外|範囲外|やらないこと|\
    范围外|范围之外|不包括|不包含|제외";

const DOUBTFUL: &str = "optional|bonus|stretch|stretch goals|could have|backlog|roadmap|ideas|wishlist|maybe|\
    next steps|phase 2|v2|version 2|limitations|known limitations|known issues|follow up|follow ups|\
    could|post mvp|wunschkriterien|kannkriterien";

/// In a heading, these cast doubt on whether what follows is wanted.
const NEGATIONS: &str = "not|won t|wont|don t|postponed|deferred|nice to have|next release|\
    next version|future|for later|unsupported|to skip|skipped|to ignore|left out|leave out|omitted|\
    no need|alternatives|optional features|optional extras|optional requirements|\
    nicht|zukunft|zukünftig|pas|futur|no incluye|no se|no aplica|futuro|não|не|ない|将来|今後|不做|\
    不支持|暂不|未来|않";

/// Names of context that an app may also give to one of its pages.
const PAGE_NAMES: &str =
    "overview|about|summary|description|introduction|installation|getting started|background";

/// These add nothing to the name of a part, as in "Explicitly out of scope for this release".
const FILLERS: &str = "the|following|these|this|what|s|is|are|we|explicitly|items|things|for|now|release|version|v1|mvp";

/// A sentence with one of these speaks of the list beside it.
const POINTERS: &str = "following|below|of these|these must|these are|these should|criteria|criterion|done when|\
    folgende|folgenden|suivants|suivantes|siguientes|seguintes|seguenti|следующие|以下|다음";

/// A sentence made only of these says no more than that criteria follow.
const NEUTRAL: &str = "all|each|every|of|the|following|these|below|acceptance|criteria|criterion|\
    must|should|shall|hold|be|is|are|true|met|pass|done|when|this|it";

impl Topic {
    pub fn of(heading: &str) -> Self {
        let name = name_in(heading);
        let all = words_of(heading);
        let is = |names: &str| is_one_of(&name, names) || is_one_of(&all, names);
        let is_other_criteria = all.split_once(" criteri").is_some_and(|(before, _)| {
            before
                .rsplit(' ')
                .next()
                .is_some_and(|word| is_one_of(word, OTHER_CRITERIA))
        });
        let aside = heading
            .split_once('(')
            .map(|(_, aside)| name_in(aside))
            .unwrap_or_default();
        if is(OUT_OF_SCOPE)
            || is(NOT_NOW)
            || is_one_of(&aside, OUT_OF_SCOPE)
            || has_only_exclusions(heading)
        {
            Self::OutOfScope
        } else if is(DOUBTFUL)
            || is_other_criteria
            || mentions(&all, OUT_OF_SCOPE)
            || mentions(&all, NEGATIONS)
        {
            Self::Doubtful
        } else if mentions_criteria(heading) || is(CRITERIA) {
            Self::Criteria
        } else if is(REQUIREMENTS) {
            Self::Requirements
        } else if is(CONTEXT) {
            Self::Context
        } else {
            Self::Unknown
        }
    }
}

pub(super) fn mentions_criteria(text: &str) -> bool {
    let words = words_of(text);
    CRITERIA_STEMS.split('|').any(|stem| words.contains(stem))
}

/// Whether `text` is no more than a name for the criteria, such as "Acceptance criteria".
pub(super) fn is_name_of_criteria(text: &str) -> bool {
    let name = name_in(text);
    let is_usual = is_one_of(&name, "criteria|acceptance criteria|success criteria")
        || is_one_of(&name, CRITERIA);
    let is_foreign = !mentions(&name, "criteria")
        && !opens_with_id(text)
        && name.split(' ').count() <= 3
        && name.chars().count() <= 32;
    Topic::of(text) == Topic::Criteria && (is_usual || is_foreign)
}

/// Whether a heading says that these are the criteria for acceptance, which "Success criteria" and
/// "Evaluation criteria" do not.
pub(super) fn names_acceptance(heading: &str) -> bool {
    let name = name_in(heading);
    name == "criteria" || mentions(&name, "acceptance") || !mentions(&name, "criteria")
}

/// Whether a line before a list adds nothing to the meaning of its items.
pub(super) fn is_neutral_lead_in(line: &str) -> bool {
    words_of(line)
        .split(' ')
        .all(|word| is_one_of(word, NEUTRAL))
}

/// Whether the text is struck through, or has a tag as in "Out of scope: sync" and "Sync (out of
/// scope)".
pub(super) fn is_ruled_out(text: &str) -> bool {
    let line = text.trim().lines().next().unwrap_or_default();
    let between = |mark| line.strip_prefix(mark)?.strip_suffix(mark);
    let is_struck_in_jira = between("-").is_some_and(|it| it.starts_with(char::is_uppercase));
    let is_struck = is_struck_in_jira || between("~~").is_some_and(|it| !it.contains("~~"));
    let is_tag = |tag: &str| is_one_of(&name_in(tag), OUT_OF_SCOPE);
    let opening = text
        .split_once([':', '：', ']', '\n'])
        .filter(|(_, rest)| rest.contains(char::is_alphanumeric));
    let closing = line
        .trim_end_matches(['.', '*', '_'])
        .strip_suffix([')', ']'])
        .and_then(|it| it.rsplit_once(['(', '[']));
    is_struck
        || opening.is_some_and(|(tag, _)| is_tag(tag))
        || closing.is_some_and(|(_, tag)| is_tag(tag))
}

pub(super) fn mentions_out_of_scope(text: &str) -> bool {
    mentions(&words_of(text), OUT_OF_SCOPE)
}

/// Whether a paragraph only points at the criteria beside it, as "All of the following must hold."
/// does.
pub(super) fn points_at_criteria(paragraph: &str) -> bool {
    let is_one_sentence = !paragraph.contains(". ") && !paragraph.contains(".\n");
    is_one_sentence && mentions(&words_of(paragraph), POINTERS)
}

/// Whether a paragraph points at the list beside it as something that may not be wanted.
pub(super) fn disowns_list(paragraph: &str) -> bool {
    points_at_criteria(paragraph)
        && matches!(Topic::of(paragraph), Topic::OutOfScope | Topic::Doubtful)
}

pub(super) fn is_note(paragraph: &str) -> bool {
    is_one_of(
        &words_of(opening_of(paragraph)),
        "note|notes|nb|hinweis|nota|remarque",
    )
}

pub(super) fn may_name_a_page(heading: &str) -> bool {
    is_one_of(&name_in(heading), PAGE_NAMES)
}

/// The first line, up to a colon.
pub(super) fn opening_of(text: &str) -> &str {
    text.split([':', '：', '\n']).next().unwrap_or_default()
}

pub(super) fn demands(paragraph: &str) -> bool {
    mentions(&words_of(paragraph), "must|shall|should|can|able to")
}

/// Whether `text` opens with an id such as `AC1`, `AC-1.2` or `REQ 7`.
pub(super) fn opens_with_id(text: &str) -> bool {
    let text = text.trim_start_matches(['*', '_', '[']);
    let digits_at = text.find(|c: char| c.is_ascii_digit()).unwrap_or(0);
    let prefix = text[..digits_at].trim_end_matches(['-', '_', ' ', '#']);
    is_one_of(prefix, "AC|AK|CA|FR|NFR|REQ|TC|Criterion|Requirement")
}

pub(super) fn ends_sentence(text: &str) -> bool {
    text.trim_end_matches(['*', '_', '"', '”', ')', ' '])
        .ends_with(['.', '!', '?', '。', '！', '？'])
}

pub(super) fn ends_with_colon(text: &str) -> bool {
    text.trim_end_matches(['*', '_', ' '])
        .ends_with([':', '：'])
}

/// The words in lower case, with one space for all that stands between words.
pub(super) fn words_of(text: &str) -> String {
    let text = text.to_lowercase();
    let is_gap = |c: char| !c.is_alphanumeric() && !('\u{900}'..='\u{97f}').contains(&c);
    text.split(is_gap)
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// Whether `words` are one of `names`, which has a bar between its names.
pub(super) fn is_one_of(words: &str, names: &str) -> bool {
    names.split('|').any(|name| name == words)
}

/// Whether each part of a heading rules something out, as in "Non-goals / Out of scope".
fn has_only_exclusions(heading: &str) -> bool {
    let mut parts = heading.split(['/', '&']).map(name_in);
    parts.all(|part| is_one_of(&part, OUT_OF_SCOPE) || is_one_of(&part, NOT_NOW))
}

/// A heading's words without its number, its fillers and what it adds in brackets.
fn name_in(heading: &str) -> String {
    let before_aside = heading
        .split(['(', '（'])
        .find(|part| !part.trim().is_empty())
        .unwrap_or_default();
    let words = words_of(before_aside);
    let words = words
        .split(' ')
        .skip_while(|word| word.chars().all(char::is_numeric));
    words
        .filter(|word| !is_one_of(word, FILLERS))
        .collect::<Vec<_>>()
        .join(" ")
}

/// Whether `words` hold one of the `phrases`: as whole words, or anywhere in a script that has no
/// spaces.
fn mentions(words: &str, phrases: &str) -> bool {
    let padded = format!(" {words} ");
    phrases.split('|').any(|phrase| {
        if phrase.starts_with(|c| c >= '\u{3000}') {
            words.contains(phrase)
        } else {
            padded.contains(&format!(" {phrase} "))
        }
    })
}
