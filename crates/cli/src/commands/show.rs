//! `governor show`.

use governor_audit::Explanation;
use governor_core::SessionId;

use super::log;
use crate::app::App;
use crate::escape::inline;
use crate::failure::Outcome;
use crate::journal::open_session;
use crate::terminal::Out;

/// Explain one event: its rule, its reason, the policy behind it, and a diff
///
/// An input is shown with the decisions that it caused, and a compaction with what the model lost by it.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, a unique prefix, or `last`
    session: String,
    /// The event's number, from `governor log`
    seq: u64,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let (engine, session) = open_session(app, &self.session)?;
        for explanation in governor_audit::explain(&engine, &session.id, self.seq)? {
            if !out.wants_json {
                print(&explanation, &session.id, out)?;
            } else if explanation.event.seq >= self.seq {
                out.json(&explanation)?;
            }
        }
        Ok(())
    }
}

fn print(
    Explanation { event, notes, policy, texts, .. }: &Explanation,
    session: &SessionId,
    out: &mut Out,
) -> Outcome<()> {
    out.line(log::line(event, &event.body(session)?))?;
    let policy = policy.iter().map(|(key, value)| ("policy", format!("{key} = {value}")));
    let width = notes.iter().map(|(label, _)| label.len()).fold(7, usize::max);
    for (label, note) in notes.iter().cloned().chain(policy) {
        writeln!(out, "       {label:<width$} {}", inline(&note))?;
    }
    texts.iter().filter(|text| !text.is_empty()).try_for_each(|text| writeln!(out, "\n{}", text.trim_end()))
}
