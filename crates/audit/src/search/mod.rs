//! Finds a text in all sessions, and says whether the model could still see it.

mod hit;
mod pattern;
mod session;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::Path;

use governor_core::SessionId;
use governor_core::text::Digest;
use governor_engine::{Access, Engine, Error, Records, SessionInfo, Share};
use rayon::prelude::*;

pub use self::hit::{Hit, HitKind, Removal};
pub use self::pattern::Pattern;
use self::session::SessionSearch;
use crate::bill::SessionBill;
use crate::filter::Filter;

const MAX_THREADS: usize = 8;

/// Which session and request a search asks about.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// Only this session.
    pub session: Option<SessionId>,
    /// Each hit is described as it was in this request of its session. Sessions with fewer requests are left out.
    pub request: Option<NonZeroUsize>,
}

/// Searches the journal at this path on all cores. The hits come by session, the oldest session first.
pub fn search(journal: &Path, pattern: &Pattern, filter: &Filter, scope: &Scope) -> Result<Vec<Hit>, Error> {
    let texts = on_all_cores(journal, |engine, share| {
        Ok(engine.journal().find_texts(share, Some(&pattern.probe), |text| pattern.in_json.is_match(text))?)
    })?;
    let texts: BTreeSet<_> = texts.into_iter().map(Digest).collect();
    if texts.is_empty() {
        return Ok(Vec::new());
    }
    let holders = Engine::open(journal, Access::ReadOnly)?.holders(&texts)?.into_keys();
    let sessions: Vec<_> =
        holders.filter(|id| scope.session.as_ref().is_none_or(|only| only == id)).collect();
    let mut found = on_all_cores(journal, |engine, share| {
        let _moment = engine.journal().freeze()?;
        let mut found = Vec::new();
        for id in sessions.iter().skip(share.index as usize).step_by(share.of as usize) {
            let Some(info) = engine.session(id)? else { continue };
            if !is_admitted(engine, &info, filter)? {
                continue;
            }
            let mut hits = SessionSearch { engine, id, pattern, texts: &texts }.hits(&info, scope.request)?;
            hits.retain(|hit| filter.admits_time(hit.at));
            found.push(((info.summary.started, id), hits));
        }
        Ok(found)
    })?;
    found.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(found.into_iter().flat_map(|(_, hits)| hits).collect())
}

fn is_admitted(engine: &Records, session: &SessionInfo, filter: &Filter) -> Result<bool, Error> {
    if engine.replacement_of(&session.id)?.is_some() {
        return Ok(false);
    }
    if filter.project.is_none() && filter.model.is_none() {
        return Ok(filter.admits_session(&session.summary.host, None));
    }
    let bill = SessionBill::load(engine, session)?;
    Ok(filter.admits_session(&bill.host, bill.project.as_deref())
        && filter.admits_model(bill.model().unwrap_or_default()))
}

/// Runs `work` on each share of the journal, each on a thread and a connection of its own.
fn on_all_cores<T: Send>(
    journal: &Path,
    work: impl Fn(&Records, Share) -> Result<Vec<T>, Error> + Sync,
) -> Result<Vec<T>, Error> {
    let of = rayon::current_num_threads().min(MAX_THREADS) as u64;
    let run = |index| work(&*Engine::open(journal, Access::ReadOnly)?, Share { index, of });
    let shares: Vec<_> = (0..of).into_par_iter().map(run).collect::<Result<_, _>>()?;
    Ok(shares.into_iter().flatten().collect())
}
