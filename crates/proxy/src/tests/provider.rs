//! A provider of the Messages API that signs its reasoning and checks each request, as the real one is said to.

use governor_core::text::Digest;
use serde_json::{Value, json};

pub(super) const STALE_REASONING: &str = "bound to a different conversation";

pub(super) struct Response {
    pub status: u16,
    pub body: String,
    pub is_failure: bool,
}

/// What the model is to say next.
#[derive(Clone)]
pub(super) enum Say {
    Text(&'static str),
    Call { tool: &'static str, input: Value },
}

/// How the provider answers a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Answer,
    Refuse(&'static str),
    RateLimit,
    /// The status is 200, and the error is an event of the stream.
    FailInStream(&'static str),
}

pub(super) fn blocks(message: &Value) -> Vec<Value> {
    let as_text = || vec![json!({"type": "text", "text": message["content"]})];
    message["content"].as_array().cloned().unwrap_or_else(as_text)
}

/// The messages of a request as the model reads them, without cache marks.
pub(super) fn messages_of(body: &Value) -> Vec<Value> {
    let mut messages = body["messages"].as_array().unwrap().clone();
    for message in messages.iter_mut().filter(|message| message["role"] == "user") {
        let mut blocks = blocks(message);
        for block in &mut blocks {
            block.as_object_mut().unwrap().remove("cache_control");
        }
        message["content"] = match &blocks[..] {
            [only] if only["type"] == "text" => only["text"].clone(),
            _ => blocks.into(),
        };
    }
    messages
}

fn signature(history: &[Value]) -> String {
    Digest::of(json!(history).to_string()).short()
}

/// What is wrong with a request's messages, if anything.
pub(super) fn fault_in(messages: &[Value], binds_reasoning: bool) -> Option<&'static str> {
    let has = |message: &Value, kind: &str| blocks(message).iter().any(|block| block["type"] == kind);
    let ids = |message: &Value, field: &str| -> Vec<Value> {
        blocks(message).iter().filter_map(|block| block.get(field).cloned()).collect()
    };
    let is_stale = |(index, message): (usize, &Value)| {
        ids(message, "signature").iter().any(|signed| *signed != signature(&messages[..index]))
    };
    let turn = messages.iter().rposition(|message| message["role"] == "user" && !has(message, "tool_result"));
    let mut open_turn = messages[turn.unwrap_or(0)..].iter().filter(|message| message["role"] == "assistant");
    let faults = [
        (messages.array_windows().any(|[one, next]| one["role"] == next["role"]), "roles must alternate"),
        (
            messages.array_windows().any(|[one, next]| ids(one, "id") != ids(next, "tool_use_id")),
            "a call is unpaired",
        ),
        (binds_reasoning && messages.iter().enumerate().any(is_stale), STALE_REASONING),
        (open_turn.any(|message| !has(message, "thinking")), "an open turn has lost its thinking"),
    ];
    faults.into_iter().find_map(|(applies, fault)| applies.then_some(fault))
}

/// The reply to these messages, as the host adds it to its history.
pub(super) fn message(messages: &[Value], say: &Say, number: usize) -> Value {
    let thinking = json!({"type": "thinking", "thinking": "Let me see.", "signature": signature(messages)});
    let said = match say {
        Say::Text(text) => json!({"type": "text", "text": text}),
        Say::Call { tool, input } => {
            json!({"type": "tool_use", "id": format!("c{number}"), "name": tool, "input": input})
        }
    };
    json!({"role": "assistant", "content": [thinking, said]})
}

pub(super) fn response(verdict: Verdict, message: &Value, prompt: usize, cached: usize) -> Response {
    let error = |kind: &str, text: &str| json!({"type": "error", "error": {"type": kind, "message": text}});
    let usage = json!({"cache_read_input_tokens": cached, "input_tokens": 0, "cache_creation_input_tokens": prompt - cached, "output_tokens": 30});
    let (status, body) = match verdict {
        Verdict::Answer => {
            (200, json!({"type": "message", "content": message["content"], "usage": usage}).to_string())
        }
        Verdict::Refuse(text) => (400, error("invalid_request_error", text).to_string()),
        Verdict::RateLimit => (429, error("rate_limit_error", "Slow down.").to_string()),
        Verdict::FailInStream(kind) => {
            (200, format!("event: error\ndata: {}\n\n", error(kind, "It failed.")))
        }
    };
    Response { status, body, is_failure: verdict != Verdict::Answer }
}
