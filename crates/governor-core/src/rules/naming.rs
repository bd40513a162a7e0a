//! How a marker names an earlier call, so that the model finds exactly that one.

use std::sync::Arc;

use super::new_result::NewResult;
use crate::state::ViewItem;
use crate::text::Texts;

/// A model cannot be trusted to count back any further.
const ORDINALS: [&str; 3] = ["last", "second-last", "third-last"];

/// The call behind an earlier result.
pub(super) struct EarlierCall<'a> {
    /// Its tool, and its path or command.
    pub label: Arc<str>,
    /// The results since then whose calls have the same label.
    pub same_named: Vec<&'a ViewItem>,
}

impl<'a> EarlierCall<'a> {
    /// `None` if `item` is no result, or it is uncertain which calls the model sees after it.
    pub(super) fn of(item: &ViewItem, new: &NewResult<'a>, texts: &mut Texts<'_>) -> Option<Self> {
        let tool = &item.origin.as_ref()?.tool;
        let label = new.label_of(item, texts);
        let later = new.state.items().iter().rev().take_while(|later| later.no > item.no);
        let same_tool =
            later.filter(|later| later.origin.as_ref().is_some_and(|origin| origin.tool == *tool));
        let same_named: Vec<_> = same_tool.filter(|later| new.label_of(later, texts) == label).collect();
        same_named.iter().all(|later| !later.maybe_gone).then_some(Self { label, same_named })
    }

    /// As in `the second-last read src/main.rs`, counted back from the marker.
    pub(super) fn name(&self) -> Option<String> {
        Some(format!("the {} {}", ORDINALS.get(self.same_named.len())?, self.label))
    }
}
