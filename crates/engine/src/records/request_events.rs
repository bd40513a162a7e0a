//! Numbering a session's requests.

use governor_core::SessionId;
use governor_store::InputRow;

use crate::{Error, Fact};

/// Works out [`Records::request_events`](crate::Records::request_events) from a session's inputs.
#[derive(Default)]
pub struct RequestEvents {
    announced: Vec<u64>,
    recorded: Vec<u64>,
    latest: Option<u64>,
}

impl RequestEvents {
    /// Takes the session's next input.
    pub fn follow(&mut self, session: &SessionId, input: InputRow<'_>) -> Result<(), Error> {
        let InputRow { seq, kind, payload, .. } = input;
        match kind {
            "request" => {
                self.announced.push(seq);
                self.latest = Some(seq);
            }
            "rejected" => self.latest = Some(seq),
            "exchange" => {
                let unreadable = |cause| Error::Unreadable { session: session.clone(), seq, cause };
                if let Fact::Exchange(exchange) = Fact::decode(kind, payload).map_err(unreadable)?
                    && exchange.details.purpose.is_numbered()
                {
                    self.recorded.push(self.latest.unwrap_or(1));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The event of each request.
    pub fn finish(self) -> Vec<u64> {
        let Self { announced, mut recorded, .. } = self;
        if recorded.is_empty() {
            return announced;
        }
        // The latest request may still be waiting for its reply.
        if announced.last() > recorded.last() {
            recorded.extend(announced.last());
        }
        recorded
    }
}
