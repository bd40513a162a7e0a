//! `governor forget`.

use std::cmp::Reverse;

use governor_audit::{DateError, TimeZone};
use governor_core::text::Digest;
use governor_core::{SessionId, Timestamp};
use governor_engine::{Access, Engine, Error, Forget, Loss, Selection};
use serde_json::json;

use super::search::pattern;
use crate::app::{App, now};
use crate::escape::inline;
use crate::failure::{Failure, Outcome, Status};
use crate::format::{bytes, count};
use crate::journal::{open_session, open_whole};
use crate::terminal::Out;

/// How many of the sessions that still hold text are named in the terminal.
const HOLDERS_SHOWN: usize = 20;

/// Erase the text of sessions, or single texts from every session, for good
///
/// Events stay, and still verify. A session's text that another session also holds stays too, and that session is
/// named.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("chosen").required(true))]
pub(crate) struct Args {
    /// The sessions to forget, or the refs of texts to erase everywhere
    #[arg(value_name = "SESSION|REF", group = "chosen")]
    names: Vec<String>,
    /// Forget every session that ended before this day (UTC) or RFC 3339 time
    #[arg(long, value_name = "DATE", group = "chosen", value_parser = parse_date)]
    before: Option<Timestamp>,
    /// Erase every text that holds this one, such as a leaked secret
    #[arg(long, value_name = "TEXT", group = "chosen", conflicts_with = "drop", allow_hyphen_values = true)]
    matching: Option<String>,
    /// Remove the sessions' events too, leaving only a record of each id and head. They are not imported again
    #[arg(long)]
    drop: bool,
    /// Only say what would be erased
    #[arg(long)]
    dry_run: bool,
}

fn parse_date(text: &str) -> Result<Timestamp, DateError> {
    TimeZone::utc().span_of(text).map(|(first, _)| first)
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
        let selection = self.choose(app)?;
        let Selection { sessions, texts } = &selection;
        let mut engine = app.open(if self.dry_run { Access::ReadOnly } else { Access::Existing })?;
        let their_texts = engine.texts_of(sessions)?;
        // With nothing chosen this still rewrites the file, which an earlier `forget` may have failed to do.
        let erased = match self.dry_run {
            true => engine.preview_erasure(&selection),
            false => engine.erase(&selection, if self.drop { Forget::Session } else { Forget::Text }, now()),
        };
        let erased = erased.map_err(explain)?;
        let affected = &erased.losses;
        let mut holders = Vec::from_iter(engine.holders(&(&their_texts - texts))?);
        holders.retain(|(holder, _)| !sessions.contains(holder));
        holders.sort_by_key(|(_, shared)| Reverse(*shared));

        if out.wants_json {
            let requests: u64 = affected.values().map(|loss| loss.recorded_requests).sum();
            let (affected, holders) =
                (Vec::from_iter(affected.keys()), Vec::from_iter(holders.iter().map(|(id, _)| id)));
            out.json(&json!({
                "sessions": sessions, "dropped": self.drop, "dryRun": self.dry_run, "texts": erased.texts,
                "bytes": erased.bytes, "erasedFrom": affected, "stillHeldBy": holders,
                "recordedRequests": requests,
            }))?;
        } else {
            let [forgot, dropped, erased_from] = if self.dry_run {
                ["would forget", "would drop", "would erase"]
            } else {
                ["forgot", "dropped", "erased"]
            };
            for id in sessions {
                writeln!(out, "{} {}", if self.drop { dropped } else { forgot }, inline(id.as_str()))?;
            }
            for (id, Loss { texts, recorded_requests }) in affected {
                let requests = match recorded_requests {
                    0 => String::new(),
                    _ => {
                        format!(", with the bodies of its {}", count(*recorded_requests, "recorded request"))
                    }
                };
                writeln!(
                    out,
                    "{erased_from} {} of {}{requests}",
                    count(texts.len(), "text"),
                    inline(id.as_str())
                )?;
            }
            if sessions.is_empty() && affected.is_empty() {
                out.line(if self.before.is_some() {
                    "no session ended before then"
                } else {
                    "no session holds that text"
                })?;
            } else {
                writeln!(out, "{erased_from} {}, {}", count(erased.texts, "text"), bytes(erased.bytes))?;
            }
            print_holders(&holders, out)?;
        }
        for child in engine.sessions()?.iter().filter(|session| !sessions.contains(&session.id)) {
            if let Some(parent) = child.summary.parent.as_ref().filter(|parent| sessions.contains(parent)) {
                tell!("note: {} descends from {parent}, and was not named", child.id);
            }
        }
        Ok(Status::Fine)
    }

    fn choose(&self, app: &App) -> Outcome<Selection> {
        let mut chosen = Selection::default();
        if let Some(text) = &self.matching {
            chosen.texts = pattern(text, false)?.find_in(&open_whole(app)?).map_err(explain)?;
        }
        if let Some(date) = self.before {
            chosen.sessions = ended_before(&open_whole(app)?, date)?;
        }
        for name in &self.names {
            let is_ref = name.trim().bytes().all(|byte| byte.is_ascii_hexdigit()) && !self.drop;
            match open_session(app, name) {
                Ok((engine, session)) => {
                    // A corrected import holds the same text as the session that it replaces.
                    chosen
                        .sessions
                        .extend(engine.rollup(&session.id).ok().and_then(|rollup| rollup.replaced_by));
                    chosen.sessions.push(session.id);
                }
                Err(unknown @ Failure::Engine(Error::UnknownSession(_))) if is_ref => {
                    match open_whole(app)?.recall(name, None) {
                        Ok(text) => _ = chosen.texts.insert(Digest::of(text)),
                        Err(Error::BadInput(_)) => return Err(unknown),
                        Err(Error::UnknownRef(_)) => {
                            return Err(bad_input!("{unknown}, and no text with that ref"));
                        }
                        Err(error) => return Err(error.into()),
                    }
                }
                Err(failure) => return Err(failure),
            }
        }
        chosen.sessions.sort();
        chosen.sessions.dedup();
        Ok(chosen)
    }
}

fn ended_before(engine: &Engine, date: Timestamp) -> Outcome<Vec<SessionId>> {
    let (undated, dated): (Vec<_>, _) =
        engine.sessions()?.into_iter().partition(|session| session.summary.updated == Timestamp(0));
    if !undated.is_empty() {
        tell!("note: passed over {} with no times", count(undated.len(), "session"));
    }
    Ok(dated.into_iter().filter(|session| session.summary.updated < date).map(|session| session.id).collect())
}

fn print_holders(holders: &[(SessionId, usize)], out: &mut Out) -> Outcome<()> {
    for (id, shared) in holders.iter().take(HOLDERS_SHOWN) {
        writeln!(out, "{} still holds {} of these", inline(id.as_str()), count(*shared, "text"))?;
    }
    if holders.len() > HOLDERS_SHOWN {
        writeln!(out, "and so do {} more, which --json lists", holders.len() - HOLDERS_SHOWN)?;
    }
    if !holders.is_empty() {
        out.line(
            "To erase a text from every session: governor forget REF, or governor forget --matching TEXT",
        )?;
    }
    Ok(())
}
