//! What `sync` remembers of a request, so that a retry decides nothing anew.

use governor_core::{Decision, Effect};
use serde::{Deserialize, Serialize};

use crate::Turn;

/// A request that has had no reply yet. If the host sends it again, it gets the same answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenRequest {
    pub model: String,
    /// Its decisions that do not edit the history, such as the meter.
    pub signals: Vec<Decision>,
}

impl OpenRequest {
    /// The request that is open after `turn`, given the one that was open before it.
    pub(crate) fn after(before: Option<Self>, fact: &governor_core::Fact, turn: &Turn) -> Option<Self> {
        use governor_core::Fact::{EffectsFailed, Meter, Recall, Rejected, Request, SideRequest, Start};
        match fact {
            Request(request) => {
                let mut signals = turn.governor_decisions();
                signals.retain(|decision| Effect::of_signal(decision).is_some());
                Some(Self { model: request.model.clone(), signals })
            }
            // A request that may have been too long is decided anew, so that the rules can make it smaller.
            Rejected(rejected) => {
                let tests_size = turn.governor_decisions().contains(&Decision::SizeSuspected {});
                if !rejected.too_long && !tests_size { before } else { None }
            }
            governor_core::Fact::InstructionsNote { .. } | governor_core::Fact::Spending(_) => before,
            Start(_) | Meter(_) | SideRequest(_) | EffectsFailed(_) | Recall { .. } => before,
            _ => None,
        }
    }
}
