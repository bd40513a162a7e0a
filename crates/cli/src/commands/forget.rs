//! `governor forget`.

use chrono::{DateTime, NaiveDate, NaiveTime};
use governor_core::{SessionId, Timestamp};
use governor_engine::{Access, Engine, Erasure, Error, Forget};
use serde_json::json;

use crate::app::{App, now};
use crate::failure::{Failure, Outcome, Status};
use crate::format::{bytes, count};
use crate::terminal::{Out, inline, tell};

/// Erase the text of sessions from the journal, for good
///
/// Their events stay, and still verify. Text that another session also holds stays too.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("chosen").required(true))]
pub(crate) struct Args {
    /// The sessions to forget
    #[arg(value_name = "SESSION", group = "chosen")]
    sessions: Vec<String>,
    /// Forget every session that ended before this day (UTC) or RFC 3339 time
    #[arg(long, value_name = "DATE", group = "chosen", value_parser = parse_date)]
    before: Option<Timestamp>,
    /// Remove their events too, leaving only a record of each id and head
    #[arg(long)]
    drop: bool,
    /// Only list the sessions
    #[arg(long)]
    dry_run: bool,
}

fn parse_date(text: &str) -> Result<Timestamp, &'static str> {
    let day = text.parse::<NaiveDate>().map(|day| day.and_time(NaiveTime::MIN).and_utc());
    let time = day.or_else(|_| DateTime::parse_from_rfc3339(text).map(|time| time.to_utc()));
    time.map(|time| Timestamp(time.timestamp_millis()))
        .map_err(|_| "write it as 2026-01-31 or 2026-01-31T12:00:00Z")
}

fn explain(error: Error) -> Failure {
    if !error.is_damage() {
        return error.into();
    }
    let advice =
        "Nothing was erased. A damaged session can only be dropped: `governor forget --drop SESSION`";
    Failure::Other(Status::CheckFailed, format!("{error}. {advice}"))
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let mut engine = app.open(Access::Existing)?;
        let chosen = self.chosen(&engine)?;
        let what = if self.drop { Forget::Session } else { Forget::Text };
        let erased = if self.dry_run {
            Erasure::default()
        } else {
            engine.forget(&chosen, what, now()).map_err(explain)?
        };
        if app.json {
            let Erasure { texts, bytes, .. } = erased;
            out.json(&json!({"sessions": chosen, "dropped": self.drop, "dryRun": self.dry_run, "texts": texts, "bytes": bytes}))?;
        } else {
            let verb = [["forgot", "dropped"], ["would forget", "would drop"]][usize::from(self.dry_run)]
                [usize::from(self.drop)];
            chosen.iter().try_for_each(|id| out.line(format_args!("{verb} {}", inline(id.as_str()))))?;
            if chosen.is_empty() {
                out.line("no session ended before then")?;
            } else if !self.dry_run {
                out.line(format_args!("erased {}, {}", count(erased.texts, "text"), bytes(erased.bytes)))?;
            }
        }
        for child in engine.sessions()?.iter().filter(|session| !chosen.contains(&session.id)) {
            if let Some(parent) = child.summary.parent.as_ref().filter(|parent| chosen.contains(parent)) {
                tell(format_args!("note: {} descends from {parent}, and was not named", child.id));
            }
        }
        Ok(Status::Fine)
    }

    fn chosen(&self, engine: &Engine) -> Outcome<Vec<SessionId>> {
        let mut chosen: Vec<_> = match self.before {
            Some(date) => {
                let (undated, dated): (Vec<_>, _) = engine
                    .sessions()?
                    .into_iter()
                    .partition(|session| session.summary.updated == Timestamp(0));
                if !undated.is_empty() {
                    tell(format_args!("note: passed over {} with no times", count(undated.len(), "session")));
                }
                dated
                    .into_iter()
                    .filter(|session| session.summary.updated < date)
                    .map(|session| session.id)
                    .collect()
            }
            None => {
                self.sessions.iter().map(|name| Ok(engine.find_session(name)?.id)).collect::<Outcome<_>>()?
            }
        };
        chosen.sort();
        chosen.dedup();
        Ok(chosen)
    }
}
