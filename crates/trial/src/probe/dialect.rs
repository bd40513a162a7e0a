//! Writing a conversation in a provider's API.

use serde_json::{Value, json};

/// The most tokens of a reply, with its reasoning.
pub(super) const MAX_OUTPUT: u64 = 2_048;

const TOOLS: [(&str, &str, &[&str]); 2] = [
    ("read", "Read a file.", &["path"]),
    (
        "recall",
        "Get back text that was left out of this conversation, by its ref or by words in it.",
        &["ref", "query"],
    ),
];

/// An API that a probe can speak.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Dialect {
    /// Anthropic's Messages.
    Messages,
    /// OpenAI's Responses.
    Responses,
    /// Chat Completions.
    Chat,
}

impl Dialect {
    /// The path after the base URL, as the provider's SDK writes it.
    pub(super) fn path(self) -> &'static str {
        match self {
            Self::Messages => "/v1/messages",
            Self::Responses => "/responses",
            Self::Chat => "/chat/completions",
        }
    }

    /// The ways to ask for reasoning, to be tried in order, since each model takes only some.
    pub(super) fn reasoning_settings(self) -> Vec<Value> {
        let mut settings = match self {
            Self::Messages => vec![
                json!({"thinking": {"type": "adaptive"}}),
                json!({"thinking": {"type": "enabled", "budget_tokens": 1024}}),
            ],
            Self::Responses => {
                vec![json!({"reasoning": {"effort": "low"}, "include": ["reasoning.encrypted_content"]})]
            }
            Self::Chat => Vec::new(),
        };
        settings.push(json!({}));
        settings
    }

    pub(super) fn body(self, model: &str, system: &str, history: &[Value]) -> Value {
        let tools = TOOLS.map(|(name, description, arguments)| {
            let properties: Value = arguments.iter().map(|name| (*name, json!({"type": "string"}))).collect();
            let schema = json!({"type": "object", "properties": properties});
            match self {
                Self::Messages => json!({"name": name, "description": description, "input_schema": schema}),
                Self::Responses => json!({"type": "function", "name": name, "description": description, "parameters": schema, "strict": false}),
                Self::Chat => json!({"type": "function", "function": {"name": name, "description": description, "parameters": schema}}),
            }
        });
        match self {
            Self::Messages => {
                json!({"model": model, "max_tokens": MAX_OUTPUT, "system": system, "tools": tools, "messages": history})
            }
            Self::Responses => {
                json!({"model": model, "max_output_tokens": MAX_OUTPUT, "store": false, "instructions": system, "tools": tools, "input": history})
            }
            Self::Chat => {
                let messages = [&[json!({"role": "system", "content": system})], history].concat();
                json!({"model": model, "max_tokens": MAX_OUTPUT, "tools": tools, "messages": messages})
            }
        }
    }

    /// A reply of text alone. Some providers reject any reply that comes without reasoning.
    pub(super) fn text_reply(self, text: &str, needs_reasoning: bool) -> Value {
        let mut reply = json!({"role": "assistant", "content": text});
        if needs_reasoning && self == Self::Chat {
            reply["reasoning_content"] = "I can answer now.".into();
        }
        reply
    }

    /// A reply that reads a file. Some providers reject a call that comes without reasoning.
    pub(super) fn read_call(self, id: &str, path: &str, needs_reasoning: bool) -> Value {
        let reasoning = "I need the file.";
        let arguments = json!({"path": path});
        match self {
            Self::Messages => {
                let mut content =
                    vec![json!({"type": "tool_use", "id": id, "name": "read", "input": arguments})];
                if needs_reasoning {
                    content.insert(0, json!({"type": "thinking", "thinking": reasoning, "signature": ""}));
                }
                json!({"role": "assistant", "content": content})
            }
            Self::Responses => {
                json!({"type": "function_call", "call_id": id, "name": "read", "arguments": arguments.to_string()})
            }
            Self::Chat => {
                let call = json!({"id": id, "type": "function", "function": {"name": "read", "arguments": arguments.to_string()}});
                let mut reply = json!({"role": "assistant", "tool_calls": [call]});
                if needs_reasoning {
                    reply["reasoning_content"] = reasoning.into();
                }
                reply
            }
        }
    }

    /// The messages with the results of one reply's calls, each given as its call's id and its text.
    pub(super) fn results(self, results: &[(String, String)]) -> Vec<Value> {
        let each = results.iter().map(|(id, text)| match self {
            Self::Messages => json!({"type": "tool_result", "tool_use_id": id, "content": text}),
            Self::Responses => json!({"type": "function_call_output", "call_id": id, "output": text}),
            Self::Chat => json!({"role": "tool", "tool_call_id": id, "content": text}),
        });
        if self == Self::Messages {
            vec![json!({"role": "user", "content": Vec::from_iter(each)})]
        } else {
            each.collect()
        }
    }

    /// What a reply adds to the history.
    pub(super) fn said(self, reply: &Value) -> Vec<Value> {
        match self {
            Self::Messages => vec![json!({"role": "assistant", "content": reply["content"]})],
            Self::Responses => reply["output"].as_array().cloned().unwrap_or_default(),
            Self::Chat => vec![reply["choices"][0]["message"].clone()],
        }
    }
}
