//! What `triyoke analyze` prints and saves.

use std::path::{Path, PathBuf};

use serde::Serialize;
use triyoke_domain::{
    Cause, Citation, Status,
    text::{counted, headline},
};
use triyoke_report::format::{dollars, duration};
use triyoke_runs::{RunDetail, RunView};
use triyoke_tuning::counts::Counts;

use crate::{
    describe::{self, paragraphs},
    exit::{CommandError, Result},
    files::write_files,
    out::Out,
    terminal::table,
};

const SHOWN_TURNS: usize = 3;

#[derive(Serialize)]
pub struct AnalysisReport {
    counts: Vec<Counts>,
    /// The run in which the agents worked.
    pub analysis: Option<RunView>,
    causes: Vec<Ranked>,
}

#[derive(Serialize)]
struct Ranked {
    rank: usize,
    #[serde(flatten)]
    cause: Cause,
    variant_file: Option<PathBuf>,
}

impl AnalysisReport {
    pub fn new(counts: Vec<Counts>, analysis: Option<RunDetail>) -> Self {
        let (analysis, causes) = analysis
            .map(|detail| (detail.run, detail.artifacts.causes))
            .unzip();
        let ranked = |(rank, cause)| Ranked {
            rank,
            cause,
            variant_file: None,
        };
        Self {
            counts,
            analysis,
            causes: (1..).zip(causes.unwrap_or_default()).map(ranked).collect(),
        }
    }

    pub fn save(&mut self, asked: Option<&Path>) -> Result<()> {
        if asked.is_none()
            && self
                .causes
                .iter()
                .all(|ranked| ranked.cause.variant.is_none())
        {
            return Ok(());
        }
        let folder = Out::reserve(asked, "analysis")?.folder;
        let mut files = Vec::new();
        for Ranked {
            rank,
            cause,
            variant_file,
        } in &mut self.causes
        {
            let Some(variant) = &cause.variant else {
                continue;
            };
            let name = format!("variant-{rank}.yaml");
            let yaml = serde_yaml_ng::to_string(variant).map_err(CommandError::error)?;
            *variant_file = Some(folder.join(&name));
            files.push((
                name,
                format!(
                    "# {}\n# {}\n{yaml}",
                    headline(&cause.title, 200),
                    headline(&cause.change, 1000)
                ),
            ));
        }
        files.push((
            "analysis.json".to_owned(),
            format!("{:#}\n", serde_json::json!(self)),
        ));
        write_files(&folder, files)
    }

    pub fn text(&self) -> String {
        let ending = self
            .analysis
            .iter()
            .map(|run| match (run.status, &run.reason) {
                (Status::Unverified, reason) => {
                    let causes = counted(self.causes.len(), "cause");
                    let gap = reason.as_deref().unwrap_or_default();
                    format!(
                        "Analysis {}: {causes}, {}. {gap}",
                        run.id,
                        dollars(run.cost_usd)
                    )
                }
                (Status::Paused, reason) => {
                    format!(
                        "Paused: {}\nGo on with `triyoke analyze {}`.",
                        reason.as_deref().unwrap_or_default(),
                        run.id
                    )
                }
                _ => describe::status(run),
            });
        paragraphs(
            self.counts
                .iter()
                .map(counts_text)
                .chain(self.causes.iter().map(Ranked::text))
                .chain(ending),
        )
    }
}

impl Ranked {
    fn text(&self) -> String {
        let Cause {
            title,
            explanation,
            turns,
            change,
            ..
        } = &self.cause;
        let turns: Vec<String> = turns.iter().map(Citation::to_string).collect();
        let file = self
            .variant_file
            .as_ref()
            .map(|file| format!("\n   Variant: {}", file.display()));
        let [title, explanation, change] =
            [title, explanation, change].map(|text| headline(text, 2000));
        let rank = self.rank;
        let turns = turns.join(", ");
        let file = file.unwrap_or_default();
        format!("{rank}. {title}\n   {explanation}\n   Seen in: {turns}\n   Change: {change}{file}")
    }
}

fn counts_text(counts: &Counts) -> String {
    let mut roles = vec![["ROLE", "TURNS", "COST", "MODEL", "TOOLS", "OTHER"].map(str::to_owned)];
    roles.extend(counts.roles.iter().map(|(role, it)| {
        let [model, tools, other] =
            [it.model_seconds, it.tool_seconds, it.other_seconds].map(duration);
        [
            role.to_string(),
            it.turns.to_string(),
            dollars(it.cost_usd),
            model,
            tools,
            other,
        ]
    }));
    let mut tools = vec![["TOOL", "CALLS", "TIME", "ERRORS", "FIRST ERROR"].map(str::to_owned)];
    tools.extend(counts.tools.iter().map(|(name, it)| {
        let first = it
            .first_error
            .as_ref()
            .map(|(at, text)| format!("{} turn {}: {text}", at.step, at.turn));
        [
            name.clone(),
            it.calls.to_string(),
            duration(it.seconds),
            it.errors.to_string(),
            first.unwrap_or_default(),
        ]
    }));
    let Counts {
        run,
        status,
        compactions,
        takeovers,
        ..
    } = counts;
    let loops = places(&counts.loops);
    let misses = places(&counts.cache_misses);
    let rest = format!(
        "Loop warnings: {loops}. Cache misses: {misses}. Compactions: {compactions}. Takeovers: {takeovers}."
    );
    paragraphs([
        format!("Run {run}: {status}\n{}", table(&roles)),
        table(&tools),
        rest,
    ])
}

/// Such as `2 (build-1 turn 4, build-1 turn 6)`.
fn places(turns: &[Citation]) -> String {
    let first: Vec<String> = turns
        .iter()
        .take(SHOWN_TURNS)
        .map(|at| format!("{} turn {}", at.step, at.turn))
        .collect();
    let more = if turns.len() > SHOWN_TURNS {
        ", …"
    } else {
        ""
    };
    if turns.is_empty() {
        "0".to_owned()
    } else {
        format!("{} ({}{more})", turns.len(), first.join(", "))
    }
}
