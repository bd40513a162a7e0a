//! Making the requests that follow a replay extend the recorded ones.
//!
//! The agent's own history has today's date, folder and results in it. The provider has cached the recorded history, and
//! has bound the model's reasoning to it. So the model goes on reading that, and goes on writing the recorded names.

use std::sync::Arc;

use governor_apis::{Api, ItemKind, Part, PartKind, Reader, Request};
use governor_core::overlay::{Overlay, ShortenedResult};
use governor_engine::Retried;

use super::names::Names;
use crate::intake::Origin;

/// A request that goes to the provider.
pub(crate) struct LiveRequest {
    /// The body to govern, if it is not the agent's own.
    pub body: Option<String>,
    /// The place in the recording from which it goes on, if it is the first to do so.
    pub origin: Option<Arc<Origin>>,
    /// The names to translate in its reply.
    pub names: Names,
}

/// The last request of a recorded session that was replayed.
pub(super) struct LastReplayed {
    pub retried: Retried,
    /// As the agent has sent it now.
    pub present: Request,
    pub recorded: Request,
    pub recorded_body: String,
    /// The two differ at most in their results, so the recorded one can stand for the present one.
    pub is_faithful: bool,
    /// The recorded one is not what the provider got, because its keys were masked for an export.
    pub is_masked: bool,
    /// The recorded request after it, if its results are to count too.
    pub next_recorded: Option<Request>,
    /// The recorded texts of the present results, once a request has gone on from here.
    pub results: Option<Vec<ShortenedResult>>,
}

impl LastReplayed {
    /// How many items `request` has after this one's conversation, if it has that conversation's end.
    pub(super) fn distance_to(&self, request: &Request) -> Option<usize> {
        if request.stored_history.is_some() {
            return Some(request.items.len());
        }
        let end = self.present.items.iter().rfind(|item| item.is_conversation())?;
        request.items.iter().rev().position(|item| item.id == end.id)
    }

    /// Whether `request` follows this one with no other reply between them.
    pub(super) fn is_just_before(&self, request: &Request) -> bool {
        let later = request.items.iter().rev().take(self.distance_to(request).unwrap_or(usize::MAX));
        later.filter(|item| item.kind == ItemKind::Reply).count() <= 1
    }

    /// The `body` of a request that goes on from here, with the recorded history in place of the agent's own.
    pub(super) fn extended_by(
        &mut self,
        request: &Request,
        path: &str,
        body: &str,
        names: &Names,
        reader: &mut Reader,
    ) -> String {
        let results = self.results.get_or_insert_with(|| match &self.next_recorded {
            Some(next) => recorded_results(request, next),
            None => recorded_results(&self.present, &self.recorded),
        });
        let overlay = Overlay { replaced: results.clone(), ..Overlay::default() };
        let body = request.rewrite(body, &overlay).unwrap_or_else(|| body.to_owned());
        let body = in_recorded_names(request.api, path, body, names, reader);
        match reader.read(request.api, path, &body) {
            Ok(renamed)
                if self.is_faithful
                    && request.stored_history.is_none()
                    && request.model == self.recorded.model =>
            {
                renamed.with_start_of(
                    &body,
                    request.shared_start(&self.present),
                    &self.recorded,
                    &self.recorded_body,
                )
            }
            _ => body,
        }
    }
}

pub(super) fn in_recorded_names(
    api: &'static dyn Api,
    path: &str,
    body: String,
    names: &Names,
    reader: &mut Reader,
) -> String {
    if names.is_empty() {
        return body;
    }
    match reader.read(api, path, &body) {
        Ok(request) => request.with_texts_rewritten(&body, &|text| names.to_recorded(text)),
        Err(_) => body,
    }
}

/// The recorded text for each result of the `present` request, as far as both have made the same calls.
fn recorded_results(present: &Request, recorded: &Request) -> Vec<ShortenedResult> {
    let [own, others] = [present, recorded].map(|request| request.parts_in_order_of_calls());
    let is_result = |part: &&Part<'_>| part.kind() == PartKind::Result;
    let mut results = Vec::new();
    for (own, other) in own.iter().filter(is_result).zip(others.iter().filter(is_result)) {
        if own.call().map(|(tool, _)| tool) != other.call().map(|(tool, _)| tool) {
            break;
        }
        if let Some(call) = own.result_id()
            && own.digest() != other.digest()
        {
            results.push(ShortenedResult {
                call: call.clone(),
                text: other.text().into(),
                reference: own.digest().short(),
            });
        }
    }
    results
}
