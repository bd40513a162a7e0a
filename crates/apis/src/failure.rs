//! What a provider's error says about the request that caused it.

use serde_json::Value;

/// Why a request failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    /// The request is larger than the model's window, or than the provider takes.
    TooLong,
    /// The request is not valid, so an edit may be the cause.
    Invalid,
    /// Too many requests were made in a short time.
    RateLimited,
    /// The account has used up what it may use.
    OutOfQuota,
    /// Anything that says nothing about the request, such as an overload or a wrong key.
    Other,
}

// Providers share no codes, so each list has parts of their codes and messages, with spaces for underscores.
const ABOUT_SIZE: &[&str] = &[
    "too long",
    "too large",
    "too big",
    "too many tokens",
    "too many images",
    "too much media",
    "context length",
    "context limit",
    "context size",
    "context window",
    "token limit",
    "token count",
    "prompt length",
    "input length",
    "model length",
    "maximum number of tokens",
    "reduce the length",
];
const ABOUT_QUOTA: &[&str] = &["quota", "usage limit", "credit", "billing"];
const ABOUT_RATE: &[&str] = &["rate limit", "resource exhausted", "slow down"];
const ABOUT_THE_SERVER: &[&str] =
    &["overload", "server error", "api error", "internal", "unavailable", "timeout", "timed out", "policy"];
/// Local servers answer 500 when their chat template refuses the order of the messages.
const ABOUT_THE_TEMPLATE: &[&str] = &["must alternate", "jinja"];

impl Failure {
    /// The failure of a reply with this HTTP status, and with this error in its body or its stream.
    pub(crate) fn of(status: u16, error: &str) -> Self {
        let error = error.to_lowercase().replace('_', " ");
        let says = |words: &[&str]| words.iter().any(|word| error.contains(word));
        // An error inside a stream has the status of a success.
        let is_in_stream = status < 300;
        match status {
            402 => Self::OutOfQuota,
            429 if says(ABOUT_QUOTA) => Self::OutOfQuota,
            429 => Self::RateLimited,
            413 => Self::TooLong,
            _ if is_in_stream && says(ABOUT_RATE) => Self::RateLimited,
            _ if (is_in_stream || matches!(status, 400 | 422 | 500)) && says(ABOUT_SIZE) => Self::TooLong,
            _ if (is_in_stream || status == 400) && says(ABOUT_QUOTA) => Self::OutOfQuota,
            400 | 422 => Self::Invalid,
            500 if says(ABOUT_THE_TEMPLATE) => Self::Invalid,
            _ if is_in_stream && (says(&["invalid"]) || !says(ABOUT_THE_SERVER)) => Self::Invalid,
            _ => Self::Other,
        }
    }
}

/// The status that an error inside a stream stands for, if it gives one, and its text.
pub(crate) fn error_in(document: &Value) -> Option<(Option<u16>, String)> {
    let nested =
        [&document["error"], &document["response"]["error"]].into_iter().find(|error| !error.is_null());
    let is_failure = matches!(document["type"].as_str(), Some("error" | "response.failed"));
    let error = nested.or(is_failure.then_some(document))?;
    let status = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
    Some((status.filter(|status| (400..600).contains(status)), error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::Failure::{self, *};

    #[test]
    fn an_error_is_told_by_its_status_and_its_words() {
        let errors = [
            (400, "prompt is too long: 9 tokens > 8 maximum", TooLong),
            (400, "prompt_too_long", TooLong),
            (400, "input length and `max_tokens` exceed context limit", TooLong),
            (400, "the request exceeds the available context size", TooLong),
            (400, "The input token count (9) exceeds the maximum number of tokens allowed", TooLong),
            (413, "", TooLong),
            (200, "context_length_exceeded", TooLong),
            (429, "Request too large for this rate limit", RateLimited),
            (429, "insufficient_quota", OutOfQuota),
            (400, "Your credit balance is too low", OutOfQuota),
            (400, "A thinking block is bound to a different conversation", Invalid),
            (200, "invalid_encrypted_content", Invalid),
            (500, "Conversation roles must alternate", Invalid),
            (200, "server_is_overloaded", Other),
            (401, "invalid x-api-key", Other),
            (529, "", Other),
        ];
        for (status, error, expected) in errors {
            assert_eq!(Failure::of(status, error), expected, "{status} {error}");
        }
    }
}
