//! How much of the context stays when it is condensed.

use crate::decision::Reason;
use crate::rules::next_request::NextRequest;
use crate::state::{ItemKind, ViewItem};

/// The files that are being edited stay up to this size, which is more than one reply can work on.
const EDITED_FILE_TOKENS: u32 = 50_000;

/// Sizes are in bytes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Room {
    /// How many of the latest replies stay with their results, beyond `recent`.
    pub steps: u32,
    /// For the latest items.
    pub recent: u64,
    /// For the views of the files that are being worked on.
    pub files: u64,
    /// For the views and edits of the files that are being edited, beyond `files`.
    pub edited_files: u64,
    /// A file is being worked on if a call of at most this age has used it.
    pub working_age: u32,
    /// For the lines that the outline quotes.
    pub quotes: u64,
    /// The most that the recent part may take, so that the request then fits.
    pub limit: u64,
}

impl Room {
    /// Inside a turn the agent is in the middle of its work, so more stays.
    pub(super) fn of(next: &NextRequest<'_>, pressure: Option<Reason>) -> Self {
        let tuning = &next.state.setup().policy.condensing;
        let conversation = || -> u64 {
            next.state
                .items()
                .iter()
                .filter(|item| item.kind != ItemKind::System)
                .map(ViewItem::context_bytes)
                .sum()
        };
        let limit = match pressure {
            Some(Reason::TooLong) => conversation() / 2,
            Some(Reason::Threshold) => conversation() / 3 * 2,
            _ => u64::MAX,
        };
        let bytes = |tokens: u32, part: u64| next.rates.bytes(tokens).min(limit / part);
        let between_turns = Self {
            steps: 1,
            recent: bytes(tuning.keep_tokens, 2),
            files: bytes(tuning.keep_file_tokens, 8),
            edited_files: 0,
            working_age: tuning.working_age,
            quotes: bytes(tuning.excerpt_tokens, 8),
            limit,
        };
        if next.state.is_between_turns() {
            return between_turns;
        }
        Self {
            steps: tuning.turn_keep_steps,
            recent: bytes(tuning.turn_keep_tokens, 2),
            files: bytes(tuning.turn_keep_file_tokens, 8),
            edited_files: bytes(EDITED_FILE_TOKENS, 4),
            working_age: tuning.working_age.max(tuning.turn_working_age),
            ..between_turns
        }
    }
}
