//! One request of a host, from its arrival until a reply goes back. It may be sent several times, in different forms.
//!
//! This only says what to do next. The scheduler does it.

use bytes::Bytes;

/// How to send a request once.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Sending {
    /// It must not be sent at all, for this reason.
    pub refusal: Option<String>,
    /// The body, if it is not the host's own.
    pub edited: Option<Bytes>,
    /// The path, if it is not the host's own. Some APIs name the model there.
    pub path: Option<String>,
    /// If the provider rejects it, another form of it may succeed.
    pub may_retry: bool,
    /// It goes to another model than the host has named.
    pub is_fallback: bool,
    /// Some of the reasoning in the host's history is not sent.
    pub lacks_reasoning: bool,
    /// The size of the context that the reply is to give, so that the host compacts.
    pub reported_size: Option<governor_core::Tokens>,
}

impl Sending {
    pub(crate) fn refused(reason: impl Into<String>) -> Self {
        Self { refusal: Some(reason.into()), ..Self::default() }
    }
}

/// What the scheduler is to do next.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// Ask the session's governor how to send the request.
    Prepare,
    /// Send it with the edits of the session's last request, because the governor has not answered in time.
    UseEarlierEdits,
    Send(Sending),
    /// Ask the governor for another form of the request.
    Retry,
    /// Give the host the latest reply.
    DeliverLatest,
    /// Give the host the reply to its own model. It knows what to do about that error, and nothing of the other models.
    DeliverFirst,
}

/// How a step has ended.
#[derive(Debug)]
pub(crate) enum Outcome {
    Prepared(Sending),
    /// The governor has not answered in time, or has no other form of the request.
    NotPrepared,
    Answered,
    Failed,
}

/// Where an exchange stands.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) enum Exchange {
    #[default]
    Preparing,
    Sent {
        may_retry: bool,
        is_fallback: bool,
    },
    Retrying {
        after_fallback: bool,
    },
    Ended,
}

impl Exchange {
    pub(crate) const FIRST_STEP: Step = Step::Prepare;

    /// Takes the outcome of the last step, and gives the next.
    pub(crate) fn advance(&mut self, outcome: Outcome) -> Step {
        match (std::mem::replace(self, Self::Ended), outcome) {
            (Self::Preparing | Self::Retrying { .. }, Outcome::Prepared(sending)) => {
                *self = Self::Sent { may_retry: sending.may_retry, is_fallback: sending.is_fallback };
                Step::Send(sending)
            }
            (Self::Preparing, _) => {
                *self = Self::Preparing;
                Step::UseEarlierEdits
            }
            (Self::Sent { may_retry: true, is_fallback }, Outcome::Failed) => {
                *self = Self::Retrying { after_fallback: is_fallback };
                Step::Retry
            }
            (Self::Retrying { after_fallback: true }, _) => Step::DeliverFirst,
            (Self::Sent { .. } | Self::Retrying { .. } | Self::Ended, _) => Step::DeliverLatest,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Outcome::*;
    use super::*;

    fn last_step(outcomes: impl IntoIterator<Item = Outcome>) -> Option<Step> {
        let mut exchange = Exchange::default();
        outcomes.into_iter().map(|outcome| exchange.advance(outcome)).collect::<Vec<_>>().pop()
    }

    fn retryable(is_fallback: bool) -> Outcome {
        Prepared(Sending { may_retry: true, is_fallback, ..Sending::default() })
    }

    #[test]
    fn a_late_governor_does_not_hold_up_the_request_or_its_error() {
        assert_eq!(last_step([NotPrepared]), Some(Step::UseEarlierEdits));
        assert_eq!(last_step([NotPrepared, Prepared(Sending::default()), Failed]), Some(Step::DeliverLatest));
        assert_eq!(last_step([retryable(false), Failed, NotPrepared]), Some(Step::DeliverLatest));
    }

    #[test]
    fn a_fallback_is_delivered_only_if_it_succeeds() {
        let until_fallback = || [retryable(false), Failed, retryable(true)].into_iter();
        assert_eq!(last_step(until_fallback().chain([Answered])), Some(Step::DeliverLatest));
        assert_eq!(last_step(until_fallback().chain([Failed, NotPrepared])), Some(Step::DeliverFirst));
    }
}
