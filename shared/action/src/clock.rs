//! What a `clock` action does to the time.

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

use crate::fields::Fields;

/// 1980 to 2100. Programs take times outside it for errors.
const SECONDS: std::ops::Range<i64> = 315_532_800..4_102_444_800;

#[derive(Debug, Clone, PartialEq)]
pub enum ClockChange {
    Set(Timestamp),
    /// With the duration as it was written.
    Advance(SignedDuration, String),
}

impl ClockChange {
    /// The time that follows `now`.
    pub fn after(&self, now: Timestamp) -> Result<Timestamp, String> {
        let time = match self {
            Self::Set(time) => Some(*time),
            Self::Advance(by, _) => now.checked_add(*by).ok(),
        };
        time.filter(|time| SECONDS.contains(&time.as_second()))
            .ok_or_else(|| "the clock runs only from 1980 to 2099".into())
    }

    pub(crate) fn read(fields: &mut Fields) -> Result<Self, String> {
        match (fields.label("set")?, fields.label("advance")?) {
            (Some(time), None) => {
                let advice = "`set` must be a time with its zone, such as 2027-03-01T09:00:00Z";
                let time = time.trim().parse().map_err(|_| advice)?;
                Self::Set(time).after(time).map(Self::Set)
            }
            (None, Some(written)) => {
                let span = written.trim().parse::<Span>().ok();
                let by =
                    span.and_then(|it| it.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
                let advice = r#"`advance` must be a time such as "90m", "25h" or "7d"; for months, use `set`"#;
                let by = by.filter(SignedDuration::is_positive).ok_or(advice)?;
                Ok(Self::Advance(by, written.trim().to_owned()))
            }
            _ => Err("takes either `set` or `advance`".into()),
        }
    }

    pub(crate) fn words(&self) -> String {
        match self {
            Self::Set(time) => {
                format!(
                    "Set the clock to {}",
                    time.strftime("%A %-d %B %Y, %H:%M:%S UTC")
                )
            }
            Self::Advance(_, written) => {
                let written: Vec<&str> = written.split_whitespace().collect();
                format!("Let {} pass", written.join(" "))
            }
        }
    }
}
