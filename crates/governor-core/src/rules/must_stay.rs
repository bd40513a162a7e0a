//! The results that no rule may take out of the context: whatever the user typed or approved, and the instructions
//! that the agent is following.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::call_reader::CallReader;
use crate::calls::wrapper;
use crate::calls::{Action, FileRead, ToolCall, matches_any};
use crate::lookup::Lookup;
use crate::policy::{Policy, ToolKind};
use crate::state::{Item, ItemKind, ItemNo, Origin, State};
use crate::text::{TextRef, Texts, holds};

/// A refusal with the user's reason is shorter than this.
pub(crate) const SHORT_FAILURE_BYTES: u64 = 4_000;

/// A text that the agent has fetched again twice stays for this many requests.
const TWICE_FETCHED_AGE: u64 = 60;

/// The visible results that must stay as they are, with their calls.
pub(super) fn find(state: &State, texts: &mut Texts<'_>) -> BTreeSet<ItemNo> {
    let reader = CallReader::new(state);
    let mut staying = BTreeSet::new();
    let mut later_calls = Lookup::default();
    let mut later_todos = BTreeSet::new();
    let mut is_this_turn = true;
    for item in state.items().iter().rev() {
        is_this_turn &= item.kind != ItemKind::Assistant || item.call_bytes > 0;
        let is_kept = |text: &TextRef| state.kept_texts().contains(text);
        let hosted = item.hosted_calls.iter().flat_map(|call| call.texts());
        if item.calls.iter().map(|call| call.input).chain(hosted).any(|text| is_kept(&text)) {
            staying.insert(item.no);
        }
        let Some(origin) = item.origin.as_ref() else { continue };
        if item.stub.is_some() {
            continue;
        }
        let protection = Protection::of(&state.setup().policy, &reader, item, origin, texts);
        // A call that failed, or was made again, has nothing to follow. The user may still have answered in it.
        let is_current = !origin.is_error && later_calls.add((&origin.tool, origin.input));
        let is_followed = match protection.kind {
            _ if !is_current => false,
            ToolKind::Todo => later_todos.insert((&origin.tool, protection.todo_list)),
            ToolKind::Agent => is_this_turn,
            _ => protection.is_to_follow,
        };
        // Taking it away yet again would only make the agent read it yet again.
        let keeps_coming_back =
            is_current && item.times_removed >= 2 && state.age_of(item) < TWICE_FETCHED_AGE;
        if is_followed || keeps_coming_back || protection.is_users || item.shown().iter().any(is_kept) {
            staying.insert(item.no);
        }
    }
    staying
}

/// What a call and its result show by themselves. The rules ask before most requests, so it is cached.
#[derive(Debug, Clone)]
pub(crate) struct Protection {
    kind: ToolKind,
    /// Which list a call of that kind writes.
    todo_list: Option<String>,
    /// It has instructions or a plan.
    is_to_follow: bool,
    /// It may hold the user's words, or the user's policy keeps it.
    is_users: bool,
}

impl Protection {
    fn of(
        policy: &Policy,
        reader: &CallReader<'_>,
        item: &Item,
        origin: &Origin,
        texts: &mut Texts<'_>,
    ) -> Self {
        let result = item.text.map(|text| (text, origin.is_error));
        let key = reader.key(&origin.tool, &origin.input, result);
        if let Some(known) = texts.protections().get(&key) {
            return known.clone();
        }
        let input = texts.arguments(&origin.input);
        let call = ToolCall::new(policy, &origin.tool, &input);
        let action = &reader.read(&origin.tool, &origin.input, result, texts).action;
        let text = item.text.and_then(|text| texts.get(&text).ok()).unwrap_or_default();
        let may_be_refusal = short_failure(item, texts).is_some_and(|text| names_the_user(&text));
        let protection = Self {
            kind: call.kind,
            todo_list: if call.kind == ToolKind::Todo { call.subject.map(str::to_owned) } else { None },
            is_to_follow: gives_instructions(policy, &call, action)
                || touches(action, &policy.must_stay.plans),
            is_users: may_be_refusal
                || is_kept_by_rule(policy, &call, action)
                || has_users_words(policy, &call, &text),
        };
        if [origin.input].iter().chain(&item.text).all(|text| texts.exists(text)) {
            texts.protections().insert(key, protection.clone());
        }
        protection
    }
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
    let occurs = |phrase: &String| texts.iter().any(|text| holds(text, phrase));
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
