//! Finds a text in all sessions, and says whether the model could still see it.

mod hit;
mod pattern;
mod session;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::Path;

use governor_core::SessionId;
use governor_core::text::Digest;
use governor_engine::{Access, Engine, Error, Records, Share};
use rayon::prelude::*;

pub use self::hit::{Hit, HitKind, Removal};
pub use self::pattern::Pattern;
use self::session::{REMOVING_KINDS, SessionSearch};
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
    let hashes = || texts.iter().map(|text| text.0);
    let inputs = on_all_cores(journal, |engine, share| Ok(engine.journal().find_inputs(share, hashes())?))?;
    let mut sessions = BTreeMap::<_, Vec<_>>::new();
    for input in
        inputs.iter().filter(|input| scope.session.as_ref().is_none_or(|id| id.as_str() == input.session))
    {
        sessions.entry(&*input.session).or_default().push(input);
    }
    let mut found = on_all_cores(journal, |engine, share| {
        let mut found = Vec::new();
        for (&id, inputs) in sessions.iter().skip(share.index as usize).step_by(share.of as usize) {
            let search = SessionSearch { engine, id: &id.into(), pattern, texts: &texts };
            let mut hits = search.hits_in(inputs)?;
            let Some(info) = hits.first().map_or(Ok(None), |hit| engine.session(&hit.session))? else {
                continue;
            };
            let bill = SessionBill::load(engine, &info)?;
            if bill.replaced_by.is_some()
                || !filter.admits_session(&bill.host, bill.project.as_deref())
                || !filter.admits_model(bill.model().unwrap_or_default())
            {
                continue;
            }
            // In an imported session the rules only propose, so nothing but the host's own edits hides a hit.
            let has_edits = !engine.latest_events(&info.id, &REMOVING_KINDS, 1)?.is_empty();
            if has_edits || !info.summary.imported || info.summary.forgotten {
                search.follow(&mut hits)?;
            }
            let requests = engine.request_events(&info.id)?;
            let asked = scope.request.map(|number| requests.get(number.get() - 1).copied());
            if asked == Some(None) {
                continue;
            }
            hits.iter_mut().for_each(|hit| hit.place_among(&requests, asked.flatten()));
            hits.retain(|hit| filter.admits_time(hit.at));
            found.push(((bill.started, bill.id), hits));
        }
        Ok(found)
    })?;
    found.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(found.into_iter().flat_map(|(_, hits)| hits).collect())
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
