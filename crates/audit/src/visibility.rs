//! What the model really saw of an item. What shadow mode decides is only proposed.

use governor_core::State;
use governor_core::decision::Rule;
use governor_core::input::Mode;
use governor_core::state::Item;

/// Whether the governor's decisions were applied.
pub(crate) fn is_live(state: &State) -> bool {
    state.setup().mode == Mode::Govern
}

/// Whether the governor had evicted or condensed the item.
pub(crate) fn has_left(state: &State, item: &Item) -> bool {
    is_live(state) && (item.is_condensed() || item.shortened_by() == Some(Rule::Evict))
}
