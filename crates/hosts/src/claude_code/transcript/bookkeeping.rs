//! What the rows outside the conversation say about a session: its titles, and the host's own totals.

use std::collections::BTreeMap;

use governor_core::input::Usage;
use governor_core::{Input, Timestamp};
use governor_engine::HostTotal;

use super::row::Row;
use crate::transcript::Recording;

#[derive(Default)]
pub(super) struct Bookkeeping {
    given_title: Option<String>,
    generated_title: Option<String>,
    totals: Vec<HostTotal>,
    /// The time of the latest row of the conversation.
    latest: Timestamp,
}

impl Bookkeeping {
    /// Takes any row of the session.
    pub(super) fn read(&mut self, row: &mut Row) {
        self.given_title = row.custom_title.take().or(self.given_title.take());
        self.generated_title = row.ai_title.take().or(self.generated_title.take());
        if let Some(at) = row.timestamp.0
            && row.uuid.is_some()
        {
            self.latest = at;
            // A reply that was under way may or may not be in the total, so only a prompt ends it.
            if row.prompt_parent().is_some() {
                for open in self.totals.iter_mut().rev().take_while(|total| total.until.is_none()) {
                    open.until = Some(at);
                }
            }
        }
        if row.kind == "cost-state" {
            // A suffix such as `[1m]` chooses a window, and replies name the model without it.
            let mut by_model = BTreeMap::<_, Usage>::new();
            for (name, total) in &row.model_usage {
                let sum = by_model.entry(name.split('[').next().unwrap_or(name).to_owned()).or_default();
                *sum = *sum + total.usage();
            }
            self.totals.retain(|earlier| earlier.until.is_some());
            let total = |(model, usage)| HostTotal { model, usage, at: self.latest, until: None };
            self.totals.extend(by_model.into_iter().map(total));
        }
    }

    pub(super) fn add_to(self, session: &mut Recording) {
        session.title = self.given_title.or(self.generated_title);
        // The total of a fork may begin with that of its origin, which is billed there.
        if !session.steps.iter().any(|(_, input)| matches!(input, Input::Message(it) if it.inherited)) {
            session.host_totals = self.totals;
        }
    }
}
