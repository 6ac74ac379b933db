//! Figures as Markdown tables.

use std::time::Duration;

#[derive(Default)]
pub struct Targets(Vec<Vec<String>>);

/// What Triyoke's figure must be, as a multiple of the one that it is compared with.
#[derive(Clone, Copy)]
pub enum Goal {
    AtMost(f64),
    AtLeast(f64),
}

impl Targets {
    pub fn compare(
        &mut self,
        measure: &str,
        unit: &str,
        ours: f64,
        (name, theirs): (&str, f64),
        goal: Goal,
    ) {
        let ratio = ours / theirs;
        let (target, met) = match goal {
            Goal::AtMost(most) => (format!("at most {most:.2}"), ratio <= most),
            Goal::AtLeast(least) => (format!("at least {least:.2}"), ratio >= least),
        };
        let ours = amount(ours, unit);
        let theirs = format!("{} ({name})", amount(theirs, unit));
        let met = if met { "yes" } else { "**no**" };
        self.0.push(vec![
            measure.to_owned(),
            ours,
            theirs,
            format!("{ratio:.2}"),
            target,
            met.to_owned(),
        ]);
    }

    pub fn limit(&mut self, measure: &str, unit: &str, ours: f64, limit: f64) {
        self.compare(measure, unit, ours, ("limit", limit), Goal::AtMost(1.0));
    }

    pub fn print(self) {
        print(
            &[
                "Measure",
                "Triyoke",
                "Compared with",
                "Ratio",
                "Target",
                "Met",
            ],
            self.0,
        );
    }
}

pub fn print(heads: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    println!(
        "| {} |\n|{}",
        heads.join(" | "),
        " --- |".repeat(heads.len())
    );
    rows.into_iter()
        .for_each(|row| println!("| {} |", row.join(" | ")));
    println!();
}

/// A row of a name and figures, each with its unit.
pub fn row<const N: usize>(name: &str, figures: [(f64, &str); N]) -> Vec<String> {
    [name.to_owned()]
        .into_iter()
        .chain(figures.map(|(value, unit)| amount(value, unit)))
        .collect()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

fn amount(value: f64, unit: &str) -> String {
    let decimals = match value {
        _ if value >= 100.0 || value.fract() == 0.0 => 0,
        10.0.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$} {unit}").trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_judged_by_the_ratio_before_it_is_rounded() {
        let mut targets = Targets::default();
        targets.compare("Time", "ms", 5.01, ("peer", 10.0), Goal::AtMost(0.5));
        targets.compare("Rate", "", 300.0, ("peer", 112.4), Goal::AtLeast(2.0));
        assert_eq!(
            targets.0[0],
            [
                "Time",
                "5.01 ms",
                "10 ms (peer)",
                "0.50",
                "at most 0.50",
                "**no**"
            ]
        );
        assert_eq!(
            targets.0[1],
            ["Rate", "300", "112 (peer)", "2.67", "at least 2.00", "yes"]
        );
    }
}
