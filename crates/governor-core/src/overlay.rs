//! How the view differs from the host's own history, for a host that sends all of its history with each request.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::fact::Call;
use crate::json::is_default;
use crate::state::{ItemKind, NoteKind, State};
use crate::text::{MissingText, Texts};
use crate::{ItemId, Tokens};

/// Everything in which the model's context is to differ from the host's history.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Edits")]
pub struct Overlay {
    /// The results that are shown with other text.
    pub replaced: Vec<ShortenedResult>,
    /// The governor's notes to the model.
    pub notes: Vec<PlacedNote>,
    /// The outline that stands for the older part of the history, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outline: Option<PlacedOutline>,
    /// The replies that are shown without their reasoning.
    pub without_reasoning: Vec<ItemId>,
    /// For how many seconds the prompt is to be cached, if that is longer than the host asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_seconds: Option<u32>,
    /// Only the tools and the system prompt are to be cached.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_only_system: bool,
    /// The size of the host's own history, if that is about to outgrow the window. The host is to compact it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reported_size: Option<Tokens>,
}

impl Overlay {
    /// The overlay for the next request of a session in this state.
    pub fn of(state: &State, texts: &mut Texts<'_>) -> Result<Self, MissingText> {
        let mut overlay = Self::default();
        if !state.is_governed() {
            return Ok(overlay);
        }
        let mut place_for_note: Option<&ItemId> = None;
        let mut open_calls: &[Call] = &[];
        for item in state.items() {
            match (item.kind, &item.id, item.text, item.shown()) {
                (ItemKind::Note, _, Some(text), _) => {
                    let purpose = NotePurpose::of(item.note);
                    overlay.notes.push(PlacedNote {
                        after: place_for_note.cloned(),
                        text: texts.get(&text)?,
                        purpose,
                    });
                }
                (ItemKind::Outline, _, Some(text), _) => {
                    let hidden =
                        state.history().filter(|item| item.is_condensed()).filter_map(|item| item.id.clone());
                    overlay.outline =
                        Some(PlacedOutline { text: texts.get(&text)?, hidden: hidden.collect() });
                }
                (ItemKind::Assistant, Some(reply), ..) if item.lost_reasoning() => {
                    overlay.without_reasoning.push(reply.clone());
                }
                (ItemKind::Result, Some(call), Some(original), Some(shown)) if shown != original => {
                    let reference = original.sha256.short();
                    overlay.replaced.push(ShortenedResult {
                        call: call.clone(),
                        text: texts.get(&shown)?,
                        reference,
                    });
                }
                _ => {}
            }
            // A result that the host has changed comes anew at the end of the view, but keeps its place in the request.
            let is_in_order =
                open_calls.is_empty() || open_calls.iter().any(|call| Some(&call.call) == item.id.as_ref());
            let place = match item.kind {
                ItemKind::Assistant => {
                    open_calls = &item.calls;
                    open_calls.last().map(|call| &call.call)
                }
                ItemKind::Result if is_in_order => item.id.as_ref(),
                ItemKind::User | ItemKind::Summary => item.id.as_ref(),
                _ => None,
            };
            place_for_note = place.or(place_for_note);
        }
        if let Some(choice) = state.cache_choice() {
            overlay.cache_seconds = Some(choice.seconds);
            overlay.cache_only_system = choice.only_system;
        }
        overlay.reported_size = state.size_to_report();
        Ok(overlay)
    }

    /// Whether the history is to be shown as it is.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether the model gets less reasoning than the host's history has.
    pub fn leaves_out_reasoning(&self) -> bool {
        self.outline.is_some() || !self.without_reasoning.is_empty()
    }

    /// Whether the model reads the same text under both.
    pub fn shows_same_text_as(&self, other: &Self) -> bool {
        self.replaced == other.replaced
            && self.notes == other.notes
            && self.outline == other.outline
            && self.without_reasoning == other.without_reasoning
    }
}

/// A result that is shown with other text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct ShortenedResult {
    /// Its call.
    pub call: ItemId,
    /// The text to show.
    pub text: Arc<str>,
    /// The ref of the original: the first twelve hex digits of its SHA-256.
    #[serde(rename = "ref")]
    pub reference: String,
}

/// A note for the model, and where it stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct PlacedNote {
    /// The prompt, result or summary that it follows; null if there is none before it.
    pub after: Option<ItemId>,
    /// Its text.
    pub text: Arc<str>,
    /// What it is for.
    pub purpose: NotePurpose,
}

/// What a note is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NotePurpose {
    /// It asks for a checkpoint.
    Checkpoint,
    /// It tells the model to go on. It must begin a new turn, because the turn before it has lost its reasoning.
    GoOn,
    /// It holds the project's instructions.
    Instructions,
    /// It holds a text that the user wants kept.
    Kept,
    /// It holds a hint of the user's.
    Hint,
    /// It says that the budget is nearly spent.
    Budget,
    /// It says that the agent is going in circles.
    Loop,
}

impl NotePurpose {
    fn of(kind: Option<NoteKind>) -> Self {
        match kind {
            Some(NoteKind::GoOn) => Self::GoOn,
            Some(NoteKind::Instructions) => Self::Instructions,
            Some(NoteKind::Kept(_)) => Self::Kept,
            Some(NoteKind::Hint) => Self::Hint,
            Some(NoteKind::Budget) => Self::Budget,
            Some(NoteKind::Loop) => Self::Loop,
            Some(NoteKind::Checkpoint) | None => Self::Checkpoint,
        }
    }
}

/// The outline of a condensed history.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "Outline")]
pub struct PlacedOutline {
    /// Its text, which is shown as a user message where the conversation begins.
    pub text: Arc<str>,
    /// The items that it stands for. They are left out.
    pub hidden: Vec<ItemId>,
}
