//! What hosts send, as JSON.

use governor_core::decision::Reason;
use governor_core::input::{Ability, Start};
use governor_core::instructions::{HistoryMessage, collapse};
use governor_core::{Input, Tokens};
use serde_json::{Value, json};

use crate::agent::{Agent, result, source};

fn parse(input: Value) -> Result<Input, String> {
    serde_json::from_value(input).map_err(|error| error.to_string())
}

#[test]
fn an_unknown_ability_is_ignored() {
    let start = |can| parse(json!({"type": "start", "host": "newer", "can": can}));
    assert_eq!(start(json!(["teleport", "replace"])), Ok(Start::new("newer", [Ability::Replace]).into()));
    assert!(start(json!([7])).is_err());
}

#[test]
fn usage_under_a_providers_names_is_refused_and_not_read_as_zero() {
    let reply = |usage| parse(json!({"type": "message", "role": "assistant", "text": "", "usage": usage}));
    for name in ["input_tokens", "prompt_tokens", "promptTokenCount", "inputTokens"] {
        assert!(reply(json!({name: 100})).unwrap_err().contains(name));
        assert!(parse(json!({"type": "side_request", "model": "m", "usage": {name: 100}})).is_err());
    }
    let Ok(Input::Message(message)) = reply(json!({"input": 100, "totalTokens": 100})) else {
        panic!("refused")
    };
    assert_eq!(message.usage.unwrap().input, Tokens(100));
}

#[test]
fn the_schema_agrees_on_the_fields_that_must_be_given_but_may_be_null() {
    let schema = schemars::schema_for!(Input).to_value();
    for (name, kind, field) in [("Rewind", "rewind", "item"), ("Request", "request", "model")] {
        assert!(parse(json!({"type": kind})).is_err() && parse(json!({"type": kind, field: null})).is_ok());
        let described = &schema["$defs"][name];
        assert!(described["required"].as_array().unwrap().contains(&json!(field)));
        assert!(
            described["properties"][field]["anyOf"].as_array().unwrap().contains(&json!({"type": "null"}))
        );
    }
}

#[test]
fn the_reason_for_leaving_an_unknown_tool_alone_names_the_setting() {
    let reason = Agent::new().keeps(result("1", "view_source", Value::Null, &source("a", 40)));
    assert!(reason.explanation().contains("tools.NAME.kind"));
    assert_eq!(Agent::new().keeps(result("1", "mcp__governor__recall", Value::Null, "a")), Reason::Recalled);
}

#[test]
fn a_stored_message_keeps_its_calls_and_images() {
    let stored =
        json!([{"role": "assistant", "text": "", "calls": [{"call": "1"}], "images": [{"data": "AA=="}]}]);
    let history: Vec<HistoryMessage> = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(json!(collapse(&history).unwrap()), stored);
}
