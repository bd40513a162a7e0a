//! What a provider's error says about the request that caused it.

use serde_json::Value;

/// Why a request failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    /// The request is larger than the model's window, or than the provider takes.
    TooLong,
    /// The request is not valid, so an edit may be the cause.
    Invalid,
    /// Its reasoning was written for another history.
    StaleReasoning,
    /// Too many requests were made in a short time.
    RateLimited,
    /// The account has used up what it may use.
    OutOfQuota,
    /// The server has failed without giving a cause. Some gateways report an invalid request in this way.
    Unexplained,
    /// Anything that says nothing about the request, such as an overload or a wrong key.
    Other,
}

// Providers share no codes, so each list has parts of their codes and messages, with spaces for underscores.
const ABOUT_THE_WINDOW: &[&str] = &[
    "context length",
    "context limit",
    "context size",
    "context window",
    "input is too long",
    "prompt is too long",
    "prompt too long",
];
/// These count only if the error is not about one field, or about the rate of requests.
const ABOUT_SIZE: &[&str] = &[
    "too long",
    "too large",
    "too big",
    "too many tokens",
    "too many images",
    "too much media",
    "token limit",
    "token count",
    "prompt length",
    "input length",
    "model length",
    "max length",
    "message size",
    "request size",
    "maximum number of tokens",
    "reduce the length",
];
/// Whole words that name one field of a request.
const FIELDS: &[&str] =
    &["id", "ids", "name", "names", "description", "string", "url", "key", "schema", "metadata"];
const ABOUT_THE_OUTPUT: &[&str] = &["max tokens", "max output", "max completion"];
const ABOUT_QUOTA: &[&str] = &["quota", "usage limit", "credit", "billing"];
const ABOUT_RATE: &[&str] = &[
    "rate limit",
    "resource exhausted",
    "slow down",
    "throttl",
    "please wait",
    "per min",
    "too many requests",
];
const ABOUT_THE_SERVER: &[&str] =
    &["overload", "server error", "api error", "internal", "unavailable", "timeout", "timed out", "policy"];
/// Local servers answer 500 when their chat template refuses the order of the messages.
const ABOUT_THE_TEMPLATE: &[&str] = &["must alternate", "jinja"];

impl Failure {
    /// The failure of a reply with this HTTP status, and with this error in its body or its stream.
    pub(crate) fn of(status: u16, error: &str) -> Self {
        let error = without_request_id(error).to_lowercase().replace('_', " ");
        let names_a_field =
            error.split(|c: char| !c.is_ascii_alphabetic()).any(|word| FIELDS.contains(&word));
        let says = |words: &[&str]| words.iter().any(|word| error.contains(word));
        // An error inside a stream has the status of a success.
        let is_in_stream = status < 300;
        let may_be_about_content = is_in_stream || matches!(status, 400 | 422 | 500);
        let is_about_size = says(ABOUT_SIZE) && !names_a_field && !says(ABOUT_THE_OUTPUT);
        match status {
            402 => Self::OutOfQuota,
            429 if says(ABOUT_QUOTA) => Self::OutOfQuota,
            429 => Self::RateLimited,
            413 => Self::TooLong,
            // Bedrock denies access if a model takes no cache marks.
            403 if says(&["prompt caching"]) => Self::Invalid,
            _ if may_be_about_content && says(&["bound to a different conversation"]) => Self::StaleReasoning,
            _ if may_be_about_content && says(ABOUT_THE_WINDOW) => Self::TooLong,
            _ if may_be_about_content && says(ABOUT_RATE) => Self::RateLimited,
            _ if may_be_about_content && is_about_size => Self::TooLong,
            _ if (is_in_stream || status == 400) && says(ABOUT_QUOTA) => Self::OutOfQuota,
            400 | 422 => Self::Invalid,
            500 if says(ABOUT_THE_TEMPLATE) => Self::Invalid,
            500 | 502 if !says(&["overload", "cannot be reached"]) => Self::Unexplained,
            _ if is_in_stream && (says(&["invalid"]) || !says(ABOUT_THE_SERVER)) => Self::Invalid,
            _ => Self::Other,
        }
    }
}

/// The texts in an error, without the names of their members and without the id that gateways append.
fn without_request_id(error: &str) -> String {
    let mut texts = String::new();
    match crate::json::parse_value(error) {
        Some(document) => {
            governor_core::text::visit_strings("", &document, &mut |_, text| texts.extend([text, " "]))
        }
        None => texts += error,
    }
    ["request id", "Request id", "Request ID", "request_id"]
        .iter()
        .fold(texts, |texts, id| texts.replace(id, ""))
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
            (
                400,
                r#"{"error":{"message":"Prompt exceeds max length (request id: 7)"},"request_id":"7"}"#,
                TooLong,
            ),
            (400, "total message size 160000 exceeds limit 140000", TooLong),
            (400, "Invalid 'input[3].call_id': string too long", Invalid),
            (400, "max_tokens is too large: 99999", Invalid),
            (500, "ThrottlingException: Too many tokens, please wait before trying again.", RateLimited),
            (502, "The call to the provider failed.", Unexplained),
            (200, "context_length_exceeded", TooLong),
            (429, "Request too large for this rate limit", RateLimited),
            (429, "insufficient_quota", OutOfQuota),
            (400, "Your credit balance is too low", OutOfQuota),
            (400, "A thinking block is bound to a different conversation", StaleReasoning),
            (200, "invalid_encrypted_content", Invalid),
            (500, "Conversation roles must alternate", Invalid),
            (200, "server_is_overloaded", Other),
            (401, "invalid x-api-key", Other),
            (403, "Your request did not allow prompt caching.", Invalid),
            (529, "", Other),
        ];
        for (status, error, expected) in errors {
            assert_eq!(Failure::of(status, error), expected, "{status} {error}");
        }
    }
}
