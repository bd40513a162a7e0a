//! How the context that the model gets differs from the host's own history.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::state::{ItemKind, NoteKind};
use crate::text::{MissingText, Texts};
use crate::{ItemId, State};

/// Everything in which the model's context is to differ from the host's history.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Edits {
    /// The results that are shown with other text.
    pub replaced: Vec<ShortenedResult>,
    /// The governor's notes to the model.
    pub notes: Vec<PlacedNote>,
    /// The outline that stands for the older part of the history, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outline: Option<Outline>,
    /// The replies that are shown without their reasoning, because a condensing has followed them.
    pub without_reasoning: Vec<ItemId>,
    /// For how many seconds the prompt is to be cached, if that is longer than the host asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_seconds: Option<u32>,
}

impl Edits {
    /// Whether the model gets less reasoning than the host's history has.
    pub fn leaves_out_reasoning(&self) -> bool {
        self.outline.is_some() || !self.without_reasoning.is_empty()
    }

    /// The edits with which the next request of a session in this state goes.
    pub fn of(state: &State, texts: &mut Texts<'_>) -> Result<Self, MissingText> {
        let (state, mut edits, mut previous) = (state.as_sent(), Self::default(), None);
        for item in state.items().iter().filter(|_| state.is_governed()) {
            match (item.kind, &item.id, item.text, item.shown()) {
                (ItemKind::Note, _, Some(note), _) => {
                    // A note that was forgotten is left out. The model has had it already.
                    let text = texts.get(&note).ok();
                    let purpose = match item.note {
                        Some(NoteKind::GoOn) => NotePurpose::GoOn,
                        Some(NoteKind::Instructions) => NotePurpose::Instructions,
                        Some(NoteKind::Kept(_)) => NotePurpose::Kept,
                        Some(NoteKind::Checkpoint) | None => NotePurpose::Checkpoint,
                    };
                    edits.notes.extend(text.map(|text| PlacedNote {
                        after: previous.clone(),
                        text,
                        purpose,
                    }));
                }
                (ItemKind::Outline, _, Some(outline), _) => {
                    let hidden =
                        state.history().filter(|item| item.is_condensed()).filter_map(|item| item.id.clone());
                    edits.outline = Some(Outline { text: texts.get(&outline)?, hidden: hidden.collect() });
                }
                (ItemKind::Assistant, Some(reply), ..) if item.lost_reasoning() => {
                    edits.without_reasoning.push(reply.clone());
                }
                (ItemKind::Result, Some(call), Some(original), Some(shown)) if shown != original => {
                    let (call, reference) = (call.clone(), original.sha256.short());
                    edits.replaced.push(ShortenedResult { call, text: texts.get(&shown)?, reference });
                }
                _ => {}
            }
            if matches!(item.kind, ItemKind::User | ItemKind::Result | ItemKind::Summary) && item.id.is_some()
            {
                previous.clone_from(&item.id);
            }
        }
        edits.cache_seconds = state.cache_seconds().filter(|_| state.is_governed());
        Ok(edits)
    }

    /// Whether the history is to be shown as it is.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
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
}

/// The outline of a condensed history.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Outline {
    /// Its text, which is shown as a user message where the conversation begins.
    pub text: Arc<str>,
    /// The items that it stands for. They are left out.
    pub hidden: Vec<ItemId>,
}
