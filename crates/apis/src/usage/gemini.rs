//! Gemini's `usageMetadata`.

use governor_core::Tokens;
use governor_core::input::{Tier, Usage};
use serde::Deserialize;

use super::{Count, from_whole_prompt};

/// The counts of one request, under the API's names or the short ones that transcripts use.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GeminiUsage {
    /// It includes the cached tokens, but not those of the provider's own tools.
    #[serde(alias = "input")]
    prompt_token_count: Count,
    #[serde(alias = "cached")]
    cached_content_token_count: Count,
    #[serde(alias = "tool")]
    tool_use_prompt_token_count: Count,
    /// It does not include the thoughts.
    #[serde(alias = "output")]
    candidates_token_count: Count,
    #[serde(alias = "thoughts")]
    thoughts_token_count: Count,
    candidates_tokens_details: Option<Vec<ModalityCount>>,
    service_tier: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ModalityCount {
    modality: String,
    token_count: Count,
}

impl From<GeminiUsage> for Usage {
    fn from(counts: GeminiUsage) -> Self {
        let prompt = counts.prompt_token_count + counts.tool_use_prompt_token_count;
        let output = counts.candidates_token_count + counts.thoughts_token_count;
        let mut usage = from_whole_prompt(prompt, output, counts.cached_content_token_count, Count(0));
        usage.tier = counts.service_tier.as_deref().map(Tier::named).unwrap_or_default();
        let images = counts.candidates_tokens_details.iter().flatten().find(|part| part.modality == "IMAGE");
        usage.image_output = Tokens(images.map_or(0, |images| images.token_count.0));
        usage
    }
}
