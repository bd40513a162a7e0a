//! The JSON-lines protocol of `governor serve`.

pub(crate) mod effect;

use governor_core::input::{
    Compacted, Dropped, EffectsFailed, Message, Rejected, Request, Rewind, SideRequest, Start, StopPointing,
    ToolResult,
};
use governor_core::text::LineRange;
use governor_core::{Input, SessionId, Timestamp};
use governor_shadow::{Prompt, TextSegment};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::budget::Admit;
use crate::instructions::Refresh;
use crate::planning::{Plan, PlanAnswer};
use crate::sync::HostHistory;
use crate::{Effect, Engine, Error, JournalError, Query};

/// Anything that a host can send.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Command {
    /// The agent wants hidden text back.
    Recall(Recall),
    /// The agent looks for hidden text by its words. This is a `recall` with a `query` in place of a `ref`.
    #[serde(rename = "recall")]
    Search(Query),
    /// The host sends its whole history, and asks what to show.
    Sync(HostHistory),
    /// Asks whether the budgets allow the next request.
    Admit(Admit),
    /// Asks which items the model is taken to see. It appends nothing.
    Context,
    /// Asks for the shadow manifest of a prompt. Its texts are hashed, and not stored.
    Shadow(Prompt<TextSegment>),
    /// Begins a planner run.
    Plan(Plan),
    /// Answers a planner run.
    PlanAnswer(PlanAnswer),
    /// Asks for the project instructions.
    Instructions(Refresh),
    /// A change to the context, such as a message or a tool's result.
    #[serde(untagged)]
    Input(Input),
}

impl Command {
    /// Dispatches by hand, because serde's own tagging cannot say which field was wrong.
    fn parse(kind: &str, line: &str) -> Result<Self, Error> {
        Ok(match kind {
            "start" => fields::<Start>(line)?.into(),
            "message" => fields::<Message>(line)?.into(),
            "tool_result" => fields::<ToolResult>(line)?.into(),
            "request" => fields::<Request>(line)?.into(),
            "meter" => Input::Meter(fields(line)?).into(),
            "compacted" => fields::<Compacted>(line)?.into(),
            "dropped" => fields::<Dropped>(line)?.into(),
            "rewind" => fields::<Rewind>(line)?.into(),
            "effects_failed" => fields::<EffectsFailed>(line)?.into(),
            "side_request" => fields::<SideRequest>(line)?.into(),
            "stop_pointing" => fields::<StopPointing>(line)?.into(),
            "rejected" => fields::<Rejected>(line)?.into(),
            "recall" if fields::<RecallKind>(line)?.is_search() => Self::Search(fields(line)?),
            "recall" => Self::Recall(fields(line)?),
            "sync" => Self::Sync(fields(line)?),
            "admit" => Self::Admit(fields(line)?),
            "context" => Self::Context,
            "shadow" => Self::Shadow(fields(line)?),
            "plan" => Self::Plan(fields(line)?),
            "plan_answer" => Self::PlanAnswer(fields(line)?),
            "instructions" => Self::Instructions(fields(line)?),
            _ => return Err(Error::BadInput(format!("type: there is no input {kind:?}"))),
        })
    }
}

impl<I: Into<Input>> From<I> for Command {
    fn from(input: I) -> Self {
        Self::Input(input.into())
    }
}

/// A request for hidden text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Recall {
    /// The ref in a marker.
    #[serde(rename = "ref")]
    pub reference: String,
    /// Which lines, from 1: `"7-20"` or `[7, 20]`. By default the whole original.
    #[serde(default, deserialize_with = "read_lines")]
    #[schemars(with = "Option<Lines>")]
    pub lines: Option<LineRange>,
}

/// Enough of a `recall` to tell which of its two forms it has.
#[derive(Deserialize)]
struct RecallKind {
    #[serde(rename = "ref")]
    reference: Option<IgnoredAny>,
    query: Option<IgnoredAny>,
}

impl RecallKind {
    fn is_search(&self) -> bool {
        self.reference.is_none() && self.query.is_some()
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a range of lines such as \"7-20\" or [7, 20]")]
enum Lines {
    Text(String),
    Pair(u64, u64),
}

fn read_lines<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<LineRange>, D::Error> {
    let text = Option::deserialize(deserializer)?.map(|lines| match lines {
        Lines::Text(text) => text,
        Lines::Pair(first, last) => format!("{first}-{last}"),
    });
    text.map(|text| text.parse()).transpose().map_err(serde::de::Error::custom)
}

/// The fields that every line has, beside its `id`.
#[derive(Deserialize, JsonSchema)]
struct Envelope {
    #[serde(rename = "type")]
    kind: String,
    /// The session. Only a `recall` by `ref` may omit it.
    session: Option<SessionId>,
    /// When it happened. By default, now.
    at: Option<Timestamp>,
    /// An input that repeats an earlier key with equal content gets the recorded effects, and appends nothing.
    key: Option<String>,
}

#[derive(Deserialize)]
struct Id<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
}

/// One line of output.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Answer")]
struct LineAnswer<'a> {
    /// The `id` of the input, whatever it was.
    #[schemars(with = "Value")]
    id: Option<&'a RawValue>,
    effects: Vec<Effect>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<LineError>,
}

/// Why a line could not be handled. It appended nothing.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Complaint")]
struct LineError {
    code: &'static str,
    message: String,
}

impl LineAnswer<'_> {
    fn to_line(&self) -> String {
        serde_json::to_string(self).expect("an answer has only string keys")
    }
}

impl Engine {
    /// Handles one line of the protocol and returns the answer, without a line end. `now` serves if the line
    /// has no `at`. A line that cannot be handled gets an answer with an error.
    pub fn answer(&mut self, line: &str, now: Timestamp) -> String {
        let id = match serde_json::from_str(line) {
            Ok(Id { id }) if line.trim_start().starts_with('{') => id,
            Err(error) if !error.is_data() => return Self::refusal("bad_json", &error.to_string()),
            _ => return Self::refusal("bad_json", "a line must be one JSON object, with no field twice"),
        };
        let (effects, error) = match self.handle_line(line, now) {
            Ok(effects) => (effects, None),
            Err(error) => (Vec::new(), Some(LineError { code: code(&error), message: error.to_string() })),
        };
        LineAnswer { id, effects, error }.to_line()
    }

    /// The answer to a line that could not even be read.
    pub fn refusal(code: &'static str, message: &str) -> String {
        let error = Some(LineError { code, message: message.to_owned() });
        LineAnswer { id: None, effects: Vec::new(), error }.to_line()
    }

    fn handle_line(&mut self, line: &str, now: Timestamp) -> Result<Vec<Effect>, Error> {
        let Envelope { kind, session, at, key } = fields(line)?;
        match (session.filter(|session| !session.as_str().is_empty()), Command::parse(&kind, line)?) {
            (Some(session), command) => {
                self.handle_once(&session, at.unwrap_or(now), key.as_deref(), command)
            }
            (None, Command::Recall(Recall { reference, lines })) => Ok(vec![
                governor_core::Effect::Recalled { text: self.recall(&reference, lines)?, note: None }.into(),
            ]),
            (None, _) => Err(Error::BadInput("session: it is missing or empty".into())),
        }
    }
}

/// The JSON Schema of a line of the protocol: an input, or an answer.
pub fn protocol_schema() -> Value {
    let mut types = SchemaSettings::draft2020_12().into_generator();
    let input = json!({"allOf": [types.subschema_for::<Envelope>(), types.subschema_for::<Command>()]});
    json!({
        "$schema": types.settings().meta_schema.clone(),
        "title": "The protocol of `governor serve`",
        "anyOf": [input, types.subschema_for::<LineAnswer<'_>>()],
        "$defs": types.take_definitions(true),
    })
}

/// Reads the fields of `T` from a line, and names the one that is wrong.
pub(crate) fn fields<'a, T: Deserialize<'a>>(line: &'a str) -> Result<T, Error> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(line)).map_err(|error| {
        let path = error.path().to_string();
        let message = error.inner().to_string();
        let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
        Error::BadInput(if matches!(&*path, "." | "?") {
            message.to_owned()
        } else {
            format!("{path}: {message}")
        })
    })
}

fn code(error: &Error) -> &'static str {
    match error {
        Error::Journal(JournalError::TooLarge(_)) => "too_large",
        Error::Journal(_) | Error::Unreadable { .. } => "journal",
        Error::BadPolicy(_) => "bad_policy",
        Error::UnknownRef(_) => "unknown_ref",
        _ => "bad_input",
    }
}
