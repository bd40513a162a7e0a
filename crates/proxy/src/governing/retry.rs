//! Sending a rejected request once more, in the form that the engine then asks for.

use governor_apis::Failure;
use governor_core::input::Rejected;
use governor_engine::exchange::Purpose;

use super::exchange::{ReplySource, Sent};
use super::{Governor, Prepared};

/// What to tell the engine of a failure, if the request's own content may be the cause.
pub(super) fn as_rejection(failure: Option<Failure>) -> Option<Rejected> {
    match failure? {
        Failure::TooLong => Some(Rejected { too_long: true }),
        Failure::Invalid => Some(Rejected { too_long: false }),
        Failure::RateLimited | Failure::OutOfQuota | Failure::Other => None,
    }
}

impl Governor {
    /// If the provider has rejected this exchange, and the engine then edits its request differently, prepares that one.
    pub(crate) fn retry(&mut self, number: u64, reply: ReplySource) -> Option<Prepared> {
        let (sent, source) = self.under_way.get_mut(&number)?;
        if sent.borrowing.is_some() {
            return self.borrow_model(number, reply);
        }
        let rejected = as_rejection(source().failure(sent.api))?;
        let session = &mut self.session;
        let (request, at) = (sent.request.clone()?, (self.shared.settings.now)());
        sent.rejection_is_journaled = session.awaited == Some(number)
            && self.journal.write(|engine| engine.handle(&session.id, at, rejected).map(drop))
            && self.journal.write(|engine| session.sync(engine, &request, at));
        // Without the journal there is no telling which edits are new, so all are left out this once.
        let is_unjournaled = !sent.rejection_is_journaled && !self.journal.is_usable();
        let edits = if is_unjournaled { Default::default() } else { session.edits.clone() };
        let size = |body: &Option<bytes::Bytes>| body.as_ref().unwrap_or(&sent.original).len();
        let body = sent.body_with(&edits);
        if body == sent.edited || (rejected.too_long && size(&body) >= size(&sent.edited)) {
            return None;
        }
        let again =
            Sent { edits, edited: body, is_retry: true, rejection_is_journaled: false, ..sent.clone() };
        sent.purpose = Purpose::Rejected;
        self.exchanges += 1;
        if session.awaited == Some(number) {
            session.awaited = Some(self.exchanges);
        }
        self.finish(number);
        Some(self.send(again, reply))
    }
}
