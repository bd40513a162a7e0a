//! `governor search`.

use governor_audit::{Hit, Pattern};

use crate::app::App;
use crate::escape::{inline, tell};
use crate::failure::{Failure, Outcome, Status};
use crate::filters::FilterArgs;
use crate::format::count;
use crate::journal::open_whole;
use crate::terminal::Out;

/// Find a text in the prompts, replies, calls and results of all sessions
///
/// Each hit says whether the model could still see it at the end of its session, or which event removed it.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The exact text
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Match it in any letter case
    #[arg(long, short)]
    ignore_case: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let (pattern, (filter, zone)) = (pattern(&self.text, self.ignore_case)?, self.filter.resolve()?);
        // It stays open, so that the threads' own connections need not set up the journal's log again.
        let _journal = open_whole(app)?;
        let hits = governor_audit::search(&app.journal_path()?, &pattern, &filter)?;
        if hits.is_empty() {
            tell("note: no session holds that text");
        } else if app.json {
            hits.iter().try_for_each(|hit| out.json(hit))?;
        } else {
            for hits in hits.chunk_by(|one, other| one.session == other.session) {
                let time = zone.minute(hits[0].at).map(|time| format!(", from {time}")).unwrap_or_default();
                out.line(format_args!(
                    "{}  {}{time}",
                    inline(hits[0].session.as_str()),
                    count(hits.len(), "hit")
                ))?;
                hits.iter().try_for_each(|hit| out.line(inline(&line(hit))))?;
            }
        }
        Ok(Status::Fine)
    }
}

pub(super) fn pattern(text: &str, ignore_case: bool) -> Outcome<Pattern> {
    Pattern::new(text, ignore_case)
        .ok_or_else(|| Failure::input("the text to look for is empty, or too long"))
}

fn line(Hit { seq, kind, tool, snippet, removed_by, absent_requests, .. }: &Hit) -> String {
    let what = tool.as_ref().map_or_else(|| kind.to_string(), |tool| format!("{tool} {kind}"));
    let fate = match (removed_by, absent_requests) {
        (Some(removal), _) => format!("{} at {}", removal.kind, removal.seq),
        (None, 0) => "visible".to_owned(),
        (None, absent) => format!("back after {}", count(*absent, "request")),
    };
    format!("{seq:>6}  {what:<14}  {fate:<17}  {snippet}")
}
