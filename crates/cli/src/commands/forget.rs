//! `governor forget`.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use governor_audit::{DateError, TimeZone};
use governor_core::text::Digest;
use governor_core::{SessionId, Timestamp};
use governor_engine::{Access, Engine, Erasure, Error, Forget, Loss, Maintenance, Selection};
use governor_trial::Log;
use serde_json::json;

use super::search::pattern;
use crate::app::{App, now};
use crate::escape::inline;
use crate::failure::{Failure, Outcome, Status};
use crate::format::{bytes, count};
use crate::journal::{find_session_to_change, open_session, open_whole};
use crate::last::describe;
use crate::terminal::Out;

/// A shorter `--matching` text is blocked only as a whole text, because others hold it by chance.
const SHORTEST_MATCH: usize = 6;
/// Likewise for the text of a ref, which the user has not chosen for being rare.
const SHORTEST_REF_TEXT: usize = 20;
/// How many of the sessions that still hold text are named in the terminal.
const HOLDERS_SHOWN: usize = 20;

/// Erase the text of sessions, or single texts from every session, for good
///
/// Events stay, and still verify. A session's sub-agents are forgotten with it. A text that another session also holds
/// stays, and that session is named. A single text that you erase is not stored again.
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
    /// Erase nothing, and let what you have erased be stored again when it next comes
    #[arg(long, group = "chosen", conflicts_with_all = ["drop", "dry_run"])]
    allow_again: bool,
    /// Remove the sessions' events too, leaving only a record of each id and head. They are not imported again
    #[arg(long)]
    drop: bool,
    /// Only say what would be erased
    #[arg(long)]
    dry_run: bool,
}

/// What the user has named.
#[derive(Default)]
struct Chosen {
    selection: Selection,
    /// The texts of `--matching` and of refs, which must not come back.
    phrases: Vec<String>,
    /// The named sessions that are dropped already. That erasure may have been interrupted.
    dropped: Vec<SessionId>,
}

/// What was erased, or would be.
struct Report {
    /// Each session that was chosen, as the user can recognise it.
    sessions: Vec<String>,
    erasure: Erasure,
    logs: usize,
    /// The other sessions that hold some of the same texts, each with how many.
    holders: Vec<(SessionId, usize)>,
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
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let app = &app.without_prices();
        if self.allow_again {
            app.open(Access::Existing)?.maintenance().unblock_all()?;
            return out.json_or_line(
                &json!({"allowedAgain": true}),
                "Erased texts are stored again when they next come.",
            );
        }
        let mut chosen = self.choose(app)?;
        let mut engine = app.open(if self.dry_run { Access::ReadOnly } else { Access::Existing })?;
        if !self.dry_run {
            self.block(&engine.maintenance(), &chosen)?;
        }
        if let Some(text) = &self.matching {
            // This comes after `block`, so that it also finds what a live session has only just stored.
            chosen.selection.texts = pattern(text, false)?.find_in(&engine).map_err(explain)?;
        }
        let report = self.erase(app, &mut engine, &chosen)?;
        chosen.selection.sessions.sort();
        let sessions = &chosen.selection.sessions;
        if out.wants_json {
            self.print_json(sessions, &report, out)?;
        } else {
            self.print(&report, &chosen.dropped, out)?;
        }
        for child in engine.sessions()?.iter().filter(|session| !sessions.contains(&session.id)) {
            if let Some(parent) = child.summary.parent.as_ref().filter(|parent| sessions.contains(parent)) {
                tell!("note: {} descends from {parent}, and was not named", child.id);
            }
        }
        Ok(())
    }

    fn block(&self, journal: &Maintenance<'_>, chosen: &Chosen) -> Outcome<()> {
        let shortest_part = if self.matching.is_some() { SHORTEST_MATCH } else { SHORTEST_REF_TEXT };
        for phrase in &chosen.phrases {
            journal.block(phrase, shortest_part)?;
        }
        for id in &chosen.selection.sessions {
            match journal.block_copies(id) {
                // A damaged session can still be dropped.
                Err(error) if error.is_damage() || matches!(error, Error::Unreadable { .. }) => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn choose(&self, app: &App) -> Outcome<Chosen> {
        let mut chosen = Chosen::default();
        if let Some(text) = &self.matching {
            pattern(text, false)?;
            open_whole(app)?;
            chosen.phrases.push(text.clone());
        }
        if let Some(date) = self.before {
            chosen.selection.sessions = ended_before(&open_whole(app)?, date)?;
        }
        for name in &self.names {
            let is_ref = name.trim().bytes().all(|byte| byte.is_ascii_hexdigit()) && !self.drop;
            match open_session(app, name) {
                Ok((engine, _)) => {
                    let session = find_session_to_change(app, &engine, name)?;
                    // A damaged session has no relatives that could be read, but can still be dropped.
                    let mut records = engine.other_records_of(&session).unwrap_or_default();
                    records.push(session);
                    for record in records {
                        let family = engine.family(&record.id).unwrap_or_default();
                        // The named session goes last, so that after an interruption its name still leads to the rest.
                        chosen.selection.sessions.extend(family.into_iter().rev().map(|member| member.id));
                        chosen.selection.sessions.push(record.id);
                    }
                }
                Err(unknown @ Failure::Engine(Error::UnknownSession(_))) if is_ref => {
                    let text = open_whole(app)?.recall(name, None).map_err(|error| match error {
                        Error::BadInput(_) => unknown,
                        Error::UnknownRef(_) => bad_input!("{unknown}, and no text with that ref"),
                        error => error.into(),
                    })?;
                    chosen.selection.texts.insert(Digest::of(&text));
                    chosen.phrases.push(text);
                }
                Err(Failure::Engine(Error::DroppedSession(id))) => chosen.dropped.push(id.into()),
                Err(failure) => return Err(failure),
            }
        }
        let mut seen = BTreeSet::new();
        chosen.selection.sessions.retain(|id| seen.insert(id.clone()));
        Ok(chosen)
    }

    fn erase(&self, app: &App, engine: &mut Engine, chosen: &Chosen) -> Outcome<Report> {
        let mut sessions = Vec::new();
        for id in BTreeSet::from_iter(&chosen.selection.sessions) {
            sessions.extend(engine.session(id)?.map(|session| describe(engine, &session)));
        }
        let erasure = if self.dry_run {
            engine.preview_erasure(&chosen.selection)
        } else {
            // With nothing chosen this still rewrites the file, which an earlier `forget` may have failed to do.
            engine.maintenance().erase(
                &chosen.selection,
                if self.drop { Forget::Session } else { Forget::Text },
                now(),
            )
        };
        let erasure = erasure.map_err(explain)?;

        let mut logs = Log::all(&app.journal_path()?);
        logs.retain(|log| self.covers(log, chosen, &erasure));
        if !self.dry_run {
            logs.iter().try_for_each(Log::delete)?;
        }

        let mut holders = Vec::from_iter(erasure.still_held_by.clone());
        holders.sort_by_key(|(_, shared)| Reverse(*shared));
        Ok(Report { sessions, erasure, logs: logs.len(), holders })
    }

    /// Whether a trial's log may hold what is erased.
    fn covers(&self, log: &Log, chosen: &Chosen, erasure: &Erasure) -> bool {
        let is_older = |Timestamp(date)| {
            log.written < SystemTime::UNIX_EPOCH + Duration::from_millis(date.max(0) as u64)
        };
        let belongs = match &log.session {
            Some(id) => {
                chosen.selection.sessions.contains(id)
                    || chosen.dropped.contains(id)
                    || erasure.losses.contains_key(id)
            }
            None => self.before.is_some_and(is_older),
        };
        belongs || chosen.phrases.iter().any(|phrase| log.holds(phrase))
    }

    fn print_json(&self, sessions: &[SessionId], report: &Report, out: &mut Out) -> Outcome<()> {
        let Erasure { texts, bytes, losses, .. } = &report.erasure;
        let requests: u64 = losses.values().map(|loss| loss.recorded_requests).sum();
        let holders: Vec<_> = report.holders.iter().map(|(id, _)| id).collect();
        out.json(&json!({
            "sessions": sessions, "dropped": self.drop, "dryRun": self.dry_run, "texts": texts, "bytes": bytes,
            "erasedFrom": Vec::from_iter(losses.keys()), "stillHeldBy": holders, "recordedRequests": requests,
            "trialLogs": report.logs,
        }))
    }

    fn print(
        &self,
        Report { sessions, erasure, logs, holders }: &Report,
        dropped_earlier: &[SessionId],
        out: &mut Out,
    ) -> Outcome<()> {
        let [forgot, dropped, erased] = if self.dry_run {
            ["would forget", "would drop", "would erase"]
        } else {
            ["forgot", "dropped", "erased"]
        };
        for id in dropped_earlier {
            writeln!(out, "{} was dropped already", inline(id.as_str()))?;
        }
        for session in sessions {
            writeln!(out, "{} {session}", if self.drop { dropped } else { forgot })?;
        }
        for (id, Loss { texts, recorded_requests }) in &erasure.losses {
            write!(out, "{erased} {} of {}", count(texts.len(), "text"), inline(id.as_str()))?;
            if *recorded_requests > 0 {
                write!(out, ", with the bodies of its {}", count(*recorded_requests, "recorded request"))?;
            }
            writeln!(out)?;
        }
        let has_sessions = !sessions.is_empty() || !dropped_earlier.is_empty();
        if has_sessions || !erasure.losses.is_empty() {
            writeln!(out, "{erased} {}, {}", count(erasure.texts, "text"), bytes(erasure.bytes))?;
            if !has_sessions && !self.dry_run {
                out.line("No session stores that text again, until `governor forget --allow-again`.")?;
            }
        } else if self.before.is_some() {
            out.line("no session ended before then")?;
        } else {
            out.line("no session holds that text")?;
        }
        if *logs > 0 {
            writeln!(out, "{erased} the output of {} of trials", count(*logs, "run"))?;
        }
        print_holders(holders, out)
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
