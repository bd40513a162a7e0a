//! The APIs. To add one, write a module that implements [`Api`], and list it here.

mod anthropic;
mod chat;
mod converse;
mod fields;
mod gemini;
mod responses;

use serde_json::{Value, json};

use crate::api::{Api, Endpoint};
use crate::cloud_path::CloudPath;

const APIS: [&dyn Api; 6] = [
    &converse::Converse::ForClaude,
    &converse::Converse::ForOthers,
    &anthropic::Messages,
    &responses::Responses,
    &chat::ChatCompletions,
    &gemini::Gemini,
];

/// The API that has this path, which has no query, and what the path is for.
pub fn api_for_path(path: &str) -> Option<(&'static dyn Api, Endpoint)> {
    APIS.into_iter().find_map(|api| Some((api, api.endpoint(path.trim_end_matches('/'))?)))
}

/// The body of an error, in the shape that a client of this path expects.
pub fn error_body(path: &str, status: u16, message: &str) -> Value {
    if CloudPath::of_bedrock(path).is_some() {
        return json!({"message": message});
    }
    // Anthropic's errors have the field `error.message`, which every client looks for.
    api_for_path(path).map_or(&anthropic::Messages as &dyn Api, |(api, _)| api).error_body(status, message)
}

/// Whether a path that no API has makes a model write text all the same, as a batch does.
pub fn has_uncounted_cost(path: &str) -> bool {
    [
        "/batches",
        "/completions",
        ":batchGenerateContent",
        "/invoke",
        "/invoke-with-response-stream",
        "/async-invoke",
    ]
    .iter()
    .any(|end| path.trim_end_matches('/').ends_with(end))
}

/// The API with this name.
pub fn api_named(name: &str) -> Option<&'static dyn Api> {
    APIS.into_iter().find(|api| api.facts().name == name)
}
