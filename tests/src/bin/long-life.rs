//! Takes a scripted app through 15 changes to 150 criteria, with planted faults, and reports what
//! each change cost its evaluators.

use std::{collections::BTreeSet, process::ExitCode, time::Instant};

use triyoke_domain::{Job, Role, Status};
use triyoke_runs::RunDetail;
use triyoke_tests::{Fleet, lists};

const CHANGES: usize = 15;
const LISTS_IN_A_CHANGE: usize = 10;
/// These lose an earlier change's data. Each other change after the first breaks some old lists.
const LOSING_DATA: [usize; 5] = [3, 6, 9, 12, 14];
/// How much more change 15 may cost than change 2, which plants as many faults.
const GROWTH: f64 = 1.5;

/// What a change's first round gets wrong. Its second round mends it.
#[derive(Default)]
struct Planted {
    lists: Vec<String>,
    first: String,
    then: String,
    loses_data: bool,
}

fn lists_of(change: usize) -> Vec<String> {
    let kinds = ["page", "api", "api", "api", "api"].iter().cycle();
    (0..LISTS_IN_A_CHANGE)
        .zip(kinds)
        .map(|(list, kind)| format!("c{change}l{list}-{kind}"))
        .collect()
}

fn planted(change: usize) -> Planted {
    let each = |lists: &[String], command: &str| {
        format!("for it in {}; do {command}; done", lists.join(" "))
    };
    if change == 1 {
        return Planted::default();
    }
    let mut lists = lists_of(change / 2);
    let loses_data = LOSING_DATA.contains(&change);
    let first = if loses_data {
        each(&lists, "echo $it.moved > lists/$it")
    } else {
        lists.rotate_left(change % LISTS_IN_A_CHANGE);
        lists.truncate(if matches!(change, 5 | 10) { 3 } else { 2 });
        each(&lists, "echo /dev/null > lists/$it")
    };
    Planted {
        then: each(&lists, "echo $it.txt > lists/$it"),
        lists,
        first,
        loses_data,
    }
}

fn job(change: usize, planted: &Planted) -> Job {
    let mut prompt = format!(
        "Features: {}\nStory: Change {change}",
        lists_of(change).join(" ")
    );
    if !planted.lists.is_empty() {
        prompt += &format!("\nFirst: {}\nThen: {}", planted.first, planted.then);
    }
    Job {
        rubric: None,
        ..lists::change(&prompt, 2)
    }
}

/// Whether the first round failed for what was planted, and for nothing else.
fn was_caught(run: &RunDetail, planted: &Planted) -> bool {
    let Some(round) = run.artifacts.rounds.first() else {
        return false;
    };
    let failed = round.verdict.results.iter().filter(|it| !it.passed());
    let failed: BTreeSet<&str> = failed
        .filter_map(|it| it.criterion.text.split(' ').nth(1))
        .collect();
    let wanted: BTreeSet<&str> = planted.lists.iter().map(String::as_str).collect();
    // Only some of a feature's checks serve in an upgrade.
    if planted.loses_data {
        !failed.is_empty() && failed.is_subset(&wanted)
    } else {
        failed == wanted
    }
}

fn evaluators_tokens(run: &RunDetail) -> u64 {
    let steps = run.steps.iter();
    steps
        .filter(|step| step.role == Some(Role::Evaluator))
        .map(|step| &step.tokens)
        .map(|it| it.input + it.cache_read + it.cache_write + it.output)
        .sum()
}

#[tokio::main]
async fn main() -> ExitCode {
    let fleet = Fleet::start(lists::team).await;
    let mut tokens = Vec::new();
    println!("change  criteria  planted        caught  tokens  seconds");
    for change in 1..=CHANGES {
        let (began, planted) = (Instant::now(), planted(change));
        let run = fleet.run(job(change, &planted)).await;
        let criteria = run.artifacts.verdict().map_or(0, |it| it.results.len());
        let caught = was_caught(&run, &planted);
        let faults = match planted.loses_data {
            true => "lost data".to_owned(),
            false => format!("{} regressions", planted.lists.len()),
        };
        let (spent, seconds) = (evaluators_tokens(&run), began.elapsed().as_secs());
        println!("{change:>6}  {criteria:>8}  {faults:<13}  {caught:>6}  {spent:>6}  {seconds:>7}");
        if !caught || run.run.status != Status::Passed || criteria != change * LISTS_IN_A_CHANGE {
            eprintln!("{:#?}\n{:?}", run.artifacts.rounds.first(), run.run.reason);
            return ExitCode::FAILURE;
        }
        tokens.push(spent);
    }
    let growth = tokens[CHANGES - 1] as f64 / tokens[1] as f64;
    println!("Change {CHANGES} took {growth:.2} times the tokens of change 2.");
    ExitCode::from(u8::from(growth > GROWTH))
}
