//! Finding the session whose history a request has copied. Hosts do not say which session they have forked.

use governor_apis::{ItemKind, Request};
use governor_core::{ItemId, SessionId};
use governor_engine::Engine;

/// How many of the latest live sessions are searched.
const CANDIDATES: usize = 256;

/// The names of a request's prompts, replies and results.
pub(crate) fn conversation_names(request: &Request) -> impl Iterator<Item = &ItemId> {
    request.items.iter().filter(|item| item.is_conversation()).map(|item| &item.id)
}

/// The session that has had the most of this request's history, if that is more than its `own` session has had.
pub(crate) fn find_source(engine: &mut Engine, own: &SessionId, request: &Request) -> Option<SessionId> {
    let items: Vec<_> = request.items.iter().filter(|item| item.is_conversation()).collect();
    let names: Vec<_> = conversation_names(request).collect();
    let last_reply = items.iter().rposition(|item| item.kind == ItemKind::Reply)?;
    let mut most_shared = engine.shared_length(own, &names).ok()?;
    // The provider's ids for calls tell conversations apart. A short text may be in any of them.
    let first_call = most_shared + items[most_shared..].iter().position(|item| item.makes_calls())?;
    // Most histories are no copies, and a look for their results shows that.
    let mut results = items[first_call..].iter().filter(|item| item.kind == ItemKind::Result);
    results.find(|result| engine.journal().has_text(&result.digest.0).unwrap_or(false))?;

    let mut sessions = engine.sessions().ok()?;
    sessions.retain(|session| !session.summary.imported && session.id != *own);
    let mut source = None;
    for session in sessions.into_iter().rev().take(CANDIDATES) {
        let shared = engine.shared_length(&session.id, &names).unwrap_or(0);
        if shared > first_call.max(most_shared) {
            most_shared = shared;
            source = Some(session.id);
        }
        if most_shared > last_reply {
            break;
        }
    }
    source
}
