//! What the engine asks of a host.

use governor_core::ItemId;
use governor_core::text::Digest;
use governor_planner::{Planner, Way};
use governor_shadow::Compiled;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

/// Anything that a host can be asked to do.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema, derive_more::From)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Effect {
    /// The answer to `context`.
    Context {
        /// The named items, in order.
        items: Vec<Held>,
    },
    /// The answer to `sync`: show the history with these edits.
    Show(governor_core::overlay::Overlay),
    /// The answer to `shadow`.
    Manifest(Box<Compiled>),
    /// Look for a model's credentials, keep them, and send `plan_answer`.
    CheckCredentials {
        /// The model.
        planner: Planner,
    },
    /// Call a model outside the session, and send `plan_answer`.
    CallModel {
        /// The model.
        planner: Planner,
        /// The one user message to send.
        prompt: String,
    },
    /// The run has ended: compact like this, and send `compacted`.
    Planned {
        /// Where the plan came from.
        way: Way,
        /// What stands for the part that goes.
        summary: String,
        /// The items that stay: the system prompt, the project instructions and the recent tail.
        kept: Vec<ItemId>,
        /// Where that tail begins.
        first_kept: Option<ItemId>,
        /// False if what must be kept takes more than a third of the window.
        fits: bool,
    },
    /// The run has ended with nothing changed.
    NotPlanned {
        /// Whether it was cancelled. If not, there was nothing to compact, because every line is protected or recent.
        cancelled: bool,
    },
    /// Append project instructions as a user message. The context holds it already: report it as `dropped` if
    /// that fails.
    Instructions {
        /// Its name in the context.
        item: ItemId,
        /// What the model reads.
        text: String,
        /// The provenance to store with it; null if it only withdraws earlier instructions.
        source: Value,
        /// The messages that no longer count. A host that edits history may drop them.
        supersedes: Vec<ItemId>,
    },
    /// The answer to `admit`: do not make the request, and show this to the user.
    Refuse {
        /// Why, and how to go on.
        text: String,
    },
    /// The answer to `admit` if the request may be made, and the session has a budget.
    Budget {
        /// What is left, for a status line; null if no budget is in dollars.
        text: Option<String>,
    },
    /// Tell the user, and not the model.
    Notice {
        /// What to say.
        text: String,
    },
    /// An effect of the governor's rules.
    #[serde(untagged)]
    #[from]
    Governor(governor_core::Effect),
}

/// An item that the model is taken to see.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Held {
    /// Its name.
    pub item: ItemId,
    /// The hash of the text that the model sees.
    #[schemars(with = "String")]
    pub sha256: Digest,
    /// Whether that text is a shortened one, from a `replace` effect.
    pub shortened: bool,
}

impl Effect {
    pub(crate) fn context(state: &governor_core::State) -> Self {
        let view = state.actual_view();
        let items = view.items().iter().filter_map(|item| {
            let seen = item.shown();
            let sha256 = seen.map_or_else(|| Digest::of(""), |text| text.sha256);
            Some(Held { item: item.id.clone()?, sha256, shortened: seen != item.text })
        });
        Self::Context { items: items.collect() }
    }
}
