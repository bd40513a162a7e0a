//! Counts each request once, however often resumes, forks, sub-agents' files or the proxy repeat it.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use foldhash::fast::RandomState;
use governor_core::{SessionId, Timestamp, Tokens};
use governor_engine::{BilledRequest, Error, Records, RequestKind, SessionInfo};

use crate::bill::SessionBill;
use crate::filter::Filter;
use crate::host_totals::add_unlisted_requests;
use crate::listing::hash;
use crate::prices::PriceList;
use crate::projects;
use crate::total::Total;

/// A host and the proxy record one request at most this many milliseconds apart: the time that a reply can take.
const SAME_REQUEST_WITHIN: u64 = 10 * 60 * 1_000;

/// Some sessions, among which each request is counted once. The order in which they are given plays no part.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Ledger {
    sessions: Vec<SessionBill>,
}

/// What all copies of a request have in common, beside the size of their prompt.
#[derive(PartialEq, Eq, Hash, Clone, Copy)]
enum Identity<'a> {
    /// The provider's id.
    Response(&'a str),
    /// Without one: the oldest known ancestor of the session, the time, and the size of the reply.
    Family(&'a SessionId, i64, u64),
}

impl Ledger {
    /// Counts the requests of these sessions.
    pub fn new(mut sessions: Vec<SessionBill>) -> Self {
        let ids: HashSet<_> = sessions.iter().map(|session| session.id.clone()).collect();
        sessions
            .retain(|session| session.replaced_by.as_ref().is_none_or(|corrected| !ids.contains(corrected)));
        add_unlisted_requests(&mut sessions);
        let projects =
            projects::of_worktrees(&sessions.iter().filter_map(|it| it.project.as_deref()).collect());
        for session in &mut sessions {
            if let Some(project) = session.project.as_ref().and_then(|folder| projects.get(folder)) {
                session.worktree = session.project.replace(project.clone());
            }
        }
        let counted = choose_among_copies(&sessions);
        for (session, counted) in sessions.iter_mut().zip(counted) {
            if !session.is_live && session.parent.as_ref().is_some_and(|parent| !ids.contains(parent)) {
                let lost = session.requests.iter().filter(|request| !session.can_count(request));
                session.uncounted = lost.cloned().collect();
            }
            let mut counted = counted.into_iter();
            session.copies.extend(session.requests.extract_if(.., |_| counted.next() != Some(true)));
        }
        Self { sessions }
    }

    /// Counts the requests of these sessions of the journal.
    pub fn load(engine: &Records, sessions: &[SessionInfo]) -> Result<Self, Error> {
        Ok(Self::new(sessions.iter().map(|info| SessionBill::load(engine, info)).collect::<Result<_, _>>()?))
    }

    /// The sum of all of its requests.
    pub fn total(&self, prices: &PriceList) -> Total {
        let mut total = Total::default();
        for bill in self.sessions.iter() {
            total += &Total::of(bill, &bill.requests, prices);
        }
        total
    }

    /// The sessions, in the order in which they were given.
    pub fn sessions(&self) -> &[SessionBill] {
        &self.sessions
    }

    /// Keeps only the requests that `filter` admits. If it limits the time or the model, sessions that are left
    /// with no request go too.
    #[must_use]
    pub fn filtered(mut self, filter: &Filter) -> Self {
        self.sessions.retain_mut(|session| {
            let admits = |request: &BilledRequest| {
                filter.admits_time(request.at) && filter.admits_model(&request.model)
            };
            session.filtered_out.extend(session.requests.extract_if(.., |request| !admits(request)));
            session.uncounted.retain(admits);
            [&session.project, &session.worktree]
                .iter()
                .any(|folder| filter.admits_session(&session.host, folder.as_deref()))
                && !(session.requests.is_empty() && (filter.limits_time() || filter.model.is_some()))
        });
        self
    }

    /// Puts numbers in place of the projects' folders and the branches' names, for a report that is to be shared.
    #[must_use]
    pub fn without_text(mut self) -> Self {
        let mut numbers = BTreeMap::new();
        let mut branches = BTreeMap::new();
        for session in &mut self.sessions {
            let next = numbers.len() + 1;
            let number = session.project.take().map(|folder| *numbers.entry(folder).or_insert(next));
            session.project = number.map(|number| format!("project {number}"));
            session.worktree = None;
            session.opening_prompts.clear();
            for (_, name) in &mut session.branches {
                let next = branches.len() + 1;
                *name = format!("branch {}", branches.entry(name.clone()).or_insert(next));
            }
        }
        self
    }
}

/// Hashes of all that a session can have in common with another. Two that are not linked by these, even by way of
/// others, have no effect on how each other's requests count.
pub(crate) fn ties_of(session: &SessionBill) -> Vec<u64> {
    let relatives = [&session.id].into_iter().chain(&session.parent).chain(&session.replaced_by);
    let mut ties: Vec<_> = relatives.map(|id| hash(id.as_str().split(['/', '~']).next())).collect();
    for request in &session.requests {
        ties.extend(request.response_id.as_ref().map(hash));
        let period = request.at.0.div_euclid(SAME_REQUEST_WITHIN as i64);
        let sizes = (request.usage.prompt().0, request.usage.output.0);
        ties.extend([period, period + 1].map(|period| hash((sizes, period))));
    }
    ties
}

/// For each request of each session, whether it is the copy that counts.
fn choose_among_copies(sessions: &[SessionBill]) -> Vec<Vec<bool>> {
    let mut counted: Vec<_> =
        sessions.iter().map(|session| vec![session.is_live; session.requests.len()]).collect();
    let parents: HashMap<_, _> =
        sessions.iter().filter_map(|session| Some((&session.id, session.parent.as_ref()?))).collect();
    // The fullest copy wins, and among equal ones the original: the one in the session that began and ended first.
    let rank = |(session, request): (usize, usize)| {
        let request = &sessions[session].requests[request];
        let session = &sessions[session];
        let order = (session.is_sub_agent, request.at, session.started, session.updated, &session.id);
        (!session.is_live, Reverse(request.usage.output), request.kind, order)
    };
    let seen_live = RequestTimes::of(sessions.iter().filter(|session| session.is_live));
    // A sub-agent that its parent's transcript holds may have a file of its own as well, under another id.
    let is_held_by_parent = |session: &SessionBill| session.is_sub_agent && session.id.as_str().contains('/');
    let in_own_files =
        LazyCell::new(|| RequestTimes::of(sessions.iter().filter(|it| !is_held_by_parent(it))));
    let has_own_file = |session, request: &BilledRequest| {
        let is_nameless = request.response_id.is_none() && request.at != Timestamp(0);
        is_nameless && is_held_by_parent(session) && in_own_files.has(request)
    };

    // A transcript that no longer matches its session is imported again as `ID~2`. Where the old session has no id for
    // a request, the new one's request at the same time stands for it.
    let mut in_later_version = HashSet::new();
    for (session, (first, _)) in sessions.iter().filter_map(|it| Some((it, it.id.as_str().split_once('~')?)))
    {
        let dated = session.requests.iter().filter(|request| request.at != Timestamp(0));
        in_later_version.extend(dated.map(|request| (first, request.at.0)));
    }

    // With the standard hasher, these two maps would take much of a repeated report's time.
    let mut best =
        HashMap::with_capacity_and_hasher(counted.iter().map(Vec::len).sum(), RandomState::default());
    let mut occurrences = HashMap::with_hasher(RandomState::default());
    for (index, session) in sessions.iter().enumerate() {
        // A chain of parents can be a circle.
        let ancestors = std::iter::successors(Some(&session.id), |id| parents.get(id).copied());
        let family = ancestors.take(parents.len() + 1).last().unwrap_or(&session.id);
        occurrences.clear();
        for (position, request) in session.requests.iter().enumerate() {
            if !session.can_count(request) {
                counted[index][position] = false;
                continue;
            }
            let identity = match &request.response_id {
                Some(id) => Identity::Response(id),
                None if !session.is_live
                    && in_later_version.contains(&(session.id.as_str(), request.at.0)) =>
                {
                    continue;
                }
                None if request.at == Timestamp(0) => {
                    Identity::Family(&session.id, request.at.0, request.usage.output.0)
                }
                None => Identity::Family(family, request.at.0, request.usage.output.0),
            };
            // Within one session, equal requests are different ones: a gateway can give all the same id.
            let key = (identity, request.usage.prompt().0);
            let occurrence = *occurrences.entry(key).and_modify(|count| *count += 1).or_insert(0_u32);
            if request.kind == RequestKind::Part && occurrence > 0 {
                // Hooks that run at the same time can each record it.
                counted[index][position] = false;
            } else if session.is_live || !(seen_live.has(request) || has_own_file(session, request)) {
                let place = best.entry((key, occurrence)).or_insert((index, position));
                if *place != (index, position) && rank((index, position)) < rank(*place) {
                    *place = (index, position);
                }
            }
        }
    }
    for (session, request) in best.into_values() {
        counted[session][request] = true;
    }
    counted
}

/// The times of some requests, by the sizes of their prompt and reply. Some hosts write
/// neither the provider's id nor the session's into their transcripts, and then only these show a repeat.
struct RequestTimes(HashMap<(u64, u64), Vec<Timestamp>>);

impl RequestTimes {
    fn of<'a>(sessions: impl Iterator<Item = &'a SessionBill>) -> Self {
        let mut times = HashMap::<_, Vec<_>>::new();
        let requests = sessions.flat_map(|session| &session.requests);
        for request in
            requests.filter(|it| it.kind != RequestKind::Inherited && it.usage.prompt() > Tokens(0))
        {
            times.entry((request.usage.prompt().0, request.usage.output.0)).or_default().push(request.at);
        }
        Self(times)
    }

    fn has(&self, request: &BilledRequest) -> bool {
        let times = self.0.get(&(request.usage.prompt().0, request.usage.output.0));
        times.is_some_and(|times| times.iter().any(|at| at.0.abs_diff(request.at.0) <= SAME_REQUEST_WITHIN))
    }
}
