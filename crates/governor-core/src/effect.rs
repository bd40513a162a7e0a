//! What the governor asks of a host.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::input::Mode;
use crate::json::is_default;
use crate::text::{MissingText, TextRef, Texts};
use crate::{Decision, ItemId, State};

/// Something for the host to do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Effect {
    /// Show other text: for the result just sent or, in answer to a request, for an old one.
    Replace {
        /// The result's call.
        call: ItemId,
        /// The text to show.
        text: String,
        /// What recalls the original.
        #[serde(rename = "ref")]
        reference: String,
    },
    /// From now on, show one user message in place of every item but the system's and the kept ones, and send no
    /// reasoning of the replies so far. It comes only in answer to a request.
    Condense {
        /// The outline, which also takes the place of any earlier one.
        text: String,
        /// The messages and calls that stay, in order.
        kept: Vec<ItemId>,
        /// The kept replies keep their reasoning after all, because this provider rejects a call without it.
        #[serde(default, skip_serializing_if = "is_default")]
        keeps_reasoning: bool,
        /// Inside a turn: a user message to add after the last result, which tells the model to go on.
        #[serde(default, skip_serializing_if = "is_default")]
        go_on: Option<String>,
    },
    /// Show the budget meter.
    Status {
        /// Its text; null clears it.
        text: Option<String>,
    },
    /// Append a note to the conversation.
    Steer {
        /// The note.
        text: String,
    },
    /// Have the prompt cached for this long, from this request on.
    Cache {
        /// The lifetime.
        seconds: u32,
    },
    /// Start a compaction.
    Compact,
    /// Give the agent the text that it recalled.
    Recalled {
        /// The text.
        text: String,
    },
}

impl State {
    /// What the host should do about `decision`. In shadow mode, nothing.
    pub fn effects(&self, decision: &Decision, texts: &mut Texts<'_>) -> Result<Vec<Effect>, MissingText> {
        let mut replace = |call: &ItemId, before: &TextRef, after: &TextRef| {
            let text = texts.get(after)?.to_string();
            Ok(Effect::Replace { call: call.clone(), text, reference: before.sha256.short() })
        };
        Ok(match decision {
            _ if self.setup().mode == Mode::Shadow => vec![],
            Decision::Replaced(cut) => vec![replace(&cut.call, &cut.before, &cut.after)?],
            Decision::Evicted(batch) => batch
                .results
                .iter()
                .map(|old| replace(&old.call, &old.before, &old.after))
                .collect::<Result<_, _>>()?,
            Decision::Condensed(condensation) => {
                let text = texts.get(&condensation.outline)?.to_string();
                let go_on = condensation.go_on.map(|note| texts.get(&note)).transpose()?;
                vec![Effect::Condense {
                    text,
                    kept: condensation.kept.clone(),
                    keeps_reasoning: condensation.keeps_reasoning,
                    go_on: go_on.map(|note| note.to_string()),
                }]
            }
            Decision::Metered { fill } => {
                vec![Effect::Status { text: fill.map(|fill| format!("ctx: {fill}")) }]
            }
            Decision::Cached { seconds, .. } => vec![Effect::Cache { seconds: *seconds }],
            Decision::BackedOff { .. } => vec![],
            Decision::Steered { note, .. } | Decision::BroughtBack { note, .. } => {
                vec![Effect::Steer { text: texts.get(note)?.to_string() }]
            }
            Decision::CompactionRequested { .. } => vec![Effect::Compact],
            Decision::Kept { .. } | Decision::Rearmed { .. } | Decision::Failed { .. } => vec![],
            // These reach a host through the answer to `sync`.
            Decision::Accepted {}
            | Decision::Suspended(_)
            | Decision::Reinstated {}
            | Decision::Withdrawn {}
            | Decision::Restored(_) => vec![],
        })
    }
}
