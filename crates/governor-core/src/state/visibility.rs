//! What the model really sees. In shadow mode the edits are only proposed, so it sees the host's own history.

use super::{Item, State};
use crate::decision::Decision;
use crate::fact::Fact;
use crate::input::Mode;
use crate::text::TextRef;

impl State {
    /// Whether the decisions are applied.
    pub fn is_governed(&self) -> bool {
        self.setup.mode == Mode::Govern
    }

    /// The text that the model sees of one of [`State::items`].
    pub fn seen_text(&self, item: &Item) -> Option<TextRef> {
        if self.is_governed() { item.shown() } else { item.text }
    }

    /// Whether an eviction or a condensing has taken the item's text out of the model's sight.
    pub fn has_left(&self, item: &Item) -> bool {
        self.is_governed() && (item.is_condensed() || item.stub.is_some())
    }

    /// The size of the text that the model sees, which the provider's figures describe.
    pub(super) fn actual_bytes(&self) -> u64 {
        self.context.shown_bytes() + if self.is_governed() { 0 } else { self.context.hidden_bytes() }
    }
}

impl Fact {
    /// Whether every earlier item stays as it was.
    pub fn only_adds(&self) -> bool {
        use Fact::*;
        matches!(self, Message(_) | ToolResult(_) | Request(_) | Meter(_) | SideRequest(_))
    }
}

impl Decision {
    /// Whether every item from before its fact stays as it was.
    pub fn only_adds(&self) -> bool {
        use Decision::*;
        let is_signal =
            matches!(self, Metered { .. } | CompactionRequested { .. } | Rearmed { .. } | Accepted {});
        is_signal || matches!(self, Kept { .. } | Replaced(_) | Steered { .. })
    }
}
