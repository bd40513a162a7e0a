//! `governor prune`.

use bytesize::ByteSize;
use governor_engine::{Access, Retention};
use serde_json::json;

use crate::app::{App, now};
use crate::failure::Outcome;
use crate::format::{bytes, count};
use crate::retention;
use crate::terminal::Out;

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
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let mut engine = app.open(Access::Create)?;
        let before = if self.off { Retention::default() } else { retention::read(app)? };
        let limits = Retention {
            keep_days: self.keep_days.or(before.keep_days),
            max_bytes: self.max_size.or(before.max_bytes),
        };
        retention::write(app, limits)?;
        let (sessions, size) = (engine.prune(limits, now())?, engine.journal().size()?);
        let line = json!({"sessions": sessions, "bytes": size, "keepDays": limits.keep_days, "maxBytes": limits.max_bytes});
        let (sessions, kept) = (count(sessions, "session"), retention::describe(limits));
        out.json_or_line(
            &line,
            format!("Forgot the texts of {sessions}. The journal has {}, and {kept}.", bytes(size)),
        )?;
        if limits.max_bytes.is_some_and(|max_bytes| size > max_bytes) {
            tell!(
                "note: the rest is events, and the texts of sessions that are active or have no times. `governor forget --drop` removes events too, with their costs",
            );
        }
        Ok(())
    }
}

/// A number without a unit is refused, because a size in bytes that was meant in megabytes would erase everything.
fn size(text: &str) -> Result<u64, &'static str> {
    let size = text.parse().ok().filter(|_| text.contains(char::is_alphabetic));
    size.map(|ByteSize(size)| size)
        .filter(|size| *size > 0)
        .ok_or("give a size with its unit, such as 500MB or 2GB")
}
