//! What `replay`, `verify` and `whatif` work on: sessions of the journal, and bundles.

use std::collections::BTreeSet;
use std::path::Path;

use governor_core::SessionId;
use governor_engine::{Access, Engine};

use crate::app::App;
use crate::failure::Outcome;
use crate::sources::read_bundles;

/// Sessions that share a journal.
pub(crate) struct Batch {
    pub engine: Engine,
    pub sessions: Vec<SessionId>,
}

/// With no name, the whole journal. A bundle gets a journal of its own in memory, so checking it writes nothing.
pub(crate) fn resolve(app: &App, names: &[String]) -> Outcome<Vec<Batch>> {
    let is_file = |name: &&String| Path::new(name).is_file() || name.ends_with(".jsonl");
    let (files, sessions): (Vec<_>, Vec<_>) = names.iter().partition(is_file);
    let mut batches = Vec::new();
    if names.is_empty() || !sessions.is_empty() {
        let engine = app.open(Access::ReadOnly)?;
        let mut sessions = match names {
            [] => engine.sessions()?,
            _ => sessions.into_iter().map(|name| engine.find_session(name)).collect::<Result<_, _>>()?,
        };
        let mut seen = BTreeSet::new();
        sessions.retain(|session| seen.insert(session.id.clone()));
        batches.push(Batch { engine, sessions: sessions.into_iter().map(|session| session.id).collect() });
    }
    for file in files {
        for bundle in read_bundles(Path::new(file))? {
            let mut engine = Engine::in_memory()?;
            let sessions = vec![engine.import_bundle(&bundle)?.session];
            batches.push(Batch { engine, sessions });
        }
    }
    Ok(batches)
}
