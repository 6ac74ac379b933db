//! The mean of a few measurements that cannot be negative.

use serde::Serialize;

/// The 97.5th percentiles of Student's t, for 1 to 10 degrees of freedom.
const T: [f64; 10] = [
    12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228,
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Mean {
    pub mean: f64,
    /// Student's 95% interval, cut to what is possible. There is none unless the measurements
    /// differ, since it rests on their spread: a few that agree do not show that all would.
    pub interval: Option<[f64; 2]>,
}

impl Mean {
    /// `most` is the highest value that there can be.
    pub fn of(values: &[f64], most: f64) -> Option<Self> {
        let count = values.len() as f64;
        let freedom = values.len().checked_sub(1)?;
        let mean = values.iter().sum::<f64>() / count;
        let interval = values.iter().any(|value| *value != values[0]).then(|| {
            let variance = values
                .iter()
                .map(|value| (value - mean).powi(2))
                .sum::<f64>()
                / freedom as f64;
            let margin = student(freedom) * (variance / count).sqrt();
            [(mean - margin).max(0.0), (mean + margin).min(most)]
        });
        Some(Self { mean, interval })
    }
}

/// Beyond the table, the first terms of its expansion around the normal distribution are good to
/// three digits.
fn student(freedom: usize) -> f64 {
    let expansion = |freedom: f64| 1.96 + 2.372 / freedom + 2.823 / freedom.powi(2);
    T.get(freedom - 1)
        .copied()
        .unwrap_or_else(|| expansion(freedom as f64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_the_textbook_values() {
        let interval = Mean::of(&[10.0, 12.0, 14.0], f64::MAX)
            .unwrap()
            .interval
            .unwrap();
        assert_eq!(
            interval.map(|bound| format!("{bound:.2}")),
            ["7.03", "16.97"]
        );
        assert_eq!(
            [11, 20, 120].map(|freedom| format!("{:.2}", student(freedom))),
            ["2.20", "2.09", "1.98"]
        );
    }

    #[test]
    fn too_few_measurements_claim_no_precision() {
        assert_eq!(Mean::of(&[], 1.0), None);
        assert_eq!(
            Mean::of(&[0.5], 1.0),
            Some(Mean {
                mean: 0.5,
                interval: None
            })
        );
        assert_eq!(
            Mean::of(&[0.0, 1.0], 1.0),
            Some(Mean {
                mean: 0.5,
                interval: Some([0.0, 1.0])
            })
        );
    }

    #[test]
    fn measurements_that_all_agree_give_no_interval() {
        for value in [0.0, 0.1, 1.0] {
            assert_eq!(Mean::of(&[value; 3], 1.0).unwrap().interval, None);
        }
    }
}
