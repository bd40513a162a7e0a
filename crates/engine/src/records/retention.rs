//! Forgetting the oldest texts, so that the journal does not grow without bound.

use governor_core::{SessionId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::session::OpenSession;
use crate::{Engine, Error, Forget};

const DAY_MILLISECONDS: i64 = 24 * 3_600_000;
/// A session that was active this recently may be running, and its model may need to recall its texts.
const ACTIVE_MILLISECONDS: i64 = 3_600_000;

/// How long and how much text a journal keeps. The default keeps everything.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Retention {
    /// A session loses its texts this many days after its last event.
    pub keep_days: Option<u32>,
    /// The oldest sessions lose their texts while the journal is larger than this.
    pub max_bytes: Option<u64>,
}

impl Engine {
    /// Forgets the texts that `retention` does not keep, and returns how many sessions lost theirs. Costs stay.
    pub fn prune(&mut self, retention: Retention, now: Timestamp) -> Result<usize, Error> {
        let (sessions, mut pruned) = (self.sessions_with_text(now)?, 0);
        if let Some(days) = retention.keep_days {
            let oldest_kept = Timestamp(now.0 - i64::from(days) * DAY_MILLISECONDS);
            pruned = sessions.partition_point(|(updated, _)| *updated < oldest_kept);
            self.forget_texts_of(&sessions[..pruned], now)?;
        }
        while let Some(max_bytes) = retention.max_bytes
            && pruned < sessions.len()
            && self.journal.size()? > max_bytes
        {
            // Events and shared texts stay, so this share of the sessions frees less than this share of the bytes.
            let (left, size) = (&sessions[pruned..], self.journal.size()?);
            let count = (left.len() as u64 * size.saturating_sub(max_bytes) / size).max(1) as usize;
            self.forget_texts_of(&left[..count], now)?;
            pruned += count;
        }
        Ok(pruned)
    }

    fn forget_texts_of(&mut self, sessions: &[(Timestamp, SessionId)], now: Timestamp) -> Result<(), Error> {
        // A damaged session can only be dropped, and must not stop the pruning of the others.
        let is_sound = |id: &SessionId| OpenSession::fold(&self.journal, id).is_ok();
        let sound: Vec<_> = sessions.iter().map(|(_, id)| id.clone()).filter(is_sound).collect();
        if !sound.is_empty() {
            self.forget(&sound, Forget::Text, now)?;
        }
        Ok(())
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
