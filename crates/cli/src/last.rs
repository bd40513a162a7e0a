//! Which session `last` means.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use governor_audit::{SessionBill, title};
use governor_engine::{Engine, Error, SessionInfo};

use crate::app::App;
use crate::failure::Outcome;
use crate::format::time;
use crate::hosts;
use crate::terminal::inline;

/// A session of this folder is looked for among this many of the latest.
const SEARCHED: usize = 200;
/// A host can name any parent, so the links could form a circle. No real agent is nested this deeply.
const MAX_DEPTH: usize = 32;
/// Two sessions whose last events are closer than this, and that ran at the same time, may both be running.
const BOTH_RUNNING_SECONDS: u64 = 30 * 60;
/// A session of this folder that ended this long before another one is no longer plainly the last.
const STALE_SECONDS: u64 = 24 * 3_600;

/// The session that `last` most likely means.
pub(crate) struct Last {
    pub session: SessionInfo,
    /// Why it could mean another one. A command that changes something then refuses.
    pub doubt: Option<String>,
}

/// Inside an agent it is that agent's session. Otherwise it is the latest by its own time, and one of this folder
/// comes first.
pub(crate) fn find(app: &App, engine: &Engine) -> Outcome<Last> {
    let environment = hosts::environment()?;
    let surrounding = governor_hosts::surrounding_sessions(&environment, &app.journal_path()?);
    let mut known = Vec::new();
    for id in &surrounding {
        if let Some(session) = engine.session(id)? {
            known.push(top_agent(engine, session)?);
        }
    }
    let is_unknown = known.len() < surrounding.len()
        || (known.is_empty() && governor_hosts::is_in_agent_shell(&environment));
    let doubt = is_unknown
        .then(|| "the journal does not have the session of the agent that runs this command".to_owned());
    // Of two agents, the inner one has begun later.
    if let Some(session) = known.into_iter().max_by_key(|session| session.summary.started) {
        return Ok(Last { session, doubt });
    }
    let last = by_time(engine, &environment.folder)?;
    Ok(Last { doubt: doubt.or(last.doubt), ..last })
}

fn by_time(engine: &Engine, folder: &Path) -> Outcome<Last> {
    let mut sessions = engine.sessions()?;
    // Of two with the same time, the one that was journaled later comes first.
    sessions.reverse();
    sessions.sort_by_key(|session| Reverse(session.summary.updated));
    let latest = sessions.first().cloned().ok_or_else(|| Error::UnknownSession("last".into()))?;
    sessions.truncate(SEARCHED);
    let repository = repository_of(folder);
    let is_here = |session: &SessionInfo| {
        project_of(engine, session).is_some_and(|project| {
            project == folder || (repository.is_some() && repository_of(&project) == repository)
        })
    };
    let here = sessions.iter().position(is_here);
    if here.is_some() {
        sessions.retain(is_here);
    }
    let session = top_agent(engine, sessions[0].clone())?;

    let is_stale = latest.summary.updated.seconds_since(sessions[0].summary.updated) > STALE_SECONDS;
    let rival = if is_stale { Some(latest) } else { find_rival(engine, &session, &sessions)? };
    let is_elsewhere = here.is_none() && repository.is_some() && project_of(engine, &session).is_some();
    let doubt = match rival {
        Some(rival) => {
            Some(format!("it could be {} or {}", describe(engine, &session), describe(engine, &rival)))
        }
        None if is_elsewhere => Some(format!("{} is of another project", describe(engine, &session))),
        None => None,
    };
    Ok(Last { session, doubt })
}

/// Another conversation that ran beside `session`, and may still be running. The latest of `sessions` comes first.
fn find_rival(
    engine: &Engine,
    session: &SessionInfo,
    sessions: &[SessionInfo],
) -> Outcome<Option<SessionInfo>> {
    let ended = sessions[0].summary.updated;
    for other in &sessions[1..] {
        let updated = other.summary.updated;
        if ended.seconds_since(updated) >= BOTH_RUNNING_SECONDS || updated <= session.summary.started {
            break;
        }
        let other = top_agent(engine, other.clone())?;
        let is_same_conversation = other.id.root() == session.id.root()
            || engine.other_records_of(session)?.iter().any(|record| record.id == other.id);
        if !is_same_conversation {
            return Ok(Some(other));
        }
    }
    Ok(None)
}

fn project_of(engine: &Engine, session: &SessionInfo) -> Option<PathBuf> {
    SessionBill::load(engine, session).ok()?.project.map(PathBuf::from)
}

fn repository_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

/// The session itself, or for a sub-agent the one that the user has started.
fn top_agent(engine: &Engine, mut session: SessionInfo) -> Outcome<SessionInfo> {
    for _ in 0..MAX_DEPTH {
        let is_sub_agent = SessionBill::load(engine, &session).is_ok_and(|bill| bill.is_sub_agent);
        let Some(parent) = session.summary.parent.as_ref() else { break };
        if !is_sub_agent {
            break;
        }
        let Some(parent) = engine.session(parent)? else { break };
        session = parent;
    }
    Ok(session)
}

/// A session's id with its host, project, time and title, by which the user can tell it from others.
pub(crate) fn describe(engine: &Engine, session: &SessionInfo) -> String {
    let mut details = vec![session.summary.host.clone()];
    let bill = SessionBill::load(engine, session).ok();
    details.extend(bill.as_ref().and_then(|bill| bill.project.clone()));
    details.extend((session.summary.updated.0 > 0).then(|| time(session.summary.updated)));
    let title = bill.and_then(|bill| title(engine, &bill.opening_prompts).ok().flatten());
    details.extend(title.map(|title| format!("\"{title}\"")));
    inline(&format!("{} ({})", session.id, details.join(", "))).into_owned()
}
