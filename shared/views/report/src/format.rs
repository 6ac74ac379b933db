//! Figures in few characters.

use jiff::Timestamp;
use triyoke_domain::Usd;

pub fn dollars(amount: Option<f64>) -> String {
    amount.map_or("unknown".to_owned(), |amount| {
        Usd::from_dollars(amount).to_string()
    })
}

pub fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        _ if seconds < 9.95 => format!("{seconds:.1}s"),
        whole @ ..60 => format!("{whole}s"),
        whole @ ..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        whole => format!("{}h {:02}m", whole / 3600, whole / 60 % 60),
    }
}

pub fn tokens(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        1000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

pub fn commit(id: &str) -> String {
    format!("{id:.8}")
}

/// A rubric line's name in words, such as `visual design`.
pub fn words(name: &str) -> String {
    name.replace('_', " ")
}

pub(crate) fn timestamp(rfc3339: &str) -> Timestamp {
    rfc3339.parse().unwrap_or_default()
}
