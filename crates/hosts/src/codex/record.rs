//! One line of a rollout.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::counts::{Billed, Counts};
use crate::transcript::content::{Content, Time};
use governor_apis::usage::Count;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Record<'a> {
    pub timestamp: Time,
    #[serde(rename = "type", borrow)]
    pub kind: Cow<'a, str>,
    #[serde(borrow)]
    pub payload: Payload<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Payload<'a> {
    #[serde(rename = "type", borrow)]
    pub kind: Cow<'a, str>,
    pub id: Option<String>,
    pub cwd: Option<String>,
    pub git: Value,
    pub forked_from_id: Option<String>,
    pub parent_thread_id: Option<String>,
    pub source: Value,
    pub base_instructions: Content,
    /// Where the history of a reverted or forked thread is, if this file does not repeat it.
    pub history_base: Value,
    pub thread_settings: Value,
    pub action: Value,
    pub response_id: Option<String>,
    pub usage: Option<Billed>,
    pub model: Option<String>,
    pub thread_name: Option<String>,
    pub turn_id: Option<String>,
    pub num_turns: usize,
    pub info: Option<Counts>,
    pub model_context_window: Option<Count>,
    pub role: Option<String>,
    pub content: Content,
    pub call_id: Option<String>,
    pub name: Option<String>,
    #[serde(alias = "input")]
    pub arguments: Value,
    pub output: Content,
    #[serde(borrow)]
    pub tools: Option<&'a RawValue>,
    pub message: Content,
    pub replacement_history: Option<Vec<Payload<'a>>>,
}
