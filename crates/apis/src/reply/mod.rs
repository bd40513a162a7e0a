//! A provider's reply.

mod reading;

use governor_core::input::{Seller, SideRequest, Usage};
use serde_json::Value;

use crate::cloud_path::is_bedrock_name;
use crate::failure::Failure;

/// What a provider answered, put together from a body or a stream.
#[derive(Debug, Default)]
pub struct Reply {
    pub(crate) id: Option<String>,
    pub(crate) model: Option<String>,
    /// The reply as the next request will hold it.
    pub(crate) messages: Vec<Value>,
    pub(crate) usage: Option<Usage>,
    /// Further parts of the same request that were billed apart, such as an advisor's.
    pub extra_requests: Vec<SideRequest>,
    /// The provider said that the reply has ended.
    pub is_complete: bool,
    /// It has more than the events with which every stream opens.
    pub has_begun: bool,
    /// How many pieces of reasoning the provider says it dropped, because the history before them had changed.
    pub dropped_reasoning: u64,
    /// The error in it, with the status that it stands for if it gives one.
    pub(crate) error: Option<(Option<u16>, String)>,
}

impl Reply {
    /// Why the request failed, if it did. `body` is what this was read from.
    pub fn failure(&self, status: u16, body: &str) -> Option<Failure> {
        match &self.error {
            _ if !(200..300).contains(&status) => Some(Failure::of(status.max(300), body)),
            Some((own_status, error)) => Some(Failure::of(own_status.unwrap_or(status), error)),
            None => None,
        }
    }

    /// The size of what the model has written, as JSON.
    pub fn bytes(&self) -> usize {
        self.messages.iter().map(|message| message.to_string().len()).sum()
    }

    /// The same reply, billed at this seller's prices.
    #[must_use]
    pub fn sold_by(mut self, seller: Seller) -> Self {
        for usage in self.usages() {
            usage.seller = Some(seller);
        }
        self
    }

    /// The same reply from the model that its headers name.
    #[must_use]
    pub fn served_by(self, model: &str) -> Self {
        Self { model: Some(model.to_owned()), ..self }
    }

    /// The same reply, billed at a region's prices.
    #[must_use]
    pub fn in_one_region(mut self) -> Self {
        for usage in self.usages() {
            usage.regional = true;
        }
        self
    }

    fn usages(&mut self) -> impl Iterator<Item = &mut Usage> {
        let parts = self.extra_requests.iter_mut().map(|request| &mut request.usage);
        parts.chain(&mut self.usage).filter(|usage| **usage != Usage::default())
    }

    /// The name by which it is priced.
    pub fn model<'a>(&'a self, requested: &'a str) -> &'a str {
        if is_bedrock_name(requested) { requested } else { self.model.as_deref().unwrap_or(requested) }
    }

    /// The whole reply as a request that adds nothing to the context, if it was billed.
    pub fn as_side_request(&self, requested_model: &str) -> Option<SideRequest> {
        let usage = self.usage.filter(|usage| *usage != Usage::default())?;
        let model = self.model(requested_model).to_owned();
        Some(SideRequest { model, usage, response_id: self.id.clone(), late: false })
    }
}
