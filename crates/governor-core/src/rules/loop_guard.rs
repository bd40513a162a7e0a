//! Noticing, while it happens, that an agent repeats a failing call or a cycle of calls.

use std::collections::BTreeSet;

use xxhash_rust::xxh3::xxh3_64;

use super::call_reader::CallReader;
use super::next_request::NextRequest;
use crate::budget::Loops;
use crate::input::Ability;
use crate::state::{ItemKind, ViewItem};
use crate::text::abridge::one_line;
use crate::text::{MissingText, Texts};
use crate::troubles::{Task, TaskCall, TroubleKind};
use crate::{Decision, State};

/// Enough for three rounds of the longest cycle, with a reply before each call.
const ITEMS_READ: usize = 48;
/// The note names no more calls than these.
const CALLS_NAMED: usize = 3;
const LABEL_BYTES: usize = 100;

/// A loop that the latest reply has gone on with.
pub(super) struct Loop {
    kind: TroubleKind,
    pub calls: usize,
    /// Its different calls, in a few words each.
    labels: BTreeSet<String>,
}

pub(super) fn decide(next: &NextRequest<'_>, texts: &mut Texts<'_>) -> Result<Vec<Decision>, MissingText> {
    let state = next.state;
    let is_wanted = match state.setup().policy.budget.loops {
        Some(loops) => loops != Loops::Off,
        None => state.setup().can(Ability::LoopNote),
    };
    if !is_wanted || !state.setup().can(Ability::Steer) || !next.takes_text() {
        return Ok(Vec::new());
    }
    let Some(found) = find(state, texts) else { return Ok(Vec::new()) };
    let labels = Vec::from_iter(found.labels.iter().map(String::as_str));
    let identity = xxh3_64(labels.concat().as_bytes()) as u32;
    if state.loops.noted.contains(&identity) {
        return Ok(Vec::new());
    }
    let note = texts.put(&note(&found, &labels));
    Ok(vec![Decision::LoopNoted { kind: found.kind, calls: found.calls, identity, note }])
}

fn note(found: &Loop, labels: &[&str]) -> String {
    let what = match found.kind {
        TroubleKind::RepeatedFailure => "have failed in the same way",
        _ => "have given the same results, round after round",
    };
    let others = if labels.len() > CALLS_NAMED { ", and others" } else { "" };
    format!(
        "[governor] {} of your calls {what}, with nothing changed in between: {}{others}. Repeating them is unlikely to \
         help. Try another way, or tell the user what is in the way.",
        found.calls,
        labels[..labels.len().min(CALLS_NAMED)].join(", "),
    )
}

/// The loop that the latest results belong to, if they do.
pub(super) fn find(state: &State, texts: &mut Texts<'_>) -> Option<Loop> {
    let since = state.loops.dealt_with_until;
    let mut items: Vec<_> =
        state.items().iter().rev().take(ITEMS_READ).take_while(|item| item.no > since).collect();
    items.reverse();
    let last_reply = items.iter().rposition(|item| item.kind == ItemKind::Assistant)?;
    let (earlier, latest) = items.split_at(last_reply);
    // Most requests end here, before any text is read.
    if !latest.iter().any(|result| earlier.iter().filter(|other| may_repeat(result, other)).count() >= 2) {
        return None;
    }

    let reader = CallReader::new(state);
    let mut task = Task::default();
    for item in &items {
        if item.kind == ItemKind::Assistant {
            task.add_reply(item.no.0, "".into(), true);
        } else if let Some((origin, text)) = item.origin.as_ref().zip(item.text) {
            let call = TaskCall {
                event: item.no.0,
                tool: origin.tool.clone(),
                input: origin.input.sha256,
                result: text.sha256,
            };
            task.add_call(call, reader.read_result(item, texts)?);
        }
    }
    let trouble = task.troubles().into_iter().find(|trouble| {
        matches!(trouble.kind, TroubleKind::RepeatedFailure | TroubleKind::Cycle)
            && trouble.events.last() > Some(&items[last_reply].no.0)
    })?;
    // The note interrupts the agent, so it takes more certainty than a line in the audit. Another command may change
    // something before it fails in the same way.
    let repeated_calls = task.calls().filter(|(call, _)| trouble.events.contains(&call.event));
    let commands: BTreeSet<_> = repeated_calls.map(|(_, logged)| &logged.action().command).collect();
    if (trouble.kind == TroubleKind::RepeatedFailure && commands.len() > 1)
        || task.may_be_waiting_since(trouble.events[0])
    {
        return None;
    }
    let repeated = items.iter().filter(|item| trouble.events.contains(&item.no.0));
    let labels = repeated.filter_map(|item| label(state, item, &reader, texts)).collect();
    Some(Loop { kind: trouble.kind, calls: trouble.events.len(), labels })
}

fn may_repeat(result: &ViewItem, earlier: &ViewItem) -> bool {
    let Some((own, other)) = result.origin.as_ref().zip(earlier.origin.as_ref()) else { return false };
    own.tool == other.tool
        && (own.input == other.input || result.text == earlier.text || (own.is_error && other.is_error))
}

fn label(state: &State, result: &ViewItem, reader: &CallReader<'_>, texts: &mut Texts<'_>) -> Option<String> {
    let origin = result.origin.as_ref()?;
    Some(match &reader.read_result(result, texts)?.action.command {
        Some(command) => format!("`{}`", one_line(command, LABEL_BYTES)),
        None => state.setup().policy.label_of(&origin.tool, &texts.arguments(&origin.input)),
    })
}
