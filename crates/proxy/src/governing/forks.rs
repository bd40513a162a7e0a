//! Finding the session whose history a new session has copied.

use std::collections::HashSet;

use governor_apis::{ItemKind, Request};
use governor_core::SessionId;
use governor_engine::Engine;

/// How many of the latest live sessions are searched.
const CANDIDATES: usize = 256;

/// The session that holds the most of this request's replies. Hosts do not say which session they have forked.
pub(super) fn find_source(engine: &mut Engine, request: &Request) -> Option<SessionId> {
    let replies = || request.items.iter().filter(|item| item.kind == ItemKind::Reply);
    // The provider's ids for calls tell conversations apart. A short text may be in any of them.
    replies().find(|reply| reply.makes_calls())?;
    // Most new sessions are no forks, and one look for their first result shows that.
    let first_result = request.items.iter().find(|item| item.kind == ItemKind::Result)?;
    engine.journal().texts_between(&first_result.digest.0, &first_result.digest.0).ok()?.pop()?;
    let sessions = engine.sessions().ok()?.into_iter().rev().filter(|info| !info.summary.imported);
    let mut best = None;
    for info in sessions.take(CANDIDATES) {
        let Ok(state) = engine.current(&info.id) else { continue };
        let held: HashSet<_> = state.held_items().map(|(id, _)| id).collect();
        let shared: Vec<_> = replies().take_while(|reply| held.contains(&reply.id)).collect();
        if shared.len() == replies().count() {
            return Some(info.id);
        }
        if shared.iter().any(|reply| reply.makes_calls())
            && best.as_ref().is_none_or(|(most, _)| shared.len() > *most)
        {
            best = Some((shared.len(), info.id));
        }
    }
    best.map(|(_, id)| id)
}
