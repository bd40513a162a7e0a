//! Learning which model stands behind the name of an inference profile or of a deployment. Only a reply says so.

use governor_apis::{Request, hides_model};
use governor_core::Fact;
use governor_engine::Body;

use super::Governor;
use crate::intake::ReadRequest;

/// The latest reply is among so many of a session's requests and messages, unless requests have failed since.
const EVENTS_READ: u32 = 16;

impl ReadRequest {
    /// The request, if the name of its model may be one that a company has made up.
    pub(super) fn with_alias(&self) -> Option<&Request> {
        self.request
            .as_deref()
            .ok()
            .filter(|request| self.incoming.is_for_azure || hides_model(&request.model))
    }
}

impl Governor {
    /// Whether a request's model is not known yet, but will be when its reply has come.
    pub(super) fn will_learn_model(&self, read: &ReadRequest) -> bool {
        let is_new =
            |request: &Request| self.journal.engine.catalogue().model_behind(&request.model).is_none();
        read.with_alias().is_some_and(|request| request.api.facts().names_model_in_reply && is_new(request))
    }

    /// Learns the model from an earlier run of this session, if that has used the same name.
    pub(super) fn recall_alias(&self, alias: &str) {
        let engine = &self.journal.engine;
        let events = engine.latest_events(&self.id, &["request", "message"], EVENTS_READ).unwrap_or_default();
        let mut was_asked = false;
        for event in events.iter().rev() {
            match event.body(&self.id) {
                Ok(Body::Fact(governor_engine::Fact::Governor(Fact::Request(request)))) => {
                    was_asked = request.model == alias
                }
                Ok(Body::Fact(governor_engine::Fact::Governor(Fact::Message(reply)))) if was_asked => {
                    if let Some(model) = &reply.model {
                        engine.catalogue().learn_alias(alias, model);
                    }
                }
                _ => {}
            }
        }
    }
}
