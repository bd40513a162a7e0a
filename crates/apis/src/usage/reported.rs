//! The `usage` object of Anthropic's and OpenAI's APIs. One type reads both, because gateways mix their fields.

use governor_core::Tokens;
use governor_core::input::{SideRequest, Tier, Usage};
use serde::Deserialize;
use serde_json::Value;

use super::{Count, dollars, from_whole_prompt};

/// The `usage` of a response from Anthropic's Messages, or OpenAI's Chat Completions or Responses.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ApiUsage {
    input_tokens: Count,
    output_tokens: Count,
    input_tokens_details: Option<Details>,
    cache_read_input_tokens: Count,
    cache_creation_input_tokens: Count,
    cache_creation: Option<Details>,
    prompt_tokens: Option<Count>,
    completion_tokens: Count,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    output_tokens_details: Option<Details>,
    total_tokens: Count,
    /// DeepSeek's name for the tokens read from the cache.
    prompt_cache_hit_tokens: Count,
    server_tool_use: Option<Details>,
    /// Some gateways write a breakdown here, which is not read.
    cost: Value,
    speed: Option<String>,
    inference_geo: Option<String>,
    /// The model calls behind one reply, such as those before, of and after an advisor.
    iterations: Option<Vec<ApiUsage>>,
    /// Only an iteration has these two.
    #[serde(rename = "type")]
    kind: Option<String>,
    model: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Details {
    ephemeral_1h_input_tokens: Count,
    cached_tokens: Count,
    cache_write_tokens: Count,
    cache_write_tokens_details: Option<Lifetimes>,
    reasoning_tokens: Count,
    web_search_requests: Count,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Lifetimes {
    ttl_12h_tokens: Count,
}

impl ApiUsage {
    /// Reads a `usage` object; `None` if there is none.
    pub(crate) fn read(usage: &Value) -> Option<Self> {
        if usage.is_object() { Self::deserialize(usage).ok() } else { None }
    }

    /// The iterations, unless there is just the reply's own. The top level adds up their prompts and leaves out
    /// those of an advisor or a compaction, so it is neither the size of the context nor the whole bill.
    pub fn iterations(&self) -> &[Self] {
        match self.iterations.as_deref().unwrap_or_default() {
            [only] if only.is_message() => &[],
            all => all,
        }
    }

    fn is_message(&self) -> bool {
        matches!(self.kind.as_deref(), None | Some("message" | "fallback_message"))
    }

    /// The position of the iteration that wrote the reply's end, and whose prompt is the context. If none did, as
    /// when the provider only compacted, it is the position after the last.
    pub fn last_own_iteration(&self) -> Option<usize> {
        let all = self.iterations();
        all.iter().rposition(Self::is_message).or((!all.is_empty()).then_some(all.len()))
    }

    /// The usage to record with the reply: that of iteration `own` if there is one, or else the top level.
    pub fn of_reply(&self, own: Option<usize>) -> Usage {
        let mut total = self.total();
        let own = own.and_then(|own| self.iterations().get(own));
        if let Some(own) = own {
            let searches = total.web_searches;
            total = self.of_part(own);
            total.web_searches = searches;
        }
        total
    }

    /// Every iteration but `own`. The `#` in their ids tells reports that they belong to the reply's request.
    pub fn other_iterations(&self, own: Option<usize>, id: Option<&str>, model: &str) -> Vec<SideRequest> {
        let others = self.iterations().iter().enumerate().filter(|(at, _)| own.is_some_and(|own| own != *at));
        let request = |(at, part): (usize, &Self)| SideRequest {
            response_id: id.map(|id| format!("{id}#{at}")),
            ..SideRequest::new(part.model.as_deref().unwrap_or(model), self.of_part(part))
        };
        others.map(request).collect()
    }

    /// Only the top level states the tier and the region, and it may be alone in stating the cache's lifetime.
    fn of_part(&self, part: &Self) -> Usage {
        let mut usage = part.total();
        let total = self.total();
        usage.tier = total.tier;
        usage.regional = total.regional;
        if part.cache_creation.is_none() && total.cache_write_1h > Tokens(0) {
            usage.cache_write_1h = usage.cache_write;
        }
        usage
    }

    /// The figures of the top level.
    pub fn total(&self) -> Usage {
        let read = self.cache_read_input_tokens;
        let written = self.cache_creation_input_tokens;
        // OpenAI counts the cached tokens as part of the prompt, and Anthropic beside it.
        let mut usage = match (self.prompt_tokens, self.input_tokens_details) {
            (Some(prompt), _) => self.of_whole_prompt(prompt, self.completion_tokens),
            (None, Some(_)) if read.0 == 0 => self.of_whole_prompt(self.input_tokens, self.output_tokens),
            (None, _) => Usage::new(self.input_tokens.0, self.output_tokens.0, read.0, written.0),
        };
        usage.cache_write_1h += Tokens(self.cache_creation.unwrap_or_default().ephemeral_1h_input_tokens.0);
        usage.web_searches =
            self.server_tool_use.unwrap_or_default().web_search_requests.0.try_into().unwrap_or(u32::MAX);
        usage.tier = self.speed.as_deref().map(Tier::named).unwrap_or_default();
        usage.regional = self.inference_geo.as_deref() == Some("us");
        usage.cost = dollars(self.cost.as_f64());
        usage
    }

    fn of_whole_prompt(&self, prompt: Count, output: Count) -> Usage {
        let details = self.prompt_tokens_details.or(self.input_tokens_details).unwrap_or_default();
        let read = details.cached_tokens.max(self.prompt_cache_hit_tokens).max(self.cache_read_input_tokens);
        let written = details.cache_write_tokens.max(self.cache_creation_input_tokens);
        // xAI leaves the reasoning out of the output, which shows in the total.
        let reasoning = self
            .completion_tokens_details
            .or(self.output_tokens_details)
            .unwrap_or_default()
            .reasoning_tokens;
        let is_apart = self.total_tokens == prompt + output + reasoning;
        let mut usage =
            from_whole_prompt(prompt, if is_apart { output + reasoning } else { output }, read, written);
        usage.cache_write_1h =
            Tokens(details.cache_write_tokens_details.unwrap_or_default().ttl_12h_tokens.0);
        usage
    }
}

impl From<ApiUsage> for Usage {
    fn from(usage: ApiUsage) -> Self {
        usage.of_reply(usage.last_own_iteration())
    }
}
