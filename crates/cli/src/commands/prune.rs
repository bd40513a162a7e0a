//! `governor prune`.

use governor_engine::{Access, Retention};
use serde_json::json;

use crate::app::{App, now};
use crate::escape::tell;
use crate::failure::{Outcome, Status};
use crate::format::{bytes, count};
use crate::retention;
use crate::terminal::Out;

const UNITS: [(&str, f64); 8] = [
    ("b", 1.0),
    ("kb", 1e3),
    ("mb", 1e6),
    ("gb", 1e9),
    ("tb", 1e12),
    ("kib", 1_024.0),
    ("mib", 1_048_576.0),
    ("gib", 1_073_741_824.0),
];

/// Limit how long the journal keeps texts, or how large it grows
///
/// It forgets the texts of the oldest sessions now, as `forget` does, and the journal goes on doing so by itself. Events and
/// costs stay. Without a flag, it applies the limits that are set.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Keep a session's texts for this many days after its last event
    #[arg(long, value_name = "DAYS", value_parser = clap::value_parser!(u32).range(1..))]
    keep_days: Option<u32>,
    /// Forget the oldest texts while the journal is larger than this, such as 500MB or 2GB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_size: Option<u64>,
    /// Remove both limits
    #[arg(long, conflicts_with_all = ["keep_days", "max_size"])]
    off: bool,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let mut engine = app.open(Access::Create)?;
        let before = if self.off { Retention::default() } else { retention::read(app)? };
        let limits = Retention {
            keep_days: self.keep_days.or(before.keep_days),
            max_bytes: self.max_size.or(before.max_bytes),
        };
        retention::write(app, limits)?;
        let (sessions, size) = (engine.prune(limits, now())?, engine.journal().size()?);
        if app.json {
            out.json(&json!({"sessions": sessions, "bytes": size, "keepDays": limits.keep_days, "maxBytes": limits.max_bytes}))?;
        } else {
            let (sessions, limits) = (count(sessions, "session"), retention::describe(limits));
            out.line(format_args!(
                "Forgot the texts of {sessions}. The journal has {}, and {limits}.",
                bytes(size)
            ))?;
        }
        if limits.max_bytes.is_some_and(|max_bytes| size > max_bytes) {
            tell(
                "note: the rest is events, and the texts of sessions that are active or have no times. `governor forget --drop` removes events too, with their costs",
            );
        }
        Ok(Status::Fine)
    }
}

/// A number without a unit is refused, because a size in bytes that was meant in megabytes would erase everything.
fn size(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let factor = UNITS
        .iter()
        .find(|(name, _)| !unit.is_empty() && (*name == unit || name.strip_suffix('b') == Some(unit)));
    let size =
        number.trim().parse::<f64>().ok().zip(factor).map(|(number, (_, factor))| (number * factor) as u64);
    size.filter(|size| *size > 0).ok_or("give a size with its unit, such as 500MB or 2GB")
}
