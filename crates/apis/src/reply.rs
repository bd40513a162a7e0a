//! Reading a reply's body.

use governor_core::Input;
use governor_core::input::{Message, SideRequest, Usage};
use serde_json::Value;

use crate::api::Section;
use crate::api::{Api, RawReply};
use crate::items::{self, ItemKind, Placed};
use crate::repair;
use crate::request::Request;

/// What a provider answered.
#[derive(Debug)]
pub struct Reply {
    raw: RawReply,
}

impl Reply {
    /// Reads a plain body or a stream of server-sent events. What cannot be read is passed over.
    pub fn read(api: &dyn Api, body: &str) -> Self {
        let documents = match serde_json::from_str(&repair(body.as_bytes())) {
            Ok(Value::Array(chunks)) => chunks,
            Ok(document) => vec![document],
            Err(_) => event_data(body)
                .filter_map(|data| serde_json::from_str(&repair(data.as_bytes())).ok())
                .collect(),
        };
        Self { raw: api.read_reply(documents.into_iter().filter(Value::is_object).collect()) }
    }

    /// The provider's id for it.
    pub fn id(&self) -> Option<&str> {
        self.raw.id.as_deref()
    }

    /// Whether the provider said that it has ended.
    pub fn is_complete(&self) -> bool {
        self.raw.is_complete
    }

    /// The message that it adds to the history of `request`, under the name that the next request will give it.
    pub fn message(&self, request: &Request) -> Option<Message> {
        let mut elements = request.elements.clone();
        for message in &self.raw.messages {
            let element = request.api.read_message(&message.to_string()).ok()?.into();
            elements.push(Placed { section: Section::Messages, span: 0..0, element });
        }
        let items = items::assemble(&elements, request.stored_history.as_deref());
        let item = items.get(request.items.len()).filter(|item| item.kind == ItemKind::Reply)?;
        let Input::Message(mut message) = items::input_for(&elements, item) else { return None };
        message.model = Some(self.raw.model.clone().unwrap_or_else(|| request.model.clone()));
        (message.usage, message.response_id) = (self.raw.usage, self.raw.id.clone());
        Some(message)
    }

    /// The whole reply as a request that adds nothing to the context, if it was billed.
    pub fn as_side_request(&self, requested_model: &str) -> Option<SideRequest> {
        let usage = self.raw.usage.filter(|usage| *usage != Usage::default())?;
        let mut request = SideRequest::new(self.raw.model.as_deref().unwrap_or(requested_model), usage);
        request.response_id.clone_from(&self.raw.id);
        Some(request)
    }

    /// Further parts of the same request that were billed apart, such as an advisor's.
    pub fn extra_requests(&self) -> &[SideRequest] {
        &self.raw.extra
    }
}

/// The data of each server-sent event. An event that the stream ends in is passed over, because it is no JSON.
fn event_data(stream: &str) -> impl Iterator<Item = String> {
    let mut lines = stream.lines().peekable();
    std::iter::from_fn(move || {
        lines.peek()?;
        let fields = lines.by_ref().take_while(|line| !line.is_empty());
        Some(fields.filter_map(|line| line.strip_prefix("data:")).collect::<Vec<_>>().join("\n"))
    })
}
