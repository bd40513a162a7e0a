//! `governor sessions`.

use governor_engine::{Access, Error, JournalError, SessionInfo};

use crate::app::App;
use crate::describe::name;
use crate::failure::{Failure, Outcome, Status};
use crate::format::{table, time};
use crate::terminal::{Out, tell};

/// List the journal's sessions, with `last` at the end
#[derive(clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let sessions = match app.open(Access::ReadOnly) {
            Err(Failure::Engine(Error::Journal(JournalError::Missing))) => Vec::new(),
            engine => engine?.sessions()?,
        };
        if sessions.is_empty() {
            tell(format_args!("note: {} has no sessions yet", app.journal_path()?.display()));
        } else if app.json {
            sessions.iter().try_for_each(|session| out.json(session))?;
        } else {
            let headings =
                ["session", "host", "mode", "updated (UTC)", ">requests", ">results", ">input", ">output"];
            out.line(table(headings, sessions.into_iter().map(row)))?;
        }
        Ok(Status::Fine)
    }
}

fn row(SessionInfo { id, summary, .. }: SessionInfo) -> [String; 8] {
    let mode = if summary.imported { "imported".to_owned() } else { name(&summary.mode) };
    [
        id.to_string(),
        summary.host,
        if summary.forgotten { format!("{mode}, forgotten") } else { mode },
        time(summary.updated),
        summary.requests.to_string(),
        summary.tool_results.to_string(),
        summary.usage.prompt().to_string(),
        summary.usage.output.to_string(),
    ]
}
