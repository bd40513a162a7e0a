//! The files that the conversation is about, by its latest words.

use std::sync::Arc;

use crate::calls::FilePath;
use crate::state::{ItemKind, State, ViewItem};
use crate::text::Texts;

/// A user often has a file read with one prompt, and says what to do with it in the next.
const PROMPTS: usize = 2;

pub(super) struct LatestWords {
    prompts: Vec<Arc<str>>,
    /// The answer before the latest prompt, and the latest reply.
    replies: Vec<Arc<str>>,
}

impl LatestWords {
    pub(super) fn of(state: &State, texts: &mut Texts<'_>) -> Self {
        let history = state.view().latest_history();
        let said_by = |kind: ItemKind| {
            history.iter().rev().filter(move |item| item.kind == kind && item.text.is_some())
        };
        let last_prompt = said_by(ItemKind::User).next().map(|prompt| prompt.no);
        let answer = said_by(ItemKind::Assistant).find(|reply| Some(reply.no) < last_prompt);
        let mut text = |item: &&ViewItem| texts.get(&item.text?).ok();
        Self {
            prompts: said_by(ItemKind::User).take(PROMPTS).filter_map(&mut text).collect(),
            replies: said_by(ItemKind::Assistant).take(1).chain(answer).filter_map(&mut text).collect(),
        }
    }

    pub(super) fn is_in_a_prompt(&self, path: &FilePath) -> bool {
        self.prompts.iter().any(|text| path.is_named_in(text))
    }

    pub(super) fn mention(&self, path: &FilePath) -> bool {
        self.is_in_a_prompt(path) || self.replies.iter().any(|text| path.is_named_in(text))
    }
}
