//! What an evicted result leaves behind: what it was, how to recall it, and the names that only it held.

use std::collections::BTreeSet;

use xxhash_rust::xxh3::xxh3_64;

use super::recall_hint::RecallHint;
use crate::State;
use crate::policy::ToolKind;
use crate::state::{Item, Origin};
use crate::text::sketch::strings_of;
use crate::text::{MissingText, TextRef, Texts, as_displayed, names};
use crate::tools::ToolCall;

/// How much of a command a stub names. The call stands just before it.
const COMMAND_BYTES: usize = 24;

/// A stub of which only the beginning is written.
pub(super) struct Draft<'a> {
    pub item: &'a Item,
    pub original: TextRef,
    /// How the stub begins. That much is smaller than the original.
    pub heading: String,
}

/// A guess that needs no text. It errs on the large side, so that writing the stubs is seldom in vain.
pub(super) fn likely_bytes(item: &Item) -> u64 {
    80 + item.shown_bytes() / 8
}

/// A stub without its names, and still open.
pub(super) fn heading(
    state: &State,
    call: &ToolCall<'_>,
    origin: &Origin,
    original: &TextRef,
    texts: &mut Texts<'_>,
) -> Result<String, MissingText> {
    let failed = if origin.is_error { "failed " } else { "" };
    let recall = RecallHint::new(state.setup(), original, texts)?.to(None);
    let what = if call.kind == ToolKind::Shell { call.nickname(COMMAND_BYTES) } else { call.label() };
    Ok(format!("[evicted {failed}{what}, {} bytes; {recall}", original.bytes))
}

/// A stub for each candidate, smaller than its original.
pub(super) fn write<'a>(
    state: &State,
    drafts: impl Iterator<Item = &'a Draft<'a>>,
    texts: &mut Texts<'_>,
) -> Result<Vec<String>, MissingText> {
    let drafts: Vec<_> = drafts.collect();
    let mut visible = names_that_stay(state, &drafts, texts);
    let mut stubs = Vec::new();
    for Draft { item, original, heading } in drafts {
        let text = texts.get(&item.shown().unwrap_or(*original))?;
        let limit = (heading.len() as u64
            + state.setup().policy.evicting.excerpt_share.times(text.len() as u64))
        .min(original.bytes - 2);
        let (mut stub, mut separator) = (heading.clone(), "; held: ");
        let (text, reference) = (as_displayed(&text), original.sha256.short());
        let without_markers = text.lines().filter(|line| item.cut.is_none() || !line.contains(&reference));
        for name in without_markers.flat_map(names) {
            if (stub.len() + separator.len() + name.len()) as u64 <= limit
                && visible.insert(xxh3_64(name.as_bytes()))
            {
                stub.extend([separator, name]);
                separator = " ";
            }
        }
        stubs.push(stub + "]");
    }
    Ok(stubs)
}

/// The hashes of the names that the model will still see when the candidates have left.
fn names_that_stay(state: &State, drafts: &[&Draft<'_>], texts: &mut Texts<'_>) -> BTreeSet<u64> {
    let leaving: BTreeSet<_> = drafts.iter().map(|draft| draft.item.no).collect();
    let mut hashes = Vec::new();
    let mut add = |text: &str| hashes.extend(names(text).map(|name| xxh3_64(name.as_bytes())));
    for item in state.context.recent() {
        if let Some(text) = item.shown().filter(|_| !leaving.contains(&item.no)) {
            add(&texts.get(&text).unwrap_or_default());
        }
        if let Some(origin) = &item.origin {
            add(&strings_of(&texts.get(&origin.input).unwrap_or_default()).unwrap_or_default());
        }
    }
    hashes.into_iter().collect()
}
