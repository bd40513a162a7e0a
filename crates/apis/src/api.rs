//! What each API has to say about itself.

use governor_core::Tokens;
use serde_json::{Value, json};

use crate::block::Element;
use crate::cloud_path::CloudPath;
use crate::json::{Json, Object, Unreadable, quoted, with_member};
use crate::reply::Reply;

/// What a path of an API is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Endpoint {
    /// The model writes its next reply.
    Generate,
    /// It takes a conversation and does not go on with it, as a token count does.
    Auxiliary,
}

/// A part of a request. They are in the order in which a provider caches them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Section {
    /// The model's name.
    Model,
    /// The tool definitions.
    Tools,
    /// The system prompt.
    System,
    /// The conversation.
    Messages,
    /// Any other field, such as the temperature.
    Settings,
}

/// A request's body, split into its parts but not yet read.
#[derive(Debug, Default)]
pub struct Layout<'a> {
    pub(crate) model: String,
    /// The fields beside those below, such as the temperature.
    pub(crate) settings: Object<'a>,
    pub(crate) tools: Vec<Json<'a>>,
    pub(crate) system: Vec<Json<'a>>,
    pub(crate) messages: Vec<Json<'a>>,
    /// The provider's name for earlier messages that it keeps, and that the request leaves out.
    pub(crate) stored_history: Option<String>,
    /// The messages are not a list, so none can be added or removed.
    pub(crate) is_fixed: bool,
    /// The most tokens that the reply may have.
    pub(crate) max_output: Option<u64>,
}

/// A piece of a call's arguments in a streamed reply.
pub struct ArgumentPiece<'a> {
    /// The call's number in its reply.
    pub(crate) call: Option<u64>,
    /// The JSON string with the piece.
    pub(crate) text: Json<'a>,
}

/// One provider API.
pub trait Api: Sync {
    /// What is fixed about it.
    fn facts(&self) -> ApiFacts;

    /// What this path is for, if it is one of this API's. The path has no query.
    fn endpoint(&self, path: &str) -> Option<Endpoint>;

    /// The body of an error, in the shape that this API's clients expect. By default it is OpenAI's.
    fn error_body(&self, status: u16, message: &str) -> Value {
        let kind = if status < 500 { "invalid_request_error" } else { "server_error" };
        json!({"error": {"message": message, "type": kind, "param": null, "code": null}})
    }

    /// Splits a request's body.
    fn layout<'a>(&self, path: &str, body: Object<'a>) -> Result<Layout<'a>, Unreadable>;

    /// Reads one of the messages that [`Api::layout`] found.
    fn read_message(&self, json: &str) -> Result<Element, Unreadable>;

    /// Reads a reply from the one document of a plain body, or from the documents of a stream.
    fn read_reply(&self, documents: Vec<Value>) -> Reply;

    /// The path and the body of the same request to another model.
    fn with_model(&self, path: &str, body: &str, model: &str) -> Option<(String, String)> {
        Some(match CloudPath::of(path) {
            Some(path) => (path.with_model(model), body.to_owned()),
            None => (path.to_owned(), with_member(body, &["model"], &quoted(model))?),
        })
    }

    /// One event of a streamed reply with another size for the context, if it has that apart from the billed figures.
    fn with_context_size(&self, _event: &str, _size: Tokens) -> Option<String> {
        None
    }

    /// The piece of a call's arguments that an event of a streamed reply holds, if it holds one.
    fn piece_of_arguments<'a>(&self, _event: &Object<'a>) -> Option<ArgumentPiece<'a>> {
        None
    }

    /// The body, asking for this effort.
    fn with_effort(&self, body: &str, effort: &str) -> Option<String> {
        with_member(body, self.facts().effort_path, &quoted(effort))
    }
}

/// What is fixed about an API.
#[derive(Debug, Clone, Copy)]
pub struct ApiFacts {
    /// The name under which its exchanges are journaled.
    pub name: &'static str,
    /// The name of the provider whose API it is.
    pub provider: &'static str,
    /// How a request asks for caching, if nothing is cached otherwise.
    pub(crate) cache_marks: Option<CacheMarks>,
    /// A reply says which model has written it.
    pub names_model_in_reply: bool,
    /// The members under which a request says how hard the model is to think.
    pub(crate) effort_path: &'static [&'static str],
    /// A system message may stand only between a user message and a reply.
    pub(crate) places_system_messages_strictly: bool,
    /// The user's text may follow a tool's result in the same message.
    pub(crate) allows_text_after_results: bool,
    /// Some of its servers take no user message straight after a tool's result, whatever else they allow.
    pub(crate) needs_reply_after_results: bool,
    /// The member that holds the parts of a message.
    pub(crate) content: &'static str,
    /// The `type` of a part with the user's text. An API that has none takes no plain string for its parts either.
    pub(crate) text_type: Option<&'static str>,
    /// The model's role.
    pub(crate) assistant: &'static str,
    /// Some of its servers take only a plain string, and no list of parts.
    pub(crate) prefers_strings: bool,
}

/// The forms of a cache mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CacheMarks {
    /// It is the member `cache_control` of a block.
    Members,
    /// It is a block of its own, with the member `cachePoint`.
    Blocks,
}

impl ApiFacts {
    /// Whether nothing is cached unless the request has a cache mark.
    pub fn needs_cache_marks(&self) -> bool {
        self.cache_marks.is_some()
    }

    pub(crate) const USUAL: Self = Self {
        name: "",
        provider: "openai",
        cache_marks: None,
        names_model_in_reply: true,
        effort_path: &[],
        places_system_messages_strictly: false,
        allows_text_after_results: false,
        needs_reply_after_results: false,
        content: "content",
        text_type: Some("text"),
        assistant: "assistant",
        prefers_strings: false,
    };
}
