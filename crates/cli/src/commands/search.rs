//! `governor search`.

use std::num::NonZeroUsize;

use governor_audit::{Hit, Pattern, Scope};

use governor_engine::Access;

use crate::app::App;
use crate::escape::inline;
use crate::failure::Outcome;
use crate::filters::FilterArgs;
use crate::format::count;
use crate::journal::{open_whole, request_event};
use crate::terminal::Out;

/// Find a text in the prompts, replies, calls and results of all sessions
///
/// Each hit says in which requests the model saw it, and which event removed it.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The exact text
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Match it in any letter case
    #[arg(long, short)]
    ignore_case: bool,
    /// Only in this session: an id, a unique prefix, or `last`
    #[arg(long)]
    session: Option<String>,
    /// Say whether the model saw each hit in this request of its session
    #[arg(long, value_name = "N")]
    request: Option<NonZeroUsize>,
    #[command(flatten)]
    filter: FilterArgs,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let pattern = pattern(&self.text, self.ignore_case)?;
        let (filter, zone) = self.filter.resolve()?;
        let app = &app.without_prices();
        // It stays open, so that the threads' own connections need not set up the journal's log again.
        let engine = open_whole(app)?;
        if engine.journal().is_index_due()? {
            tell!("note: indexing the new texts, which makes later searches quick");
            // A journal that is busy or read-only is searched without the index.
            _ = app.open(Access::Brief).and_then(|mut engine| {
                engine.maintenance().index_holdings()?;
                Ok(engine.journal().update_index()?)
            });
        }
        let session = self
            .session
            .as_ref()
            .map(|name| crate::journal::find_session(app, &engine, name))
            .transpose()?
            .map(|session| session.id);
        if let Some((id, number)) = session.as_ref().zip(self.request) {
            request_event(&engine, id, number)?;
        }
        let hits = governor_audit::search(
            &app.journal_path()?,
            &pattern,
            &filter,
            &Scope { session, request: self.request },
        )?;
        if hits.is_empty() {
            let long_enough =
                self.request.map(|number| format!(" with {} or more", count(number.get(), "request")));
            tell!("note: no session{} holds that text", long_enough.unwrap_or_default());
        } else if out.wants_json {
            hits.iter().try_for_each(|hit| out.json(hit))?;
        } else {
            for hits in hits.chunk_by(|one, other| one.session == other.session) {
                let time = zone.minute(hits[0].at).map(|time| format!(", from {time}")).unwrap_or_default();
                writeln!(out, "{}  {}{time}", inline(hits[0].session.as_str()), count(hits.len(), "hit"))?;
                hits.iter().try_for_each(|hit| out.line(line(hit, self.request)))?;
            }
        }
        Ok(())
    }
}

pub(super) fn pattern(text: &str, ignore_case: bool) -> Outcome<Pattern> {
    Pattern::new(text, ignore_case).ok_or_else(|| bad_input!("the text to look for is empty, or too long"))
}

fn line(hit: &Hit, request: Option<NonZeroUsize>) -> String {
    let Hit { seq, kind, tool, snippet, visible, visible_in, removals, .. } = hit;
    let what = tool.as_ref().map_or_else(|| kind.to_string(), |tool| format!("{tool} {kind}"));
    let range = |[first, last]: &[usize; 2]| {
        if first == last { first.to_string() } else { format!("{first}-{last}") }
    };
    let mut fate = vec![match &visible_in[..] {
        [] if *visible => "visible, but no request has followed".to_owned(),
        [] => "visible in no request".to_owned(),
        [[first, last]] if first == last => format!("visible in request {first}"),
        ranges => format!("visible in requests {}", Vec::from_iter(ranges.iter().map(range)).join(" and ")),
    }];
    fate.extend(removals.iter().map(|removal| format!("{} at event {}", removal.kind, removal.seq)));
    let answer =
        request.map(|number| format!("{} in request {number}; ", if *visible { "seen" } else { "not seen" }));
    let what = inline(&what);
    let snippet = inline(snippet);
    format!("{seq:>6}  {what:<14}  {}{}:  {snippet}", answer.unwrap_or_default(), fate.join(", "))
}
