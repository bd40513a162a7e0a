//! What an evicted result leaves behind.

use std::collections::BTreeSet;

use super::evict::knob;
use super::marker::RecallHint;
use crate::State;
use crate::decision::Reason;
use crate::state::Item;
use crate::text::sketch::strings_of;
use crate::text::{MissingText, Texts, as_displayed, names};
use crate::tools::ToolCall;

pub(super) fn write(
    state: &State,
    chosen: &[(&Item, Reason)],
    texts: &mut Texts<'_>,
) -> Result<Vec<String>, MissingText> {
    let leaving: BTreeSet<_> = chosen.iter().map(|(item, _)| item.no).collect();
    let mut known = BTreeSet::new();
    let hash = |name: &str| xxhash_rust::xxh3::xxh3_64(name.as_bytes());
    for item in state.context.recent() {
        if let Some(text) = item.shown().filter(|_| !leaving.contains(&item.no)) {
            known.extend(names(&texts.get(&text)?).map(hash));
        }
        if let Some(origin) = &item.origin {
            known.extend(names(&strings_of(&texts.get(&origin.input)?).unwrap_or_default()).map(hash));
        }
    }
    let mut stubs = Vec::new();
    for (item, _) in chosen {
        let (origin, original) = (item.origin.as_ref().unwrap(), item.text.unwrap());
        let text = texts.get(&item.shown().unwrap())?;
        let input = texts.get_json(&origin.input)?;
        let label = ToolCall::new(&state.setup().policy, &origin.tool, &input).label();
        let recall = RecallHint::new(state.setup(), &original, texts)?.to(None);
        let mut stub = format!("[evicted {label}, {} lines; {recall}", text.lines().count());
        let room = text.len() * knob("STUB", 20) as usize / 100 + stub.len();
        let mut first = true;
        for name in names(&as_displayed(&text)) {
            if stub.len() + name.len() < room && known.insert(hash(name)) {
                stub.push_str(if first { "; held " } else { " " });
                stub.push_str(name);
                first = false;
            }
        }
        stub.push(']');
        stubs.push(stub);
    }
    Ok(stubs)
}
