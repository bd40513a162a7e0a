//! How much of the context stays when it is condensed.

use crate::decision::Reason;
use crate::rules::next_request::NextRequest;
use crate::state::ViewItem;
use crate::units::Tokens;

/// The window that is assumed if it is not known. A larger one gives the outline no more room, because every request
/// pays for that.
const USUAL_WINDOW: Tokens = Tokens(200_000);
/// The latest steps of a turn stay up to this size. Beyond it, each condensing would free too little to last.
const LATEST_STEPS_TOKENS: u32 = 16_000;
/// The files that are being edited stay up to this size, which is more than one reply can work on.
const EDITED_FILE_TOKENS: u32 = 30_000;
/// Likewise for the files that the latest words name.
const NAMED_FILE_TOKENS: u32 = 16_000;

/// Sizes are in bytes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Room {
    /// For the latest items.
    pub recent: u64,
    /// How many of the latest replies stay with their results beyond that, and the room for those.
    pub steps: u32,
    pub latest_steps: u64,
    /// For the views of the files that are being edited.
    pub edited_files: u64,
    /// For the views of the files that the latest words name.
    pub named_files: u64,
    /// For the views of the other files that are being worked on.
    pub files: u64,
    /// A file is being worked on if a call of at most this age has used it.
    pub working_age: u32,
    /// For the outline, apart from its prompts.
    pub outline: u64,
    /// Of that, for changed lines, long commands and small results.
    pub quotes: u64,
    /// The most that may stay in all, so that the request then fits.
    pub limit: u64,
}

impl Room {
    /// Inside a turn the agent is in the middle of its work, so more stays.
    pub(super) fn of(next: &NextRequest<'_>, pressure: Option<Reason>) -> Self {
        let tuning = &next.state.setup().policy.condensing;
        let conversation = || -> u64 {
            let items = next.state.items().iter().filter(|item| !item.is_lasting_system_text());
            items.map(ViewItem::context_bytes).sum()
        };
        let limit = match pressure {
            Some(Reason::TooLong) => conversation() / 2,
            Some(Reason::Threshold) => conversation() / 3 * 2,
            _ => u64::MAX,
        };
        let bytes = |tokens: u32, part: u64| next.rates.bytes(tokens).min(limit / part);
        let window = next.model_window().map_or(USUAL_WINDOW, |window| window.min(USUAL_WINDOW));
        let outline = bytes((tuning.outline_share * window).0.try_into().unwrap_or(u32::MAX), 4);
        let between_turns = Self {
            recent: bytes(tuning.keep_tokens, 2),
            steps: 0,
            latest_steps: 0,
            edited_files: 0,
            named_files: bytes(NAMED_FILE_TOKENS, 8),
            files: bytes(tuning.keep_file_tokens, 8),
            working_age: tuning.working_age,
            outline,
            quotes: bytes(tuning.excerpt_tokens, 4).min(outline / 4 * 3),
            limit,
        };
        if next.state.is_between_turns() {
            return between_turns;
        }
        Self {
            recent: bytes(tuning.turn_keep_tokens, 2),
            steps: tuning.turn_keep_steps,
            latest_steps: bytes(tuning.turn_keep_tokens.max(LATEST_STEPS_TOKENS), 2),
            edited_files: bytes(EDITED_FILE_TOKENS, 4),
            files: bytes(tuning.turn_keep_file_tokens, 8),
            working_age: tuning.working_age.max(tuning.turn_working_age),
            ..between_turns
        }
    }
}
