//! `governor state`.

use governor_core::decision::Rule;
use governor_core::state::ViewItem;
use serde_json::json;

use crate::app::App;
use crate::describe::name;
use crate::failure::Outcome;
use crate::format::{bytes, count, table};
use crate::journal::open_session;
use crate::terminal::{Out, inline};

/// Print the governor's state at an event, and its hash
///
/// The state is a fold of the events alone, so it can be shown after `forget` too.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, a unique prefix, or `last`
    session: String,
    /// Just after this event [default: the last]
    #[arg(long, value_name = "SEQ")]
    at: Option<u64>,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let (engine, session) = open_session(app, &self.session)?;
        let seq = self.at.unwrap_or(session.events);
        let whole = engine.state_at(&session.id, seq)?;
        let state = whole.governor();
        let hash = whole.hash();
        let setup = state.setup();
        let totals = state.totals();
        let [steered, compaction_requested] = [Rule::Steer, Rule::Compact].map(|rule| state.has_fired(rule));

        if out.wants_json {
            let item = |item: &ViewItem| {
                json!({
                    "kind": item.kind, "item": item.id, "tool": tool(item), "text": item.text,
                    "shown": item.shown(), "shortenedBy": item.shortened_by(),
                })
            };
            out.json(&json!({
                "session": session.id, "seq": seq, "stateHash": hash, "setup": setup, "totals": totals,
                "steered": steered, "compactionRequested": compaction_requested,
                "items": state.items().iter().map(item).collect::<Vec<_>>(),
            }))?;
            return Ok(());
        }
        let shown = state.items().iter().map(ViewItem::shown_bytes).sum();
        let hidden =
            |item: &ViewItem| item.hidden_bytes() + if item.is_condensed() { item.shown_bytes() } else { 0 };
        let left_out = state.history().map(hidden).sum();
        let done = |fired| if fired { "fired" } else { "not fired" };
        for (label, value) in [
            ("session", format!("{}, at event {seq} of {}", session.id, session.events)),
            ("hash", hash.to_string()),
            ("setup", format!("{}, {}, phase {}", setup.host, name(&setup.mode), setup.phase)),
            (
                "so far",
                format!("{}, {}", count(totals.requests, "request"), count(totals.tool_results, "result")),
            ),
            ("triggers", format!("steer {}, compact {}", done(steered), done(compaction_requested))),
            ("context", format!("{} shown, {} left out", bytes(shown), bytes(left_out))),
        ] {
            writeln!(out, "{label:<10}{}", inline(&value))?;
        }
        let rows = state.items().iter().map(|item| {
            [
                tool(item).map_or_else(|| name(&item.kind), |tool| format!("result of {tool}")),
                item.text.map(|text| text.sha256.short()).unwrap_or_default(),
                bytes(item.shown_bytes() + item.hidden_bytes()),
                bytes(item.shown_bytes()),
                item.shortened_by().map(|rule| rule.to_string()).unwrap_or_default(),
            ]
        });
        writeln!(out, "\n{}", table(["item", "ref", ">original", ">shown", "rule"], rows))
    }
}

fn tool(item: &ViewItem) -> Option<&str> {
    item.origin.as_ref().map(|origin| origin.tool.as_str())
}
