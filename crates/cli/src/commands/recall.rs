//! `governor recall`.

use std::num::NonZeroUsize;

use governor_core::text::LineRange;
use governor_engine::{Access, Command, Query};
use serde_json::json;

use crate::app::{App, now};
use crate::failure::Outcome;
use crate::terminal::Out;

/// The size of a page, unless a host's shell sets another.
const PAGE_BYTES: usize = 20_000;

/// Print the exact original behind a marker's ref, or search the text that has left a context
///
/// In the shell of an agent that cuts long output, a long text comes in pages that fit its limit.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The twelve hex digits in the marker
    #[arg(value_name = "REF", required_unless_present = "query")]
    reference: Option<String>,
    /// Only these lines, such as 7-20
    #[arg(long, value_name = "FIRST-LAST")]
    lines: Option<LineRange>,
    /// Print this page, and say how to get the next
    #[arg(long, value_name = "N")]
    page: Option<NonZeroUsize>,
    /// Print it all at once, even in an agent's shell
    #[arg(long, conflicts_with = "page")]
    all: bool,
    /// Print the hidden lines that hold all of these words, each with its ref
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["reference", "lines", "page"])]
    query: Option<String>,
    /// The session to search [default: the one whose model made this call]
    #[arg(long, requires = "query")]
    session: Option<String>,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let text = match (&self.query, &self.reference) {
            (Some(query), _) => {
                let mut engine = app.without_prices().open(Access::Existing)?;
                let session = self
                    .session
                    .as_ref()
                    .map(|name| crate::journal::find_session(app, &engine, name))
                    .transpose()?;
                let search = Command::Search(Query { query: query.clone() });
                governor_hosts::recall(&mut engine, session.map(|info| info.id), search, now())?.text
            }
            (None, reference) => self.original(app, reference.as_deref().unwrap_or_default())?,
        };
        if out.wants_json {
            out.json(&json!({"ref": self.reference, "text": text}))
        } else {
            out.exact(&text)
        }
    }

    fn original(&self, app: &App, reference: &str) -> Outcome<String> {
        let engine = app.without_prices().open(Access::ReadOnly)?;
        let text = engine.recall(reference, self.lines)?;
        // It goes to standard error, so that the output stays exact.
        if let Some(note) = governor_hosts::note_on_recall(&engine, reference) {
            crate::escape::tell(note);
        }
        let mut limits = governor_hosts::profiles().filter_map(|host| host.shell_limit);
        let limit = limits.find(|(sign, _)| std::env::var_os(sign).is_some() && !self.all && !app.json);
        let Some(number) = self.page.or(limit.map(|_| NonZeroUsize::MIN)) else { return Ok(text) };
        let lines = self.lines.map(|lines| format!(" --lines {lines}")).unwrap_or_default();
        let recall = crate::hosts::program(app)?.recall_command();
        let how_to_go_on = |next| format!("`{recall} {}{lines} --page {next}`", reference.trim());
        governor_hosts::page(&text, limit.map_or(PAGE_BYTES, |(_, bytes)| bytes), number.get(), how_to_go_on)
            .map_err(|last| bad_input!("--page: the last page is {last}"))
    }
}
