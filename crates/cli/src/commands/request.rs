//! `governor request`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use governor_core::input::Ability;
use governor_core::{SessionId, Tokens};
use governor_engine::exchange::{Purpose, RecordedExchange, Version};
use governor_engine::{Access, Body, Engine, Fact};
use governor_import::read_bundles;
use governor_proxy::{Recording, RequestChange};
use serde_json::json;

use crate::app::App;
use crate::failure::Outcome;
use crate::format::{count, time};
use crate::policies;
use crate::terminal::{Out, inline};

/// Print a request that the proxy recorded, byte for byte, as the provider got it
///
/// Without N, it lists the requests of any session, each with the event at which it was made.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, a unique prefix, `last`, or a bundle
    session: String,
    /// The request's number, from 1
    #[arg(value_name = "N", value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    number: Option<usize>,
    /// As the host sent it, before the governor's edits
    #[arg(long, requires = "number")]
    original: bool,
    /// As another policy would have sent it: a file, or default, careful, lean or off
    #[arg(long, value_name = "POLICY", requires = "number", conflicts_with_all = ["original", "diff", "reply"])]
    policy: Option<PathBuf>,
    /// Say where it first differs from the request before, and what that cost
    #[arg(long, requires = "number")]
    diff: bool,
    /// Print the provider's reply instead
    #[arg(long, requires = "number", conflicts_with_all = ["original", "diff"])]
    reply: bool,
    /// Also count side requests, such as for a title, and attempts that the provider rejected
    #[arg(long)]
    all: bool,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let (mut engine, id) = self.open(app)?;
        let mut recording = Recording::new(engine.export(&id)?)?;
        let listed: Vec<_> = if self.all {
            recording.exchanges.all().to_vec()
        } else {
            recording.exchanges.turns().cloned().collect()
        };
        if listed.is_empty() && self.number.is_none() {
            return list_unrecorded(&engine, &id, out);
        } else if listed.is_empty() {
            return Err(bad_input!(
                "session {id} has no recorded request: only `governor run` and `governor proxy` record them"
            ));
        }
        let Some(number) = self.number else {
            return list(&recording, &listed, &engine.request_events(&id)?, out);
        };
        let past_the_end = || bad_input!("session {id} has only {}", count(listed.len(), "request"));
        let recorded = listed.get(number - 1).ok_or_else(past_the_end)?;
        let version = if self.original { Version::Original } else { Version::Sent };

        if self.diff {
            let Some(earlier) = listed[..number - 1].last() else {
                return Err(bad_input!("request 1 has no request before it to compare it with"));
            };
            let change = recording.change(earlier, recorded, version)?;
            let usage = recording.usage(earlier)?.zip(recording.usage(recorded)?);
            return show_change(number, change, usage.map(|(earlier, later)| (earlier.prompt(), later)), out);
        }
        let body = match &self.policy {
            Some(policy) => {
                let had_recall = engine.current(&id)?.governor().setup().can.contains(&Ability::Recall);
                recording.body_under(
                    recorded,
                    Engine::in_memory()?.with_policies(policies::read(policy)?),
                    had_recall,
                )?
            }
            None if self.reply => recording.exchanges.reply(recorded)?.to_string(),
            None => recording.exchanges.body(recorded.seq, version)?,
        };
        if body.is_empty() && !self.reply {
            return Err(
                bad_input!("that body was not recorded, because it was empty, too large or no text",),
            );
        }
        out.exact(&body)
    }

    /// The journal or the bundle that holds the session, and its id.
    fn open(&self, app: &App) -> Outcome<(Engine, SessionId)> {
        if Path::new(&self.session).is_file()
            && let Some(bundle) = read_bundles(Path::new(&self.session))?.first()
        {
            return Ok((bundle.open()?, bundle.session().clone()));
        }
        let engine = app.open(Access::ReadOnly)?;
        let id = crate::journal::find_session(app, &engine, &self.session)?.id;
        Ok((engine, id))
    }
}

/// The requests of a session that did not pass through the proxy.
fn list_unrecorded(engine: &Engine, id: &SessionId, out: &mut Out) -> Outcome<()> {
    for (event, number) in engine.latest_events(id, &["request"], u32::MAX)?.iter().rev().zip(1..) {
        let Body::Fact(Fact::Governor(governor_core::Fact::Request(request))) = event.body(id)? else {
            continue;
        };
        let seq = event.seq;
        let at = event.at;
        let model = request.model;
        let text = format!("{number:4}  event {seq:<5}  {}  {}", time(at), inline(&model));
        out.json_or_line(&json!({"number": number, "event": seq, "at": at, "model": model}), text)?;
    }
    Ok(())
}

/// `events` has the event of each request that is part of the conversation.
fn list(recording: &Recording, listed: &[RecordedExchange], events: &[u64], out: &mut Out) -> Outcome<()> {
    let events: BTreeMap<_, _> = recording.exchanges.turns().map(|turn| turn.seq).zip(events).collect();
    for (recorded, number) in listed.iter().zip(1..) {
        let event = events.get(&recorded.seq).copied().unwrap_or(&recorded.seq);
        let details = &recorded.exchange.details;
        let path = recording.exchanges.path(recorded)?;
        let is_edited = recorded.exchange.is_edited();
        if out.wants_json {
            let mut row = json!(details);
            row["number"] = json!(number);
            row["seq"] = json!(recorded.seq);
            row["at"] = json!(recorded.at);
            row["path"] = json!(path);
            row["edited"] = json!(is_edited);
            row["event"] = json!(event);
            out.json(&row)?;
            continue;
        }
        let remarks = [
            (is_edited, "edited"),
            (details.change.is_some(), "the host changed its prefix"),
            (details.cut, "the reply was cut"),
            (details.purpose == Purpose::Side, "side request"),
            (details.purpose == Purpose::Ungoverned, "not understood"),
            (details.purpose == Purpose::Rejected, "rejected, and sent again without its new edit"),
        ];
        let remarks: Vec<_> =
            remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark)).collect();
        let line = format!(
            "{number:4}  event {event:<5}  {}  {}  {:6} ms  {path}  {}",
            time(recorded.at),
            details.status,
            details.total_ms,
            remarks.join(", ")
        );
        out.line(line.trim_end())?;
    }
    Ok(())
}

/// `usage` is the size of the earlier prompt and the usage of this request, if the provider reported both.
fn show_change(
    number: usize,
    change: Option<RequestChange>,
    usage: Option<(Tokens, governor_core::input::Usage)>,
    out: &mut Out,
) -> Outcome<()> {
    // These are the earlier prompt's tokens that missed the cache. Without usage, they are estimated.
    let measured = usage.map(|(earlier, usage)| earlier.min(usage.prompt()) - usage.cache_read);
    let tokens = change
        .as_ref()
        .map(|change| measured.unwrap_or(Tokens(change.difference.bytes_after / Tokens::USUAL_BYTES)));
    if out.wants_json {
        let difference = change.as_ref().map(|RequestChange { difference, is_governors }| {
            json!({"summary": difference.summary, "excerpts": difference.excerpts, "byGovernor": is_governors})
        });
        return out.json(&json!({"number": number, "difference": difference, "tokens": tokens, "estimated": measured.is_none()}));
    }
    let earlier = number - 1;
    match change.zip(tokens) {
        None => writeln!(out, "Request {number} begins with all of request {earlier}, and only adds to it."),
        Some((RequestChange { difference, is_governors }, Tokens(tokens))) => {
            writeln!(out, "Request {number} first differs from request {earlier} here: {difference}")?;
            let who = if is_governors { "The governor made this edit" } else { "The host made this change" };
            let about = if measured.is_some() { "" } else { "about " };
            writeln!(out, "{who}. It cost {about}{tokens} tokens that could not be read from the cache.")
        }
    }
}
