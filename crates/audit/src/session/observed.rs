//! What a governed agent really did about text that had been left out.

use std::collections::BTreeMap;

use derive_more::AddAssign;
use governor_core::Fact;
use governor_core::decision::Reason;
use governor_core::policy::ToolKind;
use governor_core::state::Item;
use serde::Serialize;

use super::audit::Audit;
use super::tracker::ContextTracker;

/// Counts from the part of a session that was governed live. They are no estimates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, AddAssign)]
#[serde(rename_all = "camelCase")]
pub struct Observed {
    /// The times that the agent asked for a text by its ref.
    pub recalls: u64,
    /// The times that it searched the hidden text.
    pub searches: u64,
    /// The calls that it made again after their result had been evicted or condensed.
    pub repeated_calls: u64,
}

impl Audit<'_> {
    /// What the agent really did; `None` if the session was never governed live.
    pub fn observed(&self) -> Option<Observed> {
        let (mut context, mut was_live) = (ContextTracker::new(self), false);
        // A recall can be seen where it is served and where its result arrives, and some hosts show only one.
        let (mut served, mut arrived) = (Observed::default(), Observed::default());
        // For each call, the number of its latest result, and whether that has left.
        let mut latest = BTreeMap::new();
        let call_of =
            |item: &Item| item.origin.as_ref().map(|origin| (origin.tool.clone(), origin.input.sha256));
        for step in &self.steps {
            match &*step.fact {
                _ if !step.is_counted => {}
                Fact::Recall { .. } if step.answers_search => served.searches += 1,
                Fact::Recall { .. } => served.recalls += 1,
                Fact::ToolResult(result) if context.is_live() => {
                    let is_recall_tool = self.setup().policy.kind_of(&result.tool) == ToolKind::Recall;
                    let has_query =
                        || self.arguments(&result.input).is_some_and(|input| input["query"].is_string());
                    if is_recall_tool && has_query() {
                        arrived.searches += 1;
                    } else if is_recall_tool || step.kept_for(Reason::Recalled) {
                        arrived.recalls += 1;
                    } else if let Some((_, true)) = latest.get(&(result.tool.clone(), result.input.sha256)) {
                        arrived.repeated_calls += 1;
                    }
                }
                _ => {}
            }
            for item in context.advance(step).into_iter().filter_map(|change| change.after) {
                let Some(call) = call_of(&item) else { continue };
                let now = (item.no, context.state().has_left(&item));
                latest
                    .entry(call)
                    .and_modify(|then: &mut (_, _)| *then = if then.0 <= now.0 { now } else { *then })
                    .or_insert(now);
            }
            was_live |= context.is_live();
        }
        let (recalls, searches) =
            (served.recalls.max(arrived.recalls), served.searches.max(arrived.searches));
        was_live.then_some(Observed { recalls, searches, ..arrived })
    }
}
