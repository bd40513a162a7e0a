//! The listings behind an outline. They name every text that has left, so the outline itself can leave out and fold
//! whatever the model is unlikely to need.
//!
//! A full listing never changes, so a condensing writes only the latest ones, however long the session is.

use super::scope::bracketed;
use crate::calls::ToolCall;
use crate::decision::Listing;
use crate::policy::Policy;
use crate::rules::condense::timeline::{self, Entry};
use crate::state::{ItemKind, ItemNo, State};
use crate::text::abridge::one_line;
use crate::text::{TextRef, Texts};

/// A listing ends at the first message after this size, so that it is cheap to recall.
const FULL_BYTES: u64 = 20_000;
const OPENING_BYTES: usize = 120;

/// The listings of the items up to `last_item`, and the texts of those that are new.
pub(super) fn update(state: &State, last_item: ItemNo, texts: &mut Texts<'_>) -> (Vec<Listing>, Vec<String>) {
    let earlier = state
        .listings()
        .iter()
        .take_while(|listing| listing.text.bytes >= FULL_BYTES && texts.exists(&listing.text));
    let mut listings: Vec<_> = earlier.copied().collect();
    let listed_until = listings.last().map_or(ItemNo(0), |listing| listing.last_item);
    let entries =
        timeline::entries(state.history().filter(|item| item.no > listed_until && item.no <= last_item));

    let mut new_texts = Vec::new();
    let mut text = String::new();
    let mut newest = listed_until;
    for (index, entry) in entries.iter().enumerate() {
        text += &line(&state.setup().policy, entry, texts);
        let result = if let Entry::Call(call) = entry { call.result } else { None };
        newest = newest.max(result.unwrap_or(entry.item()).no);
        let next = entries.get(index + 1);
        if next.is_none_or(|next| text.len() as u64 >= FULL_BYTES && next.item().no > newest) {
            listings.push(Listing {
                text: TextRef::of(&text),
                last_item: newest,
                last_request: entry.item().turn,
            });
            new_texts.push(std::mem::take(&mut text));
        }
    }
    (listings, new_texts)
}

/// The refs of the listings, each with the request at which it ends.
pub(super) fn name(listings: &[Listing]) -> String {
    if let [only] = listings {
        return bracketed(&only.text);
    }
    let named: Vec<_> =
        listings.iter().map(|it| format!("{} to request {}", bracketed(&it.text), it.last_request)).collect();
    named.join(", ")
}

fn line(policy: &Policy, entry: &Entry<'_>, texts: &mut Texts<'_>) -> String {
    let mut parts = Vec::new();
    let mut add = |name: &str, text: Option<TextRef>| {
        parts.extend(text.map(|text| format!("{name} {}", bracketed(&text))))
    };
    let what = match entry {
        Entry::Message(item) => {
            add("text", item.text);
            add("images", item.images.map(|images| images.data));
            let speaker = match item.kind {
                ItemKind::User => "user",
                ItemKind::Assistant => "assistant",
                _ => "host",
            };
            let said = item.text.and_then(|text| texts.get(&text).ok()).unwrap_or_default();
            format!("{speaker} \"{}\"", one_line(&said, OPENING_BYTES))
        }
        Entry::Call(call) => {
            add("arguments", Some(call.input));
            add(if call.is_error() { "error" } else { "result" }, call.output);
            add("images", call.result.and_then(|result| result.images).map(|images| images.data));
            ToolCall::new(policy, call.tool, &texts.arguments(&call.input)).long_label()
        }
    };
    format!("request {}: {what}: {}\n", entry.item().turn, parts.join(", "))
}
