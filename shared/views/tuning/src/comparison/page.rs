//! A comparison as one page that needs no other file, no script and no network.

use maud::{Markup, html};
use triyoke_report::{
    StandalonePage,
    format::{dollars, duration},
};

use super::{Comparison, Mean, Summary, results::percent};

const ROW: usize = 44;
const WIDTH: f64 = 440.0;

/// One panel of the chart.
struct Measure {
    title: &'static str,
    read: fn(&Summary) -> Option<Mean>,
    write: fn(f64) -> String,
    is_share: bool,
}

const MEASURES: [Measure; 4] = [
    Measure {
        title: "Pass rate",
        read: pass_rate,
        write: percent,
        is_share: true,
    },
    Measure {
        title: "Criteria passed",
        read: |it| it.criteria,
        write: percent,
        is_share: true,
    },
    Measure {
        title: "Cost of a build",
        read: |it| it.cost_usd,
        write: |usd| dollars(Some(usd)),
        is_share: false,
    },
    Measure {
        title: "Time of a build",
        read: |it| it.seconds,
        write: duration,
        is_share: false,
    },
];

impl Comparison {
    pub fn page(&self) -> String {
        let page = StandalonePage {
            kind: "Comparison",
            title: &self.name,
            more_style: include_str!("page.css"),
        };
        page.around(html! { main { (self.sections()) } })
    }

    fn sections(&self) -> Markup {
        html! {
            h1 { (self.name) }
            p.quiet {
                "Means over the trials that were judged, with 95% intervals. Cost and time leave out grading."
            }
            section.panels { @for measure in &MEASURES { (panel(measure, &self.variants)) } }
            section { h2 { "Variants" } (table(&self.variants)) }
            (list("Tasks that got worse", self.worse.iter().map(|it| it.description.clone()).collect()))
            (list("In no figure", self.left_out()))
            @for summaries in self.tasks.chunk_by(|one, next| one.task == next.task) {
                section {
                    h2 {
                        "Task " (summaries[0].task.as_deref().unwrap_or_default())
                    }
                    (table(summaries))
                }
            }
        }
    }
}

/// A dot for each variant's mean and a bar for its interval, on an axis that starts at zero.
fn panel(measure: &Measure, summaries: &[Summary]) -> Markup {
    let highs = summaries
        .iter()
        .filter_map(measure.read)
        .map(|it| it.interval.map_or(it.mean, |[_, high]| high));
    let end = if measure.is_share {
        1.0
    } else {
        highs.fold(f64::MIN_POSITIVE, f64::max)
    };
    let x = |value: f64| format!("{:.1}", WIDTH * value / end);
    let bottom = ROW * summaries.len();
    html! {
        figure {
            h3 { (measure.title) }
            svg viewBox={ "-8 0 " (WIDTH + 16.0) " " (bottom + 20) } role="img"
                aria-label=(measure.title) {
                @for (row, summary) in summaries.iter().enumerate() {
                    @let y = row * ROW + 32;
                    @let found = (measure.read)(summary);
                    text x="0" y=(y - 12) { (summary.variant) }
                    text.end x=(WIDTH) y=(y - 12) {
                        (found.map_or("no data".to_owned(), |it| (measure.write)(it.mean)))
                    }
                    line.track x1="0" x2=(WIDTH) y1=(y) y2=(y) {}
                    @if let Some(Mean { mean, interval }) = found {
                        @if let Some([low, high]) = interval {
                            line.interval x1=(x(low)) x2=(x(high)) y1=(y) y2=(y) {}
                        }
                        circle cx=(x(mean)) cy=(y) r="5" {}
                    }
                }
                text.axis x="0" y=(bottom + 12) { "0" }
                text.axis.end x=(WIDTH) y=(bottom + 12) { ((measure.write)(end)) }
            }
        }
    }
}

fn table(summaries: &[Summary]) -> Markup {
    html! {
        table {
            thead { tr { @for heading in Comparison::HEADINGS { th { (heading) } } } }
            tbody {
                @for summary in summaries { tr { @for cell in summary.cells() { td { (cell) } } } }
            }
        }
    }
}

fn list(heading: &str, lines: Vec<String>) -> Markup {
    html! {
        @if !lines.is_empty() {
            section { h2 { (heading) } ul { @for line in lines { li { (line) } } } }
        }
    }
}

fn pass_rate(Summary { passed, .. }: &Summary) -> Option<Mean> {
    Some(Mean {
        mean: passed.rate?,
        interval: Some(passed.interval),
    })
}
