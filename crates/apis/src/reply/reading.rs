//! Reading a reply's body.

use governor_core::Input;
use governor_core::input::Message;
use serde_json::Value;

use super::Reply;
use crate::api::{Api, Section};
use crate::items::{self, ItemKind, Placed};
use crate::json::parse_value;
use crate::request::Request;
use crate::{failure, inputs, repair};

/// The events with which a stream opens, before the provider has looked at the request.
const OPENING_EVENTS: [&str; 5] =
    ["message_start", "ping", "response.created", "response.queued", "response.in_progress"];

impl Reply {
    /// Reads a plain body or a stream of server-sent events. What cannot be read is passed over.
    pub fn read(api: &dyn Api, body: &str) -> Self {
        let parse = |json: &str| parse_value(&repair(json.as_bytes()));
        let mut documents = match body.trim_start().starts_with(['{', '[']).then(|| parse(body)).flatten() {
            Some(Value::Array(chunks)) => chunks,
            Some(document) => vec![document],
            None => event_data(body).filter_map(|data| parse(&data)).collect(),
        };
        documents.retain(Value::is_object);
        Self {
            error: documents.iter().find_map(failure::error_in),
            has_begun: !documents.iter().all(is_opening_event),
            dropped_reasoning: documents.iter().map(dropped_reasoning).max().unwrap_or(0),
            ..api.read_reply(documents)
        }
    }

    /// The message that it adds to the history of `request`, under the name that the next request will give it.
    pub fn message(&self, request: &Request) -> Option<Message> {
        let mut elements = request.elements.clone();
        for message in &self.messages {
            let element = request.api.read_message(&message.to_string()).ok()?.into();
            elements.push(Placed { section: Section::Messages, span: 0..0, element });
        }
        let items = items::assemble(&elements, request.stored_history.as_deref());
        let item = items.get(request.items.len()).filter(|item| item.kind == ItemKind::Reply)?;
        let Input::Message(mut message) = inputs::input_for(&elements, item) else { return None };
        message.model = Some(self.model(&request.model).to_owned());
        message.usage = self.usage;
        message.response_id = self.id.clone();
        Some(message)
    }
}

fn is_opening_event(event: &Value) -> bool {
    OPENING_EVENTS.iter().any(|kind| event["type"] == *kind) || event.get("messageStart").is_some()
}

fn dropped_reasoning(document: &Value) -> u64 {
    let lists =
        [document, &document["response"], &document["message"]].map(|part| &part["input_transformations"]);
    let is_mismatch =
        |change: &&Value| change["reason"].as_str().is_some_and(|reason| reason.starts_with("prefix"));
    lists.into_iter().filter_map(Value::as_array).flatten().filter(is_mismatch).count() as u64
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
