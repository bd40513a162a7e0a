//! Forgetting the oldest texts, so that the journal does not grow without bound.

use std::collections::HashMap;

use governor_core::{SessionId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::session::OpenSession;
use crate::{Error, Forget, Maintenance, Records, Selection};

const DAY_MILLISECONDS: i64 = 24 * 3_600_000;
/// A session that was active this recently may be running, and its model may need to recall its texts.
const ACTIVE_MILLISECONDS: i64 = 3_600_000;
/// About what a text takes in the file beside its packed bytes: its hash, in its row and in the index.
const BYTES_PER_TEXT: u64 = 80;
/// About what the event takes that records a session's erasure.
const BYTES_PER_ERASURE: u64 = 200;

/// How long and how much text a journal keeps. The default keeps everything.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Retention {
    /// A session loses its texts this many days after its last event.
    pub keep_days: Option<u32>,
    /// The oldest sessions lose their texts while the journal is larger than this.
    pub max_bytes: Option<u64>,
}

/// What applying a [`Retention`] would do.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pruning {
    /// The sessions that lose their texts, the oldest first.
    pub sessions: Vec<SessionId>,
    /// An estimate of the journal's size afterwards.
    pub bytes: u64,
    /// If the limit on size cannot be reached, an estimate of the least size that can. Nothing is erased for its sake.
    pub least_bytes: Option<u64>,
}

impl Records {
    /// Works out which texts `retention` does not keep. This changes nothing.
    pub fn plan_pruning(&self, retention: Retention, now: Timestamp) -> Result<Pruning, Error> {
        let _moment = self.journal.freeze()?;
        let candidates = self.sessions_with_text(now)?;
        let sizes = self.sizes_after_forgetting(&candidates)?;
        let oldest_kept =
            retention.keep_days.map(|days| Timestamp(now.0 - i64::from(days) * DAY_MILLISECONDS));
        let mut count = candidates.partition_point(|(updated, _)| Some(*updated) < oldest_kept);
        let mut least_bytes = None;
        if let Some(max_bytes) = retention.max_bytes {
            match sizes.iter().position(|&size| size <= max_bytes) {
                Some(needed) => count = count.max(needed),
                None => least_bytes = sizes.iter().copied().min(),
            }
        }
        let sessions = candidates.into_iter().take(count).map(|(_, id)| id).collect();
        Ok(Pruning { sessions, bytes: sizes[count], least_bytes })
    }

    /// The journal's size after forgetting none of the `candidates`, the first, the first two, and so on.
    fn sizes_after_forgetting(&self, candidates: &[(Timestamp, SessionId)]) -> Result<Vec<u64>, Error> {
        let positions: HashMap<_, _> =
            candidates.iter().zip(0..).map(|((_, id), at)| (id.as_str(), at)).collect();
        // A text goes with the last session that holds it. One that a remaining session holds never goes.
        let mut last_holder = HashMap::new();
        for (session, held) in self.holdings()?.0 {
            let position = positions.get(session.as_str()).copied().unwrap_or(usize::MAX);
            for hash in held {
                let last = last_holder.entry(hash).or_insert(position);
                *last = position.max(*last);
            }
        }
        let mut freed = vec![0; candidates.len()];
        for (hash, stored_bytes) in self.journal.stored_text_sizes()? {
            if let Some(sum) = last_holder.get(&(&hash).into()).and_then(|&position| freed.get_mut(position))
            {
                *sum += stored_bytes + BYTES_PER_TEXT;
            }
        }
        let mut sizes = vec![self.journal.size()?];
        for (position, bytes) in freed.into_iter().enumerate() {
            sizes.push((sizes[position] + BYTES_PER_ERASURE).saturating_sub(bytes));
        }
        Ok(sizes)
    }

    /// The sessions that can be pruned, the oldest first. One without times has no age.
    fn sessions_with_text(&self, now: Timestamp) -> Result<Vec<(Timestamp, SessionId)>, Error> {
        let mut sessions = Vec::new();
        for session in self.sessions()?.into_iter().filter(|session| !session.is_only_counted()) {
            let last = self.events(&session.id, session.events.saturating_sub(1)).last();
            let has_text =
                last.is_some_and(|event| event.is_ok_and(|event| event.kind != governor_store::FORGOTTEN));
            if has_text && (1..now.0 - ACTIVE_MILLISECONDS).contains(&session.summary.updated.0) {
                sessions.push((session.summary.updated, session.id));
            }
        }
        sessions.sort();
        Ok(sessions)
    }
}

impl Maintenance<'_> {
    /// Carries out a plan, and returns the sessions that lost their texts. Their costs stay.
    pub fn prune(&mut self, plan: &Pruning, now: Timestamp) -> Result<Vec<SessionId>, Error> {
        // A damaged session can only be dropped, and must not stop the pruning of the others.
        let is_sound = |id: &&SessionId| OpenSession::fold(&self.journal, id).is_ok();
        let sound: Vec<_> = plan.sessions.iter().filter(is_sound).cloned().collect();
        if !sound.is_empty() {
            self.erase_sound(
                &Selection { sessions: sound.clone(), ..Selection::default() },
                Forget::OldText,
                now,
            )?;
        }
        Ok(sound)
    }
}
