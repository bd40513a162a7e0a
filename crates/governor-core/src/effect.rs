//! What the governor asks of a host.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::edit::Change;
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
        /// What to tell the agent with it: that its file has changed since, or that its branch was rewound.
        #[serde(default, skip_serializing_if = "is_default")]
        note: Option<String>,
    },
}

impl State {
    /// What the host should do about `decision`. In shadow mode, nothing.
    pub fn effects(&self, decision: &Decision, texts: &mut Texts<'_>) -> Result<Vec<Effect>, MissingText> {
        let mut effects = Vec::new();
        if self.is_governed() {
            for change in decision.changes() {
                effects.extend(Effect::of_change(&change, texts)?);
            }
            effects.extend(Effect::of_signal(decision));
        }
        Ok(effects)
    }
}

impl Effect {
    /// How a host that sends single inputs makes an edit.
    fn of_change(change: &Change, texts: &mut Texts<'_>) -> Result<Option<Self>, MissingText> {
        let mut get = |text: &TextRef| texts.get(text).map(|text| text.to_string());
        Ok(Some(match change {
            Change::Shorten(new) => Self::Replace {
                call: new.call.clone(),
                text: get(&new.after)?,
                reference: new.before.sha256.short(),
            },
            Change::Evict(old) => Self::Replace {
                call: old.call.clone(),
                text: get(&old.after)?,
                reference: old.before.sha256.short(),
            },
            Change::Condense(outline) => Self::Condense {
                text: get(&outline.text)?,
                kept: outline.kept.clone(),
                keeps_reasoning: outline.keeps_reasoning,
                go_on: outline.go_on.as_ref().map(get).transpose()?,
            },
            Change::Note { text, .. } => Self::Steer { text: get(text)? },
            Change::Cache(choice) => Self::Cache { seconds: choice.seconds },
            // Only a host that sends its whole history can take an edit back, so only that one needs this.
            Change::RemoveReasoning { .. } => return Ok(None),
        }))
    }

    /// What a decision asks of the host, other than an edit.
    pub fn of_signal(decision: &Decision) -> Option<Self> {
        match decision {
            Decision::Metered { fill } => {
                Some(Self::Status { text: fill.map(|fill| format!("ctx: {fill}")) })
            }
            Decision::CompactionRequested { .. } => Some(Self::Compact),
            Decision::Kept { .. }
            | Decision::Replaced(_)
            | Decision::Evicted(_)
            | Decision::Condensed(_)
            | Decision::Steered { .. }
            | Decision::Rearmed { .. }
            | Decision::Accepted {}
            | Decision::Suspended(_)
            | Decision::Reinstated {}
            | Decision::Withdrawn {}
            | Decision::SizeSuspected {}
            | Decision::SizeRuledOut {}
            | Decision::Restored(_)
            | Decision::RestorationDeferred {}
            | Decision::HandedBack { .. }
            | Decision::SizeReported { .. }
            | Decision::ReasoningRemoved { .. }
            | Decision::BroughtBack { .. }
            | Decision::Hinted { .. }
            | Decision::BudgetWarned { .. }
            | Decision::Refused(_)
            | Decision::Raised(_)
            | Decision::LoopNoted { .. }
            | Decision::BackedOff { .. }
            | Decision::Cached { .. }
            | Decision::CachingStopped { .. }
            | Decision::Failed { .. } => None,
        }
    }
}
