//! How Qwen Code writes the usage of a request.

use governor_apis::usage::{Count, from_whole_prompt};
use governor_core::input::{SideRequest, Usage};
use serde::Deserialize;
use serde_json::Value;

/// The counts of one request, under the names of a reply, of the telemetry or of the monthly file.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(super) struct Counts {
    #[serde(alias = "promptTokenCount", alias = "inputTokens")]
    input_token_count: Count,
    #[serde(alias = "cachedContentTokenCount", alias = "cachedTokens")]
    cached_content_token_count: Count,
    #[serde(alias = "candidatesTokenCount", alias = "outputTokens")]
    output_token_count: Count,
    #[serde(alias = "thoughtsTokenCount", alias = "thoughtsTokens")]
    thoughts_token_count: Count,
    #[serde(alias = "totalTokenCount", alias = "totalTokens")]
    total_token_count: Count,
}

impl From<Counts> for Usage {
    fn from(counts: Counts) -> Self {
        // Whether the output includes the thoughts depends on the provider, and shows in the total.
        let with_thoughts = counts.output_token_count + counts.thoughts_token_count;
        let are_apart = counts.total_token_count == counts.input_token_count + with_thoughts;
        let output = if are_apart { with_thoughts } else { counts.output_token_count };
        from_whole_prompt(counts.input_token_count, output, counts.cached_content_token_count, Count(0))
    }
}

/// The request that an event of the telemetry reports, if it reports one.
pub(super) fn request_in(event: &Value) -> Option<SideRequest> {
    if event["event.name"] != "qwen-code.api_response" {
        return None;
    }
    let usage = Usage::from(Counts::deserialize(event).ok()?);
    // Some servers number their replies from one, so the id alone would not tell requests apart.
    let response_id = format!("{}@{}", event["response_id"].as_str()?, event["event.timestamp"].as_str()?);
    Some(SideRequest { response_id: Some(response_id), ..SideRequest::new(event["model"].as_str()?, usage) })
}
