//! `governor prune`.

use bytesize::ByteSize;
use governor_engine::{Access, Retention};
use governor_trial::Log;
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
    /// Only say what would be erased, and set no limit
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let mut engine =
            app.without_prices().open(if self.dry_run { Access::ReadOnly } else { Access::Create })?;
        let before = if self.off { Retention::default() } else { retention::read(app)? };
        let limits = Retention {
            keep_days: self.keep_days.or(before.keep_days),
            max_bytes: self.max_size.or(before.max_bytes),
        };
        if !self.dry_run {
            retention::write(app, limits)?;
            if limits != Retention::default() {
                engine.maintenance().finish_erasure()?;
            }
        }
        let plan = engine.plan_pruning(limits, now())?;
        if let Some(least) = plan.least_bytes {
            tell!(
                "warning: the journal cannot get smaller than about {}, so nothing is erased for the limit on size. The rest \
                 is events, and the texts of sessions that are active or have no times. `governor forget --drop` \
                 removes events too, with their costs",
                bytes(least),
            );
        }
        let (sessions, size) = if self.dry_run {
            (plan.sessions.len(), plan.bytes)
        } else {
            if !plan.sessions.is_empty() {
                let sessions = count(plan.sessions.len(), "session");
                tell!("Forgetting the texts of {sessions}, which leaves about {}.", bytes(plan.bytes));
            }
            // The logs go first, because after an interruption no later plan would name their sessions.
            for log in Log::all(&app.journal_path()?) {
                if log.session.as_ref().is_some_and(|session| plan.sessions.contains(session)) {
                    log.delete()?;
                }
            }
            let pruned = engine.maintenance().prune(&plan, now())?;
            (pruned.len(), engine.journal().size()?)
        };
        let line = json!({
            "sessions": sessions, "bytes": size, "keepDays": limits.keep_days, "maxBytes": limits.max_bytes,
            "leastBytes": plan.least_bytes, "dryRun": self.dry_run,
        });
        let sessions = count(sessions, "session");
        let text = if self.dry_run {
            format!("Would forget the texts of {sessions}, which leaves about {}.", bytes(size))
        } else {
            format!(
                "Forgot the texts of {sessions}. The journal has {}, and {}.",
                bytes(size),
                retention::describe(limits)
            )
        };
        out.json_or_line(&line, text)
    }
}

/// A number without a unit is refused, because a size in bytes that was meant in megabytes would erase everything.
fn size(text: &str) -> Result<u64, &'static str> {
    let size = if text.contains(char::is_alphabetic) { text.parse().ok() } else { None };
    size.map(|ByteSize(size)| size)
        .filter(|size| *size > 0)
        .ok_or("give a size with its unit, such as 500MB or 2GB")
}
