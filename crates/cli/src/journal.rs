//! Opening the journal for a command that reads sessions.
//!
//! `audit --by` only counts the requests of new transcripts. They are imported here, when a command first needs
//! their events or their text.

use std::path::Path;

use governor_audit::SessionBill;
use governor_core::SessionId;
use governor_engine::{Access, Engine, Error, JournalError, SessionInfo};

use crate::app::App;
use crate::failure::{Failure, Outcome, Status};
use crate::importing::import_counted;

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
    let mut found = engine.find_session(name);
    if found.as_ref().map_or(!name.is_empty(), SessionInfo::is_only_counted) {
        let root = found.as_ref().map_or(name, |session| session.id.as_str()).to_owned();
        let is_named = |id: &SessionId| id.as_str().starts_with(&root);
        let is_child = |id: &SessionId| {
            engine.session(id).ok().flatten().and_then(|it| it.summary.parent).is_some_and(|it| is_named(&it))
        };
        import_counted(app, |id| name == "last" || is_named(id) || is_child(id))?;
        found = engine.find_session(name);
    }
    if matches!(found, Err(Error::UnknownSession(_)))
        && let Some(dropped) =
            engine.dropped_sessions()?.iter().find(|id| id.as_str().starts_with(name) && !name.is_empty())
    {
        return Err(Failure::input(format_args!(
            "session {dropped} was dropped with `governor forget --drop`; `governor import --restore` brings it back"
        )));
    }
    let session = found?;
    Ok((engine, session))
}

/// A session and its sub-agents. If `last` is one of those, it stands for them all.
pub(crate) fn with_sub_agents(app: &App, name: &Path) -> Outcome<Vec<SessionId>> {
    let find = || {
        let (engine, session) = open_session(app, &name.to_string_lossy())?;
        let mut named = SessionBill::load(&engine, &session)?;
        if let Some(parent) = named.parent.as_ref().filter(|_| name == "last" && named.is_sub_agent)
            && let Some(parent) = engine.session(parent)?
        {
            named = SessionBill::load(&engine, &parent)?;
        }
        let mut family: Vec<_> = [named.id.clone()].into_iter().chain(named.replaced_by).collect();
        family.extend(engine.sub_agents(&named.id)?.into_iter().map(|session| session.id));
        // Some hosts give a sub-agent an id of its own, so that only its link shows where it belongs.
        let (sessions, mut next) = (engine.sessions()?, 0);
        while let Some(parent) = family.get(next).cloned() {
            for child in sessions.iter().filter(|session| session.summary.parent.as_ref() == Some(&parent)) {
                let is_continuation = child.id.as_str().starts_with(&format!("{parent}~revert"));
                if !family.contains(&child.id) && (is_continuation || engine.rollup(&child.id)?.is_sub_agent)
                {
                    family.push(child.id.clone());
                }
            }
            next += 1;
        }
        Ok(family)
    };
    find().map_err(|failure| match failure {
        Failure::Engine(Error::UnknownSession(_) | Error::Journal(JournalError::Missing)) => {
            Failure::in_file(name, "there is no such file or folder, and no such session in the journal")
        }
        failure => failure,
    })
}

/// The bills of these sessions. One that is damaged is reported, and the rest go on.
pub(crate) fn load_bills(
    app: &App,
    engine: &Engine,
    sessions: &[SessionInfo],
) -> Outcome<(Vec<SessionBill>, Status)> {
    let (mut bills, mut status) = (Vec::with_capacity(sessions.len()), Status::Fine);
    for session in sessions {
        match SessionBill::load(engine, session).map_err(Failure::from) {
            Ok(bill) => bills.push(bill),
            Err(failure) if concerns_one_session(&failure) => status = status.max(app.report(&failure)),
            Err(failure) => return Err(failure),
        }
    }
    Ok((bills, status))
}

/// Whether the other sessions can still be read after this failure.
pub(crate) fn concerns_one_session(failure: &Failure) -> bool {
    match failure {
        Failure::Engine(error) => error.is_damage() || matches!(error, Error::Unreadable { .. }),
        failure => matches!(failure, Failure::Forgotten(_)),
    }
}
