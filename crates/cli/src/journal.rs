//! Opening the journal for a command that reads sessions.
//!
//! `audit --by` only counts the requests of new transcripts. They are imported here, when a command first needs
//! their events or their text.

use std::num::NonZeroUsize;
use std::path::Path;

use governor_audit::SessionBill;
use governor_core::SessionId;
use governor_engine::{Access, Engine, Error, JournalError, SessionInfo};
use rayon::prelude::*;

use crate::app::App;
use crate::failure::{Failure, Outcome, Status};
use crate::format::count;
use crate::importing::import_counted;
use crate::last::{self, Last};

/// So many sessions are worth a thread and a connection of their own.
const BILLS_AT_ONCE: usize = 500;

/// The journal, with every transcript in it that has been counted.
pub(crate) fn open_whole(app: &App) -> Outcome<Engine> {
    import_counted(app, |_| true)?;
    app.open(Access::ReadOnly)
}

/// As [`open_whole`], but an empty journal stands in for one that does not exist.
pub(crate) fn open_whole_or_empty(app: &App) -> Outcome<Engine> {
    match open_whole(app) {
        Err(Failure::Engine(Error::Journal(JournalError::Missing))) => Ok(Engine::in_memory()?),
        engine => engine,
    }
}

/// The journal, and the session in it that `name` means.
pub(crate) fn open_session(app: &App, name: &str) -> Outcome<(Engine, SessionInfo)> {
    let engine = app.open(Access::ReadOnly)?;
    let mut found = find_session(app, &engine, name);
    if found.as_ref().map_or(!name.is_empty(), SessionInfo::is_only_counted) {
        let root = found.as_ref().map_or(name, |session| session.id.as_str()).to_owned();
        let is_named = |id: &SessionId| id.as_str().starts_with(&root);
        let is_child = |id: &SessionId| {
            engine.session(id).ok().flatten().and_then(|it| it.summary.parent).is_some_and(|it| is_named(&it))
        };
        import_counted(app, |id| name == "last" || is_named(id) || is_child(id))?;
        found = find_session(app, &engine, name);
    }
    let session = found?;
    Ok((engine, session))
}

/// The session that `name` means. A session whose id is `last` comes before the last one.
pub(crate) fn find_session(app: &App, engine: &Engine, name: &str) -> Outcome<SessionInfo> {
    if means_last(engine, name)? {
        Ok(last::find(app, engine)?.session)
    } else {
        Ok(engine.find_session(name)?)
    }
}

/// As [`find_session`], for a command that changes the session. It refuses to guess.
pub(crate) fn find_session_to_change(app: &App, engine: &Engine, name: &str) -> Outcome<SessionInfo> {
    if !means_last(engine, name)? {
        return Ok(engine.find_session(name)?);
    }
    match last::find(app, engine)? {
        Last { session, doubt: None } => Ok(session),
        Last { doubt: Some(doubt), .. } => Err(bad_input!(
            "it is not clear which session `last` means: {doubt}. Nothing was changed; give an id"
        )),
    }
}

fn means_last(engine: &Engine, name: &str) -> Outcome<bool> {
    Ok(name == "last" && engine.session(&name.into())?.is_none())
}

/// The journal, and a session with its sub-agents.
pub(crate) fn open_family(app: &App, name: &str) -> Outcome<(Engine, Vec<SessionInfo>)> {
    let (engine, session) = open_session(app, name)?;
    let family = engine.family(&session.id)?;
    Ok((engine, family))
}

/// As [`open_family`], for a name that could have been a file's too.
pub(crate) fn with_sub_agents(app: &App, name: &Path) -> Outcome<Vec<SessionId>> {
    let family = open_family(app, &name.to_string_lossy());
    family.map(|(_, family)| family.into_iter().map(|session| session.id).collect()).map_err(|failure| {
        match failure {
            Failure::Engine(Error::UnknownSession(_) | Error::Journal(JournalError::Missing)) => {
                Failure::in_file(name, "there is no such file or folder, and no such session in the journal")
            }
            failure => failure,
        }
    })
}

/// The event of request `number`, which is counted from 1.
pub(crate) fn request_event(engine: &Engine, id: &SessionId, number: NonZeroUsize) -> Outcome<u64> {
    let events = engine.request_events(id)?;
    let too_few = || bad_input!("session {id} has only {}", count(events.len(), "request"));
    events.get(number.get() - 1).copied().ok_or_else(too_few)
}

/// The bills of these sessions. One that is damaged is reported, and the rest go on.
pub(crate) fn load_bills(
    app: &App,
    engine: &Engine,
    sessions: &[SessionInfo],
) -> Outcome<(Vec<SessionBill>, Status)> {
    let load = |engine: &Engine, sessions: &[SessionInfo]| {
        let _moment = engine.journal().freeze().map_err(Error::from)?;
        Ok(sessions.iter().map(|session| SessionBill::load(engine, session)).collect())
    };
    let chunks: Outcome<Vec<Vec<_>>> = if sessions.len() <= BILLS_AT_ONCE {
        load(engine, sessions).map(|all| vec![all])
    } else {
        sessions.par_chunks(BILLS_AT_ONCE).map(|chunk| load(&app.open(Access::ReadOnly)?, chunk)).collect()
    };
    let mut bills = Vec::with_capacity(sessions.len());
    let mut status = Status::Fine;
    for loaded in chunks?.into_iter().flatten() {
        match loaded.map_err(Failure::from) {
            Ok(bill) => bills.push(bill),
            Err(failure) if concerns_one_session(&failure) => status = status.max(app.report(&failure)),
            Err(failure) => return Err(failure),
        }
    }
    Ok((bills, status))
}

/// Whether the other sessions can still be read after this failure.
pub(crate) fn concerns_one_session(failure: &Failure) -> bool {
    matches!(failure, Failure::Engine(error) if error.is_damage() || matches!(error, Error::Unreadable { .. } | Error::Forgotten(_)))
}
