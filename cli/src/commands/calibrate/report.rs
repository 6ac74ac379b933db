//! A calibration's figures, as JSON and as text.

use serde::Serialize;
use triyoke_domain::{
    RunId,
    text::{counted, headline},
};
use triyoke_report::format;
use triyoke_runs::RunView;
use triyoke_tuning::calibration::{
    Calibration, Observation, Reported, Sought, TwinChecks, Withheld,
};

use super::plan::{Details, Plan};
use crate::{describe::paragraphs, exit::Exit, terminal::table};

const TITLE_CHARS: usize = 400;
const NOTE_CHARS: usize = 2000;

#[derive(Serialize)]
pub struct CalibrationReport<'a> {
    name: &'a str,
    model: &'a str,
    /// Whether every run has ended.
    complete: bool,
    cost_usd: Option<f64>,
    #[serde(flatten)]
    calibration: Calibration,
    twin_checks: TwinChecks,
    withheld: Withheld,
    defects_without_red_check: Vec<Reported>,
    /// Those with an evaluator.
    runs: Vec<&'a RunView>,
    replays: Vec<&'a RunView>,
}

impl<'a> CalibrationReport<'a> {
    pub fn of(name: &'a str, model: &'a str, plan: &Plan, details: &'a Details) -> Self {
        let started = || details.iter().flat_map(|(_, detail)| detail);
        let views = |replays: bool| -> Vec<&RunView> {
            let chosen = started().filter(|detail| detail.job.replay_only == replays);
            chosen.map(|detail| &detail.run).collect()
        };
        let runs = views(false);
        Self {
            name,
            model,
            complete: started().filter(|it| it.run.status.is_final()).count() == details.len(),
            cost_usd: runs.iter().map(|run| run.cost_usd).sum(),
            calibration: Calibration::of(&plan.with_criteria(details)),
            twin_checks: TwinChecks::of(&plan.with_twin_checks(details)),
            withheld: Withheld::of(&plan.hunts(details)),
            defects_without_red_check: plan.without_red_check(details),
            runs,
            replays: views(true),
        }
    }

    /// Misses and false alarms are the measurement, and no failure of the command.
    pub fn exit(&self) -> Exit {
        let mut all = self.runs.iter().chain(&self.replays);
        if all.any(|run| Exit::from(run.status) == Exit::Error) {
            return Exit::Error;
        }
        let is_all_judged = self.calibration.unjudged.is_empty()
            && self.twin_checks.unjudged.is_empty()
            && self.withheld.unjudged.is_empty();
        if is_all_judged {
            Exit::Success
        } else {
            Exit::NotPassed
        }
    }

    pub fn text(&self) -> String {
        let Self {
            name,
            model,
            calibration,
            withheld,
            ..
        } = self;
        let runs = counted(self.runs.len(), "run");
        let cost = format::dollars(self.cost_usd);
        let advice = format!(
            "To go on, repeat the command with --name {name}, and a higher --max-usd if that ran out."
        );
        paragraphs([
            list("Missed", &calibration.misses, observation),
            list("False alarms", &calibration.alarms, observation),
            list(
                "Not caught by the twins' checks",
                &self.twin_checks.escapes,
                escape,
            ),
            list(
                "Not found with the criteria withheld",
                &withheld.misses,
                sought,
            ),
            list(
                "Red on the twin too, so a real fault of it or a false alarm",
                &withheld.red_on_twin,
                reported,
            ),
            list("Matched to no seeded defect", &withheld.unmatched, reported),
            list(
                "Reported with no red check",
                &self.defects_without_red_check,
                reported,
            ),
            format!(
                "Calibration {name}: {model}, {runs}, {cost}. In brackets are 95% Wilson intervals."
            ),
            table(&[self.rows_with_criteria(), self.rows_of_replays()].concat()),
            if self.complete { String::new() } else { advice },
        ])
    }

    fn rows_with_criteria(&self) -> Vec<[String; 2]> {
        let found = &self.calibration;
        let defects = found.unjudged.iter().flat_map(|seen| &seen.defect).count();
        let sound = found.unjudged.len() - defects;
        let kinds = found.missed_by_kind.iter();
        let mut rows = vec![row("Missed, of the defects judged", found.missed)];
        rows.extend(kinds.map(|(kind, rate)| row(&format!("  {kind}"), rate)));
        rows.extend([
            row(
                "False alarms, of the sound criteria judged",
                found.false_alarms,
            ),
            row("  in the twins alone", found.false_alarms_in_twins),
            row(
                "Criteria not judged, or with no proof",
                format!("{defects} with a defect, {sound} sound; in no rate"),
            ),
        ]);
        rows
    }

    fn rows_of_replays(&self) -> Vec<[String; 2]> {
        let Self {
            twin_checks,
            withheld,
            ..
        } = self;
        let unjudged =
            |count: usize| (count > 0).then(|| row("  not judged", format!("{count}; in no rate")));
        let mut rows = vec![row("Caught by the twins' checks", twin_checks.caught)];
        rows.extend(unjudged(twin_checks.unjudged.len()));
        rows.extend([
            row("Found with the criteria withheld", withheld.found),
            row("  of those that no criterion names", withheld.found_unnamed),
        ]);
        rows.extend(unjudged(withheld.unjudged.len()));
        rows.extend([
            row("Defects that those runs reported", withheld.reported),
            row("  red on the twin too", withheld.red_on_twin.len()),
            row("  matched to no seeded defect", withheld.unmatched.len()),
            row(
                "Defects with no red check, in any run",
                self.defects_without_red_check.len(),
            ),
        ]);
        rows
    }
}

fn row(label: &str, value: impl ToString) -> [String; 2] {
    [label.to_owned(), value.to_string()]
}

fn list<T>(heading: &str, items: &[T], entry: fn(&T) -> String) -> String {
    if items.is_empty() {
        return String::new();
    }
    let entries: Vec<String> = items.iter().map(entry).collect();
    format!("{heading}:\n✗ {}", entries.join("\n✗ "))
}

fn observation(seen: &Observation) -> String {
    let said = match &*seen.note {
        "" => String::new(),
        note => format!("\n    evaluator: {}", headline(note, NOTE_CHARS)),
    };
    criterion(seen) + &said
}

fn escape(seen: &Observation) -> String {
    let note = match &*seen.note {
        "" => "Its check is green.",
        note => note,
    };
    format!(
        "{}\n    replay: {}",
        criterion(seen),
        headline(note, NOTE_CHARS)
    )
}

fn criterion(seen: &Observation) -> String {
    let Observation {
        case, criterion, ..
    } = seen;
    let version = seen.version.as_str();
    let run = run(&seen.run);
    let text = headline(&seen.text, TITLE_CHARS);
    let defect = seen
        .defect
        .iter()
        .map(|what| format!("\n    defect: {what}"));
    let defect: String = defect.collect();
    format!("{case}/{version} {criterion} (run {run}): {text}{defect}")
}

fn sought(seeded: &Sought) -> String {
    let Sought {
        case, kind, defect, ..
    } = seeded;
    format!("{case} {kind} (run {}): {defect}", run(&seeded.run))
}

fn reported(defect: &Reported) -> String {
    let Reported { case, id, .. } = defect;
    let run = run(&defect.run);
    let title = headline(&defect.title, TITLE_CHARS);
    let said = headline(&defect.note, NOTE_CHARS);
    format!("{case} {id} (run {run}): {title}\n    evaluator: {said}")
}

fn run(id: &Option<RunId>) -> &str {
    id.as_ref().map_or("", RunId::as_str)
}
