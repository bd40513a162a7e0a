//! The lines of Copilot CLI's `events.jsonl`.

use std::collections::BTreeMap;

use governor_apis::usage::{Count, from_whole_prompt};
use governor_core::input::Usage;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::transcript::content::Time;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Event {
    #[serde(rename = "type")]
    pub kind: String,
    pub id: String,
    pub timestamp: Time,
    /// The sub-agent that it belongs to.
    pub agent_id: Option<String>,
    pub data: Data,
}

/// The fields of every kind of event together.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Data {
    pub session_id: Option<String>,
    pub context: Place,
    #[serde(alias = "selectedModel", alias = "newModel")]
    pub model: Option<String>,
    #[serde(alias = "summaryContent")]
    pub content: Option<String>,
    /// Where a prompt comes from, if the user did not type it.
    pub source: Option<String>,
    /// Older versions name a sub-agent only by this.
    pub parent_tool_call_id: Option<String>,
    pub api_call_id: Option<String>,
    pub tool_requests: Vec<ToolRequest>,
    pub tool_call_id: String,
    pub success: bool,
    pub result: Option<Outcome>,
    pub error: Value,
    #[serde(alias = "compactionTokensUsed")]
    pub usage: Option<Counts>,
    pub model_metrics: BTreeMap<String, ModelTotal>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Place {
    pub cwd: Option<String>,
    pub branch: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ToolRequest {
    pub tool_call_id: String,
    pub name: String,
    pub arguments: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Outcome {
    pub content: String,
    pub binary_results_for_llm: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Counts {
    pub model: Option<String>,
    pub api_call_id: Option<String>,
    /// It includes the cached tokens.
    #[serde(alias = "input")]
    input_tokens: Count,
    #[serde(alias = "output")]
    output_tokens: Count,
    #[serde(alias = "cachedInput")]
    cache_read_tokens: Count,
    cache_write_tokens: Count,
}

impl Counts {
    pub(super) fn usage(&self) -> Usage {
        from_whole_prompt(
            self.input_tokens,
            self.output_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
        )
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ModelTotal {
    pub requests: Requests,
    pub usage: Counts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Requests {
    pub count: Count,
}
