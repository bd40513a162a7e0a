//! `governor context`.

use std::borrow::Cow;
use std::num::NonZeroUsize;

use governor_audit::session::Audit;
use governor_audit::{PriceList, SessionBill};
use governor_core::ItemId;
use governor_core::decision::Rule;
use governor_core::state::ItemKind;
use governor_core::text::TextRef;
use serde::Serialize;

use crate::app::App;
use crate::describe::name;
use crate::failure::Outcome;
use crate::journal::{open_session, request_event};
use crate::terminal::{Out, inline};

/// Print the context as the model saw it in a request, or at an event
///
/// The host's system prompt and tool schemas are not part of it, unless the host sent them.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, a unique prefix, or `last`
    session: String,
    /// Just after this event and the decisions about it [default: the last]
    #[arg(long, value_name = "SEQ")]
    at: Option<u64>,
    /// In this request, counted from 1 as `governor request` lists them
    #[arg(long, value_name = "N", conflicts_with = "at")]
    request: Option<NonZeroUsize>,
    /// For an imported or shadow session, show what `governor run` would have sent instead
    #[arg(long)]
    proposed: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ShownItem<'a> {
    /// The event that brought it.
    seq: u64,
    kind: ItemKind,
    item: Option<&'a ItemId>,
    tool: Option<&'a str>,
    shortened_by: Option<Rule>,
    /// Null if it was forgotten.
    text: Option<String>,
    calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hosted_calls: Vec<HostedCall<'a>>,
}

#[derive(Serialize)]
struct HostedCall<'a> {
    tool: &'a str,
    input: serde_json::Value,
    output: Option<String>,
}

#[derive(Serialize)]
struct Call<'a> {
    call: &'a ItemId,
    tool: &'a str,
    input: serde_json::Value,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let (engine, session) = open_session(&app.without_prices(), &self.session)?;
        let history = engine.history(&session.id)?;
        // The model sees a result only after the decision about it, so go on to the end of that turn.
        let of_request =
            self.request.map(|number| request_event(&engine, &session.id, number)).transpose()?;
        let at = of_request.or(self.at).unwrap_or(session.events);
        let turn_end =
            history.turns().iter().map(|turn| turn.seq + turn.decisions.len() as u64).find(|&end| end >= at);
        let state = engine.state_at(&session.id, if at == 0 { 0 } else { turn_end.unwrap_or(at) })?;
        let facts: Vec<_> = history.governed().map(|turn| (turn.seq, turn.fact)).collect();

        // The proposals are those that the audit's figure assumes.
        let bill = SessionBill::load(&engine, &session)?;
        let prices = PriceList::new(app.catalogue().unwrap_or_default());
        let audit = self.proposed.then(|| Audit::new(&bill, &history, &prices).under_run());
        let proposed = audit.as_ref().map(|audit| audit.state_at(at));
        let view =
            proposed.as_ref().map_or_else(|| state.governor().actual_view(), |it| Cow::Borrowed(it.view()));
        let text_of = |text: TextRef| match audit.as_ref().and_then(|audit| audit.quote(&text)) {
            Some(proposed) => Ok(Some(proposed.to_string())),
            None => engine.text(&text),
        };
        for item in view.items() {
            let (seq, fact) = facts[item.no.0 as usize - 1];
            let mut shown = ShownItem {
                seq,
                kind: item.kind,
                item: item.id.as_ref(),
                tool: item.origin.as_ref().map(|origin| origin.tool.as_str()),
                shortened_by: item.shortened_by(),
                text: item.shown().map_or(Ok(Some(String::new())), text_of)?,
                calls: Vec::new(),
                hosted_calls: Vec::new(),
            };
            let json = |text: &TextRef| -> Outcome<serde_json::Value> {
                Ok(engine.text(text)?.and_then(|json| json.parse().ok()).unwrap_or_default())
            };
            // The governor's own text may have the number of a reply, after which it was added.
            if item.kind == ItemKind::Assistant {
                for call in fact.calls() {
                    shown.calls.push(Call { call: &call.call, tool: &call.tool, input: json(&call.input)? });
                }
            }
            for call in &item.hosted_calls {
                let output = call.output.map(|output| engine.text(&output)).transpose()?.flatten();
                shown.hosted_calls.push(HostedCall { tool: &call.tool, input: json(&call.input)?, output });
            }
            if out.wants_json { out.json(&shown)? } else { shown.print(out)? }
        }
        Ok(())
    }
}

impl ShownItem<'_> {
    fn print(&self, out: &mut Out) -> Outcome<()> {
        let tool = self.tool.map(|tool| format!(" of {}", inline(tool))).unwrap_or_default();
        let rule = self.shortened_by.map(|rule| format!(", shortened by {rule}")).unwrap_or_default();
        writeln!(out, "── {} {}{tool}{rule}", self.seq, name(&self.kind))?;
        match self.text.as_deref() {
            Some("") => {}
            Some(text) => out.line(text.strip_suffix('\n').unwrap_or(text))?,
            None => out.line("(the text was forgotten)")?,
        }
        for call in &self.hosted_calls {
            writeln!(out, "→ {} {} (hosted)", inline(call.tool), call.input)?;
            if let Some(output) = &call.output {
                out.line(output)?;
            }
        }
        self.calls.iter().try_for_each(|call| writeln!(out, "→ {} {}", inline(call.tool), call.input))
    }
}
