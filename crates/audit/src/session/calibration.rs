//! Corrects the estimate of what a live governor has removed by what the provider then counted.

use governor_core::{Fact, Tokens};

use super::step::Step;
use super::tracker::Measurement;

/// An estimate from the size of a text is never this far off, so a larger difference has another cause.
const MAX_ERROR: f64 = 0.3;

/// Across an edit, the ungoverned prompt grows by just the new text. So the provider's count of the edited prompt
/// shows how much the edit really removed.
#[derive(Debug, Default)]
pub(super) struct Calibration {
    /// The last ungoverned prompt, and the estimated size of all text and reasoning in it.
    last: Option<(Tokens, Tokens)>,
    follows_edit: bool,
    /// By how many tokens the estimate is too low.
    error: f64,
}

impl Calibration {
    /// The tokens that were removed from a request of this size, in a context that holds this much without the governor.
    pub(super) fn removed(&mut self, prompt: Tokens, measured: &Measurement, content: Tokens) -> Tokens {
        let (estimate, without_added) = (measured.removed.0 as f64, prompt - measured.governed.governor);
        if let Some((size, old_content)) = self.last.filter(|_| self.follows_edit) {
            self.error = (size + content - old_content - without_added).0 as f64 - estimate;
        }
        let removed =
            Tokens((estimate + self.error.clamp(-MAX_ERROR * estimate, MAX_ERROR * estimate)) as u64);
        (self.last, self.follows_edit) = (Some((without_added + removed, content)), false);
        removed
    }

    pub(super) fn follow(&mut self, step: &Step<'_>) {
        match *step.fact {
            Fact::Compacted(_) => *self = Self::default(),
            _ => self.follows_edit |= step.edit_reason().is_some(),
        }
    }
}
