//! Shadow manifests: one for each request of a session with a budget, and one for each prompt that a host sends.

pub(crate) mod stored;

use std::collections::BTreeMap;

use governor_core::input::Request;
use governor_core::state::{Item, ItemKind};
use governor_core::{Decision, SessionId, State, Timestamp};
use governor_shadow::{Evidence, Kind, Prompt, Segment};

use crate::instructions::Tracking;

/// The prompt of `request` as the model gets it, if the policy wants its manifest. `decisions` are the governor's
/// decisions about that request, which the state does not hold yet.
pub(crate) fn prompt_of(
    state: &State,
    instructions: &Tracking,
    session: &SessionId,
    at: Timestamp,
    request: &Request,
    decisions: &[Decision],
) -> Option<Prompt> {
    let setup = state.setup();
    let budget = setup.policy.shadow_budget_tokens?.get().into();
    let mut prompt =
        Prompt::new(session.as_str(), &setup.host, at.0, budget, segments(state, instructions, decisions));
    prompt.model = Some(request.model.clone()).filter(|model| !model.is_empty());
    (prompt.model_window_tokens, prompt.model_window_evidence) =
        match (setup.policy.context_window, request.context_window.filter(|window| window.0 > 0)) {
            (Some(window), _) => (Some(window.get().into()), Evidence::Configured),
            (None, Some(window)) => (Some(window.0), Evidence::Observed),
            (None, None) => (None, Evidence::Unknown),
        };
    Some(prompt)
}

fn segments(state: &State, instructions: &Tracking, decisions: &[Decision]) -> Vec<Segment> {
    let (items, applied) = (state.items(), state.is_governed());
    let segment = |id: String, (kind, required), text| Segment::new(id, kind, required, text);
    let (mut stubs, mut note) = (BTreeMap::new(), None);
    for decision in decisions.iter().filter(|_| applied) {
        match decision {
            Decision::Evicted(batch) => stubs.extend(batch.results.iter().map(|old| (&old.call, old.after))),
            Decision::Steered { note: text, .. } => {
                note = Some(segment("note".into(), (Kind::Other, true), *text))
            }
            _ => {}
        }
    }
    let mission = items.iter().find(|item| item.kind == ItemKind::User).map(|item| item.no);
    let role = |item: &Item| match item.kind {
        _ if instructions.is_snapshot(item) => (Kind::Workspace, true),
        ItemKind::System => (Kind::System, true),
        ItemKind::User if Some(item.no) == mission => (Kind::Mission, true),
        ItemKind::User => (Kind::Task, true),
        ItemKind::Summary | ItemKind::Note => (Kind::Other, true),
        ItemKind::Result if item.origin.as_ref().is_some_and(|call| call.is_error) => {
            (Kind::Diagnostic, false)
        }
        ItemKind::Result => (Kind::Tool, false),
        _ => (Kind::Other, false),
    };

    // Backwards, because an eviction names the latest result of its call.
    let mut segments = Vec::from_iter(note);
    for item in items.iter().rev().filter(|item| applied || item.kind != ItemKind::Note) {
        let stub = item.id.as_ref().filter(|_| item.origin.is_some()).and_then(|call| stubs.remove(call));
        let text = stub.or(state.seen_text(item));
        segments.extend(text.map(|text| segment(item.no.0.to_string(), role(item), text)));
        let call = |input| segment(format!("{}:call", item.no.0), (Kind::Other, false), input);
        segments.extend(item.origin.as_ref().map(|origin| call(origin.input)));
    }
    segments.reverse();
    segments
}
