//! Shadow manifests: one for each request of a session with a budget, and one for each prompt that a host sends.

pub(crate) mod stored;

use governor_core::input::Request;
use governor_core::state::{Item, ItemKind, View};
use governor_core::{Decision, Fact, SessionId, State, Timestamp};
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
    let mut decided = state.clone();
    decided.evolve(at, &Fact::Request(request.clone()), decisions);
    let segments = segments(&decided.actual_view(), instructions);
    let mut prompt = Prompt::new(session.as_str(), &setup.host, at.0, budget, segments);
    prompt.model = Some(request.model.clone()).filter(|model| !model.is_empty());
    (prompt.model_window_tokens, prompt.model_window_evidence) =
        match (setup.policy.context_window, request.context_window.filter(|window| window.0 > 0)) {
            (Some(window), _) => (Some(window.get().into()), Evidence::Configured),
            (None, Some(window)) => (Some(window.0), Evidence::Observed),
            (None, None) => (None, Evidence::Unknown),
        };
    Some(prompt)
}

fn segments(view: &View, instructions: &Tracking) -> Vec<Segment> {
    let items = view.items();
    let mission = items.iter().find(|item| item.kind == ItemKind::User).map(|item| item.no);
    let role = |item: &Item| match item.kind {
        _ if instructions.is_snapshot(item) => (Kind::Workspace, true),
        ItemKind::System => (Kind::System, true),
        ItemKind::User if Some(item.no) == mission => (Kind::Mission, true),
        ItemKind::User => (Kind::Task, true),
        ItemKind::Summary | ItemKind::Note | ItemKind::Outline => (Kind::Other, true),
        ItemKind::Result if item.origin.as_ref().is_some_and(|call| call.is_error) => {
            (Kind::Diagnostic, false)
        }
        ItemKind::Result => (Kind::Tool, false),
        _ => (Kind::Other, false),
    };

    let mut segments = Vec::new();
    for item in items {
        let number = item.no.0;
        if let Some(origin) = &item.origin {
            segments.push(Segment::new(format!("{number}:call"), Kind::Other, false, origin.input));
        }
        for (index, text) in item.hosted_calls.iter().flat_map(|call| call.texts()).enumerate() {
            segments.push(Segment::new(format!("{number}:hosted:{index}"), Kind::Tool, false, text));
        }
        // One fact can add several texts of the governor's.
        let id = if item.is_from_governor() {
            format!("{number}:added:{}", segments.len())
        } else {
            number.to_string()
        };
        let (kind, required) = role(item);
        segments.extend(item.shown().map(|text| Segment::new(id, kind, required, text)));
    }
    segments
}
