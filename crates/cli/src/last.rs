//! Which session `last` means.

use std::cmp::Reverse;
use std::path::Path;

use governor_audit::{SessionBill, title};
use governor_engine::{Engine, Error, SessionInfo};

use crate::app::App;
use crate::failure::Outcome;
use crate::format::time;
use crate::hosts;
use crate::terminal::inline;

/// A session of this folder is looked for among this many of the latest.
const SEARCHED: usize = 200;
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
    let is_unknown = known.len() < surrounding.len();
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
    let is_here = |session: &SessionInfo| {
        let project = SessionBill::load(engine, session).ok().and_then(|bill| bill.project);
        project.is_some_and(|project| Path::new(&project) == folder)
    };
    let here = sessions.iter().position(is_here);
    let newest = &sessions[here.unwrap_or(0)];
    let ended = newest.summary.updated;
    let session = top_agent(engine, newest.clone())?;

    let mut rival = (latest.summary.updated.seconds_since(ended) > STALE_SECONDS).then_some(latest);
    let earlier = sessions[here.unwrap_or(0) + 1..].iter();
    for other in earlier.take_while(|other| ended.seconds_since(other.summary.updated) < BOTH_RUNNING_SECONDS)
    {
        let ran_beside =
            other.summary.updated > session.summary.started && (here.is_none() || is_here(other));
        if rival.is_none() && ran_beside {
            rival =
                Some(top_agent(engine, other.clone())?).filter(|other| other.id.root() != session.id.root());
        }
    }
    let doubt = rival
        .map(|rival| format!("it could be {} or {}", describe(engine, &session), describe(engine, &rival)));
    Ok(Last { session, doubt })
}

/// The session itself, or for a sub-agent the one that the user has started.
fn top_agent(engine: &Engine, mut session: SessionInfo) -> Outcome<SessionInfo> {
    // A host can name any parent, so the links could form a circle.
    for _ in 0..SEARCHED {
        let is_sub_agent = SessionBill::load(engine, &session).is_ok_and(|bill| bill.is_sub_agent);
        let Some(parent) = session.summary.parent.as_ref().filter(|_| is_sub_agent) else { break };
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
    let title = bill.and_then(|bill| title(engine, &bill).ok().flatten());
    details.extend(title.map(|title| format!("\"{title}\"")));
    inline(&format!("{} ({})", session.id, details.join(", "))).into_owned()
}
