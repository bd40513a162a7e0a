//! What the user typed or approved, and the instructions that the agent follows, outlast every edit.

use std::collections::BTreeMap;

use super::violation::{Broken, require};
use crate::calls::{ToolCall, matches_any};
use crate::policy::{Policy, ToolKind};
use crate::state::{ItemKind, Origin, State, ViewItem};
use crate::text::Texts;

/// Compares the context `before` an eviction or a condensing with the one `after` it.
pub(super) fn check(before: &State, after: &State, texts: &mut Texts<'_>) -> Result<(), Broken> {
    let policy = &before.setup().policy;
    let items = before.items();
    let shown: BTreeMap<_, _> = after
        .items()
        .iter()
        .filter(|item| item.origin.is_some())
        .map(|item| (item.no, item.shown()))
        .collect();
    for (index, item) in
        items.iter().enumerate().filter(|(_, item)| shown.get(&item.no) != Some(&item.shown()))
    {
        let (Some(origin), Some(text), None) = (&item.origin, item.text, item.stub) else { continue };
        let input = texts.get_json(&origin.input)?;
        let text = texts.get(&text)?;
        let call = ToolCall::new(policy, &origin.tool, &input);
        let has_phrase = policy.must_stay.phrases.iter().any(|phrase| text.contains(phrase));
        require(call.kind != ToolKind::Question && !has_phrase, "the user's words left")?;
        let is_kept = is_kept_by_policy(policy, &call)
            || item.shown().is_some_and(|text| before.kept_texts().contains(&text));
        require(!is_kept, "what the user wants kept left")?;

        let later = &items[index + 1..];
        let has_newer = |is_same: &dyn Fn(&Origin) -> bool| {
            let calls = later.iter().filter_map(|item| item.origin.as_ref());
            origin.is_error || calls.filter(|new| !new.is_error && new.tool == origin.tool).any(is_same)
        };
        let is_instructions = call
            .action()
            .reads
            .iter()
            .any(|read| matches_any(&policy.must_stay.instructions, read.path.as_str()));
        let is_repeated = has_newer(&|new| new.input == origin.input);
        require(is_repeated || !(is_instructions || call.kind == ToolKind::Skill), "instructions left")?;
        require(call.kind != ToolKind::Todo || has_newer(&|_| true), "the latest to-do list left")?;
        let ends_turn = |item: &ViewItem| item.kind == ItemKind::Assistant && item.call_bytes == 0;
        let is_past = is_repeated || later.iter().any(ends_turn);
        require(call.kind != ToolKind::Agent || is_past, "a sub-agent's report left during its turn")?;
    }
    Ok(())
}

/// Whether the policy's `keep` names a call's tool or one of its files.
pub(super) fn is_kept_by_policy(policy: &Policy, call: &ToolCall<'_>) -> bool {
    matches_any(&policy.keep.tools, call.tool)
        || call.action().paths().any(|path| matches_any(&policy.keep.paths, path.as_str()))
}
