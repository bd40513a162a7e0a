//! How much an eviction would free, before its stubs are written.
//!
//! Writing stubs is slow. A guess that is too hopeful would have them written in vain, request after request.

use crate::policy::Policy;
use crate::state::{State, ViewItem};
use crate::text::{Form, Texts};

/// The usual size of the first line of a stub.
const HEADING_BYTES: u64 = 80;

pub(super) struct StubGuess<'a> {
    policy: &'a Policy,
    /// The bytes that the stubs in the context quote, and the bytes of their results.
    so_far: Option<(u64, u64)>,
}

impl<'a> StubGuess<'a> {
    pub(super) fn new(state: &'a State) -> Self {
        let sizes =
            |item: &ViewItem| Some((item.stub?.bytes.saturating_sub(HEADING_BYTES), item.text?.bytes));
        let evicted = state.view().recent().iter().filter_map(sizes);
        let so_far = evicted.reduce(|sum, sizes| (sum.0 + sizes.0, sum.1 + sizes.1));
        Self { policy: &state.setup().policy, so_far }
    }

    /// The bytes that evicting `item` is likely to free.
    pub(super) fn freed(&self, item: &ViewItem, texts: &mut Texts<'_>) -> u64 {
        item.shown_bytes().saturating_sub(HEADING_BYTES + self.quoted(item, texts))
    }

    /// A stub quotes as large a share as the earlier ones, or else the most that it may, but only lines with names.
    fn quoted(&self, item: &ViewItem, texts: &mut Texts<'_>) -> u64 {
        let (bytes, tuning) = (item.shown_bytes(), &self.policy.evicting);
        let share = self.so_far.and_then(|(quoted, of)| (bytes * quoted).checked_div(of));
        let names = item.shown().and_then(|text| texts.names(&text, Form::AsItIs).ok());
        let for_names = names.map_or(0, |names| names.len() as u64 * u64::from(tuning.bytes_per_name));
        share.unwrap_or_else(|| tuning.excerpt_share.times(bytes)).min(for_names)
    }
}
