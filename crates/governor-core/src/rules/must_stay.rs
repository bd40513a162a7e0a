//! The results that no rule may take out of the context: whatever the user typed or approved, and the instructions
//! that the agent is following.

use std::collections::BTreeSet;
use std::sync::Arc;

use memchr::memmem;

use super::call_reader::CallReader;
use crate::calls::wrapper;
use crate::calls::{Action, FileRead, ToolCall, matches_any};
use crate::policy::{Policy, ToolKind};
use crate::state::{Item, ItemKind, ItemNo, State};
use crate::text::{TextRef, Texts};

/// A refusal with the user's reason is shorter than this.
pub(crate) const SHORT_FAILURE_BYTES: u64 = 4_000;

/// A text that the agent has fetched again twice stays for this many requests.
const TWICE_FETCHED_AGE: u64 = 60;

/// The visible results that must stay as they are, with their calls.
pub(super) fn find(state: &State, texts: &mut Texts<'_>) -> BTreeSet<ItemNo> {
    let policy = &state.setup().policy;
    let reader = CallReader::new(state);
    let mut staying = BTreeSet::new();
    let mut later_calls = BTreeSet::new();
    let mut later_todos = BTreeSet::new();
    let mut is_this_turn = true;
    for item in state.items().iter().rev() {
        is_this_turn &= item.kind != ItemKind::Assistant || item.call_bytes > 0;
        let is_kept = |text: &TextRef| state.kept_texts().contains(text);
        let hosted = item.hosted_calls.iter().flat_map(|call| call.texts());
        if item.calls.iter().map(|call| call.input).chain(hosted).any(|text| is_kept(&text)) {
            staying.insert(item.no);
        }
        let Some(origin) = item.origin.as_ref().filter(|_| item.stub.is_none()) else { continue };
        let input = texts.arguments(&origin.input);
        let call = ToolCall::new(policy, &origin.tool, &input);
        let Some(reading) = reader.read_result(item, texts) else { continue };
        let action = &reading.action;
        let text = item.text.and_then(|text| texts.get(&text).ok()).unwrap_or_default();
        // A call that failed, or was made again, has nothing to follow. The user may still have answered in it.
        let is_current = !origin.is_error && later_calls.insert((&origin.tool, origin.input));
        let is_followed = match call.kind {
            _ if !is_current => false,
            ToolKind::Todo => later_todos.insert((&origin.tool, call.subject.map(str::to_owned))),
            ToolKind::Agent => is_this_turn,
            _ => gives_instructions(policy, &call, action) || touches(action, &policy.must_stay.plans),
        };
        // Taking it away yet again would only make the agent read it yet again.
        let keeps_coming_back =
            is_current && item.times_removed >= 2 && state.age_of(item) < TWICE_FETCHED_AGE;
        let is_users = item.shown().iter().any(is_kept) || is_kept_by_rule(policy, &call, action);
        let may_be_refusal = short_failure(item, texts).is_some_and(|text| names_the_user(&text));
        if is_followed
            || keeps_coming_back
            || is_users
            || may_be_refusal
            || has_users_words(policy, &call, &text)
        {
            staying.insert(item.no);
        }
    }
    staying
}

/// The text of a short failed result that is no command's output. A host may have put the user's reason for a refusal
/// into it, in words that no policy knows. So it is never evicted, and an outline quotes all of it.
pub(super) fn short_failure(item: &Item, texts: &mut Texts<'_>) -> Option<Arc<str>> {
    if !item.origin.as_ref()?.is_error || item.text_bytes() > SHORT_FAILURE_BYTES {
        return None;
    }
    texts.get(&item.text?).ok().filter(|text| !wrapper::is_reported_in(text))
}

fn names_the_user(text: &str) -> bool {
    let words =
        text.split_whitespace().map(|word| word.trim_end_matches("'s").trim_end_matches([':', ',', '.']));
    words.into_iter().any(|word| word.eq_ignore_ascii_case("user"))
}

/// Whether a result holds what the user typed or approved, or instructions that the host has added to it.
pub(super) fn has_users_words(policy: &Policy, call: &ToolCall<'_>, text: &str) -> bool {
    // An agent that calls its tools from a script has the name of the question tool in that script.
    let texts = [text, call.subject.unwrap_or_default()];
    let occurs =
        |phrase: &String| texts.iter().any(|text| memmem::find(text.as_bytes(), phrase.as_bytes()).is_some());
    call.kind == ToolKind::Question || policy.must_stay.phrases.iter().any(occurs)
}

/// Whether a call loads a skill, or shows a file of instructions.
pub(super) fn gives_instructions(policy: &Policy, call: &ToolCall<'_>, action: &Action) -> bool {
    let is_instructions = |read: &FileRead| matches_any(&policy.must_stay.instructions, read.path.as_str());
    call.kind == ToolKind::Skill || action.reads.iter().any(is_instructions)
}

/// Whether the policy's `keep` covers a call.
pub(super) fn is_kept_by_rule(policy: &Policy, call: &ToolCall<'_>, action: &Action) -> bool {
    matches_any(&policy.keep.tools, call.tool) || touches(action, &policy.keep.paths)
}

fn touches(action: &Action, globs: &[String]) -> bool {
    action.paths().any(|path| matches_any(globs, path.as_str()))
}
