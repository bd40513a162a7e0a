//! Counts what a governed agent really did about text that had been left out.

use std::collections::BTreeMap;

use governor_core::Fact;
use governor_core::decision::Reason;
use governor_core::policy::ToolKind;
use governor_core::state::ItemNo;
use governor_core::text::Digest;

use super::tracker::{Change, ContextTracker};
use crate::session::audit::Audit;
use crate::session::rows::Activity;
use crate::session::step::Step;

#[derive(Default)]
pub(super) struct AskingAgain {
    /// For each tool and its arguments, the latest result, and whether that has left the context.
    latest: BTreeMap<(String, Digest), (ItemNo, bool)>,
}

impl AskingAgain {
    /// Counts the next step, before it takes effect.
    pub(super) fn count(
        &self,
        audit: &Audit<'_>,
        step: &Step<'_>,
        context: &ContextTracker<'_>,
        activity: &mut Activity,
    ) {
        match &*step.fact {
            Fact::Recall { .. } if step.answers_search => activity.served.searches += 1,
            Fact::Recall { .. } => activity.served.recalls += 1,
            Fact::ToolResult(result) if context.is_live() && !step.is_resent => {
                let is_recall_tool = audit.setup().policy.kind_of(&result.tool) == ToolKind::Recall;
                let has_query =
                    || audit.arguments(&result.input).is_some_and(|input| input["query"].is_string());
                if is_recall_tool && has_query() {
                    activity.arrived.searches += 1;
                } else if is_recall_tool || step.kept_for(Reason::Recalled) {
                    activity.arrived.recalls += 1;
                } else if let Some((_, true)) = self.latest.get(&(result.tool.clone(), result.input.sha256)) {
                    activity.arrived.repeated_calls += 1;
                }
            }
            _ => {}
        }
    }

    pub(super) fn follow(&mut self, change: &Change, context: &ContextTracker<'_>) {
        let Some(item) = change.after.as_ref() else { return };
        if !context.is_live() {
            return;
        }
        let Some(call) = &item.origin else { return };
        let latest = self.latest.entry((call.tool.clone(), call.input.sha256)).or_default();
        if latest.0 <= item.no {
            *latest = (item.no, context.state().has_left(item));
        }
    }
}
