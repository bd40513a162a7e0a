//! How much of the context stays when it is condensed.

use crate::decision::Reason;
use crate::rules::next_request::NextRequest;
use crate::state::{ItemKind, ViewItem};
use crate::units::Tokens;

/// The window that is assumed if it is not known. A larger one gives the outline no more room, since every request pays for that.
const USUAL_WINDOW: Tokens = Tokens(200_000);

const FAILURE_AGE: u32 = 20;

/// Sizes are in bytes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Room {
    /// How many of the latest replies stay with their results, beyond `recent`.
    pub steps: u32,
    /// For those steps.
    pub latest_steps: u64,
    /// For the latest items.
    pub recent: u64,
    /// For the views of the files that are being worked on.
    pub files: u64,
    /// For the views and edits of the files that are being edited, beyond `files`.
    pub edited_files: u64,
    /// For the views of the files that the latest words name, likewise.
    pub named_files: u64,
    /// The age up to which a failure counts as open.
    pub failure_age: u32,
    /// A file is being worked on if a call of at most this age has used it.
    pub working_age: u32,
    /// For the outline, apart from its prompts.
    pub outline: u64,
    /// Of that, for the agent's own changed lines and long commands.
    pub quotes: u64,
    /// For its long commands and other arguments.
    pub arguments: u64,
    /// For small results.
    pub outputs: u64,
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
        let window = next.model_window().map_or(USUAL_WINDOW, |window| window.min(USUAL_WINDOW));
        let outline = bytes((tuning.outline_share * window).0 as u32, 3);
        let between_turns = Self {
            latest_steps: bytes(tuning.keep_tokens, 2),
            outline,
            named_files: bytes(tuning.named_file_tokens, 8),
            failure_age: FAILURE_AGE,
            steps: 1,
            recent: bytes(tuning.keep_tokens, 2),
            files: bytes(tuning.keep_file_tokens, 8),
            edited_files: bytes(tuning.keep_file_tokens, 8),
            working_age: tuning.working_age,
            quotes: bytes(tuning.excerpt_tokens, 8).min(outline / 2),
            arguments: bytes(tuning.x_arguments, 16).min(outline / 4),
            outputs: bytes(tuning.x_outputs, 16).min(outline / 3),
            limit,
        };
        if next.state.is_between_turns() {
            return between_turns;
        }
        Self {
            steps: tuning.turn_keep_steps,
            latest_steps: bytes(tuning.turn_keep_tokens.saturating_mul(tuning.x_steps_factor), 2),
            recent: bytes(tuning.turn_keep_tokens, 2),
            files: bytes(tuning.turn_keep_file_tokens, 8),
            edited_files: bytes(tuning.edited_file_tokens, 4),
            working_age: tuning.working_age.max(tuning.turn_working_age),
            ..between_turns
        }
    }
}
