//! `governor show`.

use std::path::PathBuf;

use governor_audit::summary::{FORGOTTEN_NOTE, LIST_PRICE_NOTE, gaps_in};
use governor_audit::{Auditor, Explanation, Namer, SessionBill, SessionReport, TimeZone, Total};
use governor_core::SessionId;
use governor_import::Import;

use super::log;
use crate::app::App;
use crate::batches::Batch;
use crate::escape::inline;
use crate::failure::{Outcome, Status};
use crate::filters::PriceArgs;
use crate::importing;
use crate::journal::{open_family, open_session};
use crate::report::{Story, print_retries};
use crate::terminal::Out;

/// Tell the story of a session, or explain one of its events
///
/// The story goes prompt by prompt: what was asked, what that cost, what changed, what failed and how it ended. Sub-agents
/// count for the prompt that they worked for.
///
/// An event comes with its rule, its reason, the policy behind it, and a diff. An input is shown with the decisions that it caused, and a compaction with what the model lost by it.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, a unique prefix, `last`, or for the story a transcript
    session: String,
    /// The event's number, from `governor log`
    seq: Option<u64>,
    #[command(flatten)]
    prices: PriceArgs,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        match self.seq {
            Some(seq) => self.explain(&app.without_prices(), seq, out).map(|()| Status::Fine),
            None => self.tell_story(app, out),
        }
    }

    fn explain(&self, app: &App, seq: u64, out: &mut Out) -> Outcome<()> {
        let (engine, session) = open_session(app, &self.session)?;
        let mut namer = Namer::new(&engine, false);
        for explanation in governor_audit::explain(&engine, &session.id, seq)? {
            if !out.wants_json {
                print(&explanation, &session.id, &mut namer, out)?;
            } else if explanation.event.seq >= seq {
                out.json(&explanation)?;
            }
        }
        Ok(())
    }

    fn tell_story(&self, app: &App, out: &mut Out) -> Outcome {
        let (engine, family) = open_family(app, &self.session_named(app)?)?;
        let session = family[0].id.clone();
        let is_forgotten = family.iter().any(|session| session.summary.forgotten);
        let folder = SessionBill::load(&engine, &family[0])?.project;
        let batch = Batch { engine, sessions: family.into_iter().map(|session| session.id).collect() };
        let (ledger, read) = batch.ledger(app)?;
        let auditor = Auditor { zone: TimeZone::local(), ..Auditor::with_prices(self.prices.read(app)?) };
        let (reports, audited) = batch.reports(app, &auditor, ledger.sessions())?;
        let mut prompts = SessionReport::story(reports.iter());
        let mut namer = auditor.namer(&batch.engine);
        for prompt in prompts.iter_mut() {
            prompt.add_words(&mut namer);
        }
        if out.wants_json {
            prompts.iter().try_for_each(|prompt| out.json(prompt))?;
        } else {
            let gaps = gaps_in(&ledger.total(&auditor.prices), &Total::default());
            let mut notes: Vec<_> = std::iter::once(LIST_PRICE_NOTE.to_owned()).chain(gaps).collect();
            if is_forgotten {
                notes.push(FORGOTTEN_NOTE.to_owned());
            }
            Story { session: &session, folder: folder.as_deref(), prompts: &prompts, zone: &auditor.zone }
                .print(out, notes)?;
            print_retries(out, &batch.engine, &session, &auditor.prices)?;
        }
        Ok(read.max(audited))
    }

    /// The name of the session. If a transcript is named, it is imported first.
    fn session_named(&self, app: &App) -> Outcome<String> {
        let path = PathBuf::from(&self.session);
        if !path.is_file() {
            return Ok(self.session.clone());
        }
        let import = Import { policies: governor_hosts::policies(), ..Import::default() };
        let sessions = importing::import(app, &import, &importing::with_sub_agents(&path))?.0.sessions;
        let first = sessions.first().ok_or_else(|| bad_input!("{}: it holds no session", self.session))?;
        if sessions.iter().any(|other| other.root() != first.root()) {
            tell!(
                "note: the file holds several sessions, and this is the first; `governor sessions` lists all"
            );
        }
        Ok(first.to_string())
    }
}

fn print(
    Explanation { event, notes, policy, texts, .. }: &Explanation,
    session: &SessionId,
    namer: &mut Namer<'_>,
    out: &mut Out,
) -> Outcome<()> {
    out.line(log::line(event, &event.body(session)?, session, namer))?;
    let policy = policy.iter().map(|(key, value)| ("policy", format!("{key} = {value}")));
    let width = notes.iter().map(|(label, _)| label.len()).fold(7, usize::max);
    for (label, note) in notes.iter().cloned().chain(policy) {
        writeln!(out, "       {label:<width$} {}", inline(&note))?;
    }
    texts.iter().filter(|text| !text.is_empty()).try_for_each(|text| writeln!(out, "\n{}", text.trim_end()))
}
