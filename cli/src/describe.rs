//! Runs and verdicts in words for people.

use std::path::Path;

use triyoke_domain::{
    Cap, Launch, PauseKind, Spec, Status, Usd,
    text::{counted, headline, inert},
};
use triyoke_git::NOTES_FOLDER;
use triyoke_report::{format, unused_checks};
use triyoke_runs::{RunDetail, RunView};

use crate::{out::Delivered, replay, terminal::table, unfinished, verdict_text};

/// The verdict, the status, where the app is, and what to do next.
pub fn outcome(detail: &RunDetail, delivered: Option<&Delivered>) -> String {
    let places = delivered
        .map(|it| places(detail, it, None))
        .unwrap_or_default();
    let id = &detail.run.id;
    let sprints = detail.artifacts.unmerged.keys();
    let unmerged = sprints.map(|it| {
        format!("Sprint {it} is not merged; `triyoke fetch {id} --round {it}` gets it.\n")
    });
    paragraphs([
        result(detail),
        status(&detail.run),
        places,
        unmerged.collect::<String>().trim_end().to_owned(),
        advice(detail, delivered.is_some()),
    ])
}

/// The verdict on the delivered commit, and the saved checks that had no part in it.
pub fn result(detail: &RunDetail) -> String {
    let verdict = detail.artifacts.verdict();
    let parts = [verdict.map(verdict_text::short), unused_checks(detail)];
    paragraphs(parts.into_iter().flatten())
}

pub fn spec(spec: &Spec) -> String {
    let criteria: Vec<_> = spec
        .criteria
        .iter()
        .map(|it| format!("- {}: {}", it.id, it.as_item()))
        .collect();
    let heading = if criteria.is_empty() {
        ""
    } else {
        "## Criteria"
    };
    paragraphs([
        spec.markdown.trim().to_owned(),
        heading.to_owned(),
        criteria.join("\n"),
    ])
}

/// What a run that was handed to workers may spend, and on what.
pub fn terms(run: &RunView) -> String {
    format!(
        "Run {}: mode {}, model {}, cap ${:.2}.",
        run.id, run.mode, run.model, run.max_usd
    )
}

/// One line, and further ones with the reason and the delivery, if it has them.
pub fn status(run: &RunView) -> String {
    let sign = match run.status {
        Status::Passed => "✓ ",
        Status::Failed | Status::Error => "✗ ",
        _ => "",
    };
    let verb = match run.status {
        Status::Passed | Status::Failed => "",
        Status::Cancelled => "was ",
        Status::Error => "ended in ",
        _ => "is ",
    };
    let spent = match run.cost_usd {
        _ if replay::is_replayed(&run.model) => "replayed, so nothing was spent".to_owned(),
        None => "cost unknown".to_owned(),
        dollars => format!(
            "{} of {}",
            cost(&run.model, dollars),
            Usd::from_dollars(run.max_usd)
        ),
    };
    let unconfirmed = (run.unconfirmed_usd > 0.0).then(|| {
        format!(
            ", and up to {} for calls that were cut off",
            Usd::from_dollars(run.unconfirmed_usd)
        )
    });
    let reason = run
        .reason
        .as_ref()
        .map(|reason| format!("\nReason: {}", inert(reason)))
        .unwrap_or_default();
    let rounds = counted(run.rounds as usize, "round");
    let turns = counted(run.turns as usize, "turn");
    let time = clock(run.running_seconds);
    let delivery = run
        .delivery
        .as_ref()
        .map(|it| format!("\n{}", headline(&it.to_string(), 2000)))
        .unwrap_or_default();
    let id = &run.id;
    let status = run.status;
    let unconfirmed = unconfirmed.unwrap_or_default();
    format!(
        "{sign}Run {id} {verb}{status}: {rounds}, {turns}, {time}, {spent}{unconfirmed}.{reason}{delivery}"
    )
}

/// Where a delivered app is, and how to start it.
pub fn places(
    detail: &RunDetail,
    Delivered {
        out, unfinished, ..
    }: &Delivered,
    round: Option<&str>,
) -> String {
    let row = |name: &str, value: String| [name.to_owned(), value];
    let mut rows = Vec::new();
    if let Some(app) = &detail.artifacts.head {
        rows.push(row(
            "App",
            format!("{} (commit {:.12})", out.display(), app.commit.id),
        ));
        if app.launch.start.is_some() {
            let round = round
                .map(|name| format!(" --round {name}"))
                .unwrap_or_default();
            rows.push(row(
                "Try it",
                format!("triyoke preview {}{round}", detail.run.id),
            ));
            let job = &detail.job;
            let folder = job
                .folder()
                .map_or(out.to_path_buf(), |folder| out.join(folder));
            let mut command = start_command(&app.launch, &folder);
            if !job.env.is_empty() {
                let names = Vec::from_iter(job.env.keys().map(String::as_str));
                command += &format!(", with {} set", names.join(", "));
            }
            rows.push(row("Or start it", command));
        }
    }
    rows.extend(unfinished.iter().map(|it| {
        row(
            "Unfinished",
            format!("{} (never submitted or judged)", it.display()),
        )
    }));
    rows.push(row(
        "Report",
        out.join(NOTES_FOLDER)
            .join("report.html")
            .display()
            .to_string(),
    ));
    table(&rows)
}

pub fn cost(model: &str, dollars: Option<f64>) -> String {
    if replay::is_replayed(model) {
        "replayed".to_owned()
    } else {
        format::dollars(dollars)
    }
}

/// Such as `0:07` or `1:02:03`.
pub fn clock(seconds: f64) -> String {
    let minutes = seconds as u64 / 60;
    let seconds = seconds as u64 % 60;
    match minutes / 60 {
        0 => format!("{minutes}:{seconds:02}"),
        hours => format!("{hours}:{:02}:{seconds:02}", minutes % 60),
    }
}

pub fn mark(passed: bool) -> &'static str {
    if passed { "✓" } else { "✗" }
}

/// Leaves out those that are empty.
pub fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn advice(detail: &RunDetail, delivered: bool) -> String {
    let run = &detail.run;
    let id = &detail.run.id;
    match run.paused_for {
        Some(PauseKind::Approval) => {
            format!("Read the spec with `triyoke show {id} --spec`, then: triyoke approve {id}")
        }
        Some(PauseKind::Cap) => {
            let flags = match detail.cap_reached {
                Some(Cap::Usd | Cap::Shared) => "--max-usd N",
                Some(Cap::Tokens) => "--max-tokens N",
                Some(Cap::Time) => "--max-time N",
                None => "--max-usd N, --max-tokens N or --max-time N",
            };
            format!("To go on with a higher cap: triyoke resume {id} {flags}")
        }
        Some(_) => format!("To go on: triyoke resume {id}"),
        None if !delivered && run.commit.is_some() => format!("To get the app: triyoke fetch {id}"),
        None if !delivered && unfinished::steps(detail).next().is_some() => {
            format!("To get the unfinished work: triyoke fetch {id}")
        }
        None => String::new(),
    }
}

fn start_command(launch: &Launch, out: &Path) -> String {
    let folder = out.to_string_lossy();
    let plain = folder
        .chars()
        .all(|c| c.is_alphanumeric() || "/._-".contains(c));
    let enter = if plain {
        format!("cd {folder}")
    } else {
        format!("cd '{}'", folder.replace('\'', r"'\''"))
    };
    let commands = [Some(&enter), launch.setup.as_ref(), launch.start.as_ref()]
        .into_iter()
        .flatten();
    format!(
        "{}  # {}",
        commands.cloned().collect::<Vec<_>>().join(" && "),
        headline(launch.url(), 200)
    )
}
