//! Token counts, as Anthropic's and OpenAI's APIs report them.

use governor_core::input::{SideRequest, Usage};
use governor_core::{Decimal, Tokens};
use serde::Deserialize;
use serde_json::Value;

/// A token count. Providers and gateways also write null, fractions and digits in a string.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Count(pub u64);

impl TryFrom<Value> for Count {
    type Error = &'static str;

    fn try_from(written: Value) -> Result<Self, Self::Error> {
        let number = match written {
            Value::Null => Some(0.0),
            Value::String(digits) => digits.trim().parse().ok(),
            other => other.as_f64(),
        };
        number
            .filter(|number| *number >= 0.0)
            .map(|number| Self(number as u64))
            .ok_or("not a count of tokens")
    }
}

/// A price in US dollars; zero if it is missing or impossible.
pub(crate) fn dollars(cost: Option<f64>) -> Decimal {
    cost.and_then(|cost| cost.try_into().ok()).unwrap_or_default()
}

/// Usage from a prompt size that includes the cached parts.
pub(crate) fn from_whole_prompt(prompt: Count, output: Count, read: Count, written: Count) -> Usage {
    Usage::new(prompt.0.saturating_sub(read.0).saturating_sub(written.0), output.0, read.0, written.0)
}

/// The `usage` of a response from Anthropic's Messages, or OpenAI's Chat Completions or Responses.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct ApiUsage {
    input_tokens: Count,
    output_tokens: Count,
    input_tokens_details: Option<Details>,
    cache_read_input_tokens: Count,
    cache_creation_input_tokens: Count,
    cache_creation: Option<Details>,
    prompt_tokens: Option<Count>,
    completion_tokens: Count,
    prompt_tokens_details: Option<Details>,
    cost: Option<f64>,
    speed: Option<String>,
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
}

impl ApiUsage {
    pub(crate) fn is_fast(&self) -> bool {
        self.speed.as_deref() == Some("fast")
    }

    /// The iterations, if there are several. The top level then adds up their prompts and leaves out an
    /// advisor's, so it is neither the size of the context nor the whole bill.
    pub(crate) fn iterations(&self) -> &[Self] {
        self.iterations.as_deref().filter(|all| all.len() > 1).unwrap_or_default()
    }

    /// The position of the last iteration that the reply's own model made. Its prompt is the context.
    pub(crate) fn last_own_iteration(&self) -> Option<usize> {
        self.iterations().iter().rposition(|part| part.kind.as_deref().is_none_or(|kind| kind == "message"))
    }

    /// The usage to record with the reply: that of iteration `own` if there is one, or else the top level.
    pub(crate) fn of_reply(&self, own: Option<usize>) -> Usage {
        own.and_then(|own| self.iterations().get(own)).map_or_else(|| self.total(), |part| self.of_part(part))
    }

    /// Every iteration but `own`. The `#` in their ids tells reports that they belong to the reply's request.
    pub(crate) fn other_iterations(
        &self,
        own: Option<usize>,
        id: Option<&str>,
        model: &str,
    ) -> Vec<SideRequest> {
        let others = self.iterations().iter().enumerate().filter(|(at, _)| own.is_some_and(|own| own != *at));
        let request = |(at, part): (usize, &Self)| {
            let mut request = SideRequest::new(part.model.as_deref().unwrap_or(model), self.of_part(part));
            request.response_id = id.map(|id| format!("{id}#{at}"));
            request
        };
        others.map(request).collect()
    }

    /// An iteration may leave it to the top level to say how long its cache writes are kept.
    fn of_part(&self, part: &Self) -> Usage {
        let mut usage = part.total();
        if part.cache_creation.is_none() && self.total().cache_write_1h > Tokens(0) {
            usage.cache_write_1h = usage.cache_write;
        }
        usage
    }

    pub(crate) fn total(&self) -> Usage {
        let (read, written) = (self.cache_read_input_tokens, self.cache_creation_input_tokens);
        // OpenAI counts the cached tokens as part of the prompt, and Anthropic beside it.
        let openai = |prompt, output, details: Details| {
            let written = Count(details.cache_write_tokens.0.max(written.0));
            from_whole_prompt(prompt, output, details.cached_tokens, written)
        };
        let mut usage = match (self.prompt_tokens, self.input_tokens_details) {
            (Some(prompt), _) => {
                openai(prompt, self.completion_tokens, self.prompt_tokens_details.unwrap_or_default())
            }
            (None, Some(details)) if read.0 == 0 => openai(self.input_tokens, self.output_tokens, details),
            (None, _) => Usage::new(self.input_tokens.0, self.output_tokens.0, read.0, written.0),
        };
        usage.cache_write_1h = Tokens(self.cache_creation.unwrap_or_default().ephemeral_1h_input_tokens.0);
        usage.cost = dollars(self.cost);
        usage
    }
}

impl From<ApiUsage> for Usage {
    fn from(usage: ApiUsage) -> Self {
        usage.of_reply(usage.last_own_iteration())
    }
}
