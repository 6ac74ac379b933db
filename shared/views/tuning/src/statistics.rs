//! Estimates with their 95% intervals.

use std::fmt;

use serde::Serialize;

/// The 97.5th percentile of the standard normal distribution.
const Z: f64 = 1.959_963_984_540_054;

/// How often something happened.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Rate {
    pub count: usize,
    pub of: usize,
    /// From 0 to 1, and null if there were no trials.
    pub rate: Option<f64>,
    /// Wilson's 95% interval, which stays honest for few trials and for rates of 0 and 1.
    pub interval: [f64; 2],
}

impl Rate {
    pub fn new(count: usize, of: usize) -> Self {
        if of == 0 {
            return Self {
                count,
                of,
                rate: None,
                interval: [0.0, 1.0],
            };
        }
        let hits = count as f64;
        let trials = of as f64;
        let centre = (hits + Z * Z / 2.0) / (trials + Z * Z);
        let margin = Z * (hits * (trials - hits) / trials + Z * Z / 4.0).sqrt() / (trials + Z * Z);
        let interval = [
            if count == 0 { 0.0 } else { centre - margin },
            if count == of { 1.0 } else { centre + margin },
        ];
        Self {
            count,
            of,
            rate: Some(hits / trials),
            interval,
        }
    }
}

impl fmt::Display for Rate {
    /// Such as `2 of 21, 10% (3% to 29%)`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.count, self.of)?;
        let [low, high] = self.interval.map(|bound| 100.0 * bound);
        self.rate.map_or(Ok(()), |rate| {
            write!(f, ", {:.0}% ({low:.0}% to {high:.0}%)", 100.0 * rate)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_the_textbook_values() {
        let bounds = |count, of| {
            Rate::new(count, of)
                .interval
                .map(|bound| format!("{bound:.4}"))
        };
        assert_eq!(bounds(81, 263), ["0.2553", "0.3662"]);
        assert_eq!(bounds(1, 29), ["0.0061", "0.1718"]);
        assert_eq!(bounds(0, 20), ["0.0000", "0.1611"]);
        assert_eq!(bounds(20, 20), ["0.8389", "1.0000"]);
    }

    #[test]
    fn no_trials_give_no_rate() {
        assert_eq!(
            [Rate::new(0, 0).to_string(), Rate::new(2, 21).to_string()],
            ["0 of 0", "2 of 21, 10% (3% to 29%)"]
        );
    }
}
