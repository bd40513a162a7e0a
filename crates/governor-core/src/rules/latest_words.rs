//! The files that the conversation is about, by its latest words.

use std::sync::Arc;

use crate::calls::FilePath;
use crate::state::{ItemKind, State};
use crate::text::Texts;

/// The prompts of the present turn, the answer before them, and the latest reply.
pub(super) struct LatestWords(Vec<Arc<str>>);

impl LatestWords {
    pub(super) fn of(state: &State, texts: &mut Texts<'_>) -> Self {
        let mut said = Vec::new();
        let mut has_reply = false;
        let mut has_prompt = false;
        for item in state.view().latest_history().into_iter().rev() {
            let counts = match item.kind {
                ItemKind::User => true,
                ItemKind::Assistant => has_prompt || !has_reply,
                _ => false,
            };
            if let Some(text) = item.text.filter(|_| counts) {
                said.extend(texts.get(&text));
                has_reply |= item.kind == ItemKind::Assistant;
            }
            if item.kind == ItemKind::Assistant && has_prompt {
                break;
            }
            has_prompt |= item.kind == ItemKind::User;
        }
        Self(said)
    }

    pub(super) fn name(&self, path: &FilePath) -> bool {
        self.0.iter().any(|text| path.is_named_in(text))
    }
}
