//! The stubs of release 0.1, which list bare names. They are written only to replay the sessions that it recorded.

use std::collections::BTreeSet;

use super::idle::Candidate;
use crate::state::State;
use crate::text::sketch::strings_of;
use crate::text::{MissingText, Texts, as_displayed, names};

pub(super) fn write(
    state: &State,
    candidates: &[Candidate<'_>],
    texts: &mut Texts<'_>,
) -> Result<Vec<String>, MissingText> {
    let (mut visible, mut stubs) = (names_that_stay(state, candidates, texts), Vec::new());
    for Candidate { item, original, heading, .. } in candidates {
        let text = texts.get(&item.shown().unwrap_or(*original))?;
        let room = state.setup().policy.evicting.excerpt_share.times(text.len() as u64);
        let limit = (heading.len() as u64).saturating_add(room).min(original.bytes - 2);
        let (mut stub, mut separator) = (heading.clone(), "; held: ");
        let (text, reference) = (as_displayed(&text), original.sha256.short());
        let without_markers = text.lines().filter(|line| item.cut.is_none() || !line.contains(&reference));
        for name in without_markers.flat_map(names) {
            if (stub.len() + separator.len() + name.len()) as u64 <= limit && visible.insert(name.to_owned())
            {
                stub.extend([separator, name]);
                separator = " ";
            }
        }
        stubs.push(stub + "]");
    }
    Ok(stubs)
}

fn names_that_stay(state: &State, candidates: &[Candidate<'_>], texts: &mut Texts<'_>) -> BTreeSet<String> {
    let leaving: BTreeSet<_> = candidates.iter().map(|candidate| candidate.item.no).collect();
    let mut visible = BTreeSet::new();
    let mut add = |text: &str| visible.extend(names(text).map(str::to_owned));
    for item in state.context.recent() {
        if let Some(text) = item.shown().filter(|_| !leaving.contains(&item.no)) {
            add(&texts.get(&text).unwrap_or_default());
        }
        if let Some(origin) = &item.origin {
            add(&strings_of(&texts.get(&origin.input).unwrap_or_default()).unwrap_or_default());
        }
    }
    visible
}
