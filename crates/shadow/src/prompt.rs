//! The compiler's input.

use governor_core::Tokens;
use governor_core::text::{Digest, TextRef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A prompt in segments, with the budget to try on it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Prompt<S = Segment> {
    /// The run or session that the prompt belongs to.
    pub run_id: String,
    /// The task within the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
    /// The agent program that sends the prompt.
    pub adapter: String,
    /// The model that receives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// When it was captured, in milliseconds since the Unix epoch.
    pub now_ms: i64,
    /// The most tokens that the proposal may keep.
    pub shadow_budget_tokens: u64,
    /// The model's context window, if known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_window_tokens: Option<u64>,
    /// How the window is known.
    #[serde(default)]
    pub model_window_evidence: Evidence,
    /// The prompt's parts, in order.
    pub segments: Vec<S>,
}

impl<S> Prompt<S> {
    /// A prompt with no task, model or window.
    pub fn new(
        run_id: impl Into<String>,
        adapter: impl Into<String>,
        now_ms: i64,
        shadow_budget_tokens: u64,
        segments: Vec<S>,
    ) -> Self {
        Self {
            run_id: run_id.into(),
            task_id: None,
            adapter: adapter.into(),
            model: None,
            now_ms,
            shadow_budget_tokens,
            model_window_tokens: None,
            model_window_evidence: Evidence::Unknown,
            segments,
        }
    }

    pub(crate) fn with_segments<T>(&self, segments: Vec<T>) -> Prompt<T> {
        Prompt {
            task_id: self.task_id.clone(),
            model: self.model.clone(),
            model_window_tokens: self.model_window_tokens,
            model_window_evidence: self.model_window_evidence,
            ..Prompt::new(&self.run_id, &self.adapter, self.now_ms, self.shadow_budget_tokens, segments)
        }
    }
}

impl Prompt<TextSegment> {
    /// The same prompt, with each text reduced to its hash and size.
    pub fn hashed(&self) -> Prompt {
        let hash = |s: &TextSegment| Segment::of_text(&s.segment_id, s.kind, s.required, &s.text);
        self.with_segments(self.segments.iter().map(hash).collect())
    }
}

/// How a model's window is known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// The host reported it.
    Observed,
    /// A setting gives it.
    Configured,
    /// It was worked out from something else.
    Inferred,
    /// It is not known.
    #[default]
    Unknown,
}

/// What a segment is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The host's own instructions.
    System,
    /// The overall goal.
    Mission,
    /// What to do now.
    Task,
    /// Facts about the project.
    Workspace,
    /// A failure's output.
    Diagnostic,
    /// A tool's result.
    Tool,
    /// Anything else.
    Other,
}

/// A part of a prompt, with its text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TextSegment {
    /// Its name, unique in the prompt.
    pub segment_id: String,
    /// What it is for.
    pub kind: Kind,
    /// It is chosen ahead of all optional segments.
    pub required: bool,
    /// Its text.
    pub text: String,
}

/// A part of a prompt, known only by its hash and size.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Segment {
    // The order of these fields is canonical: see `hash_of`.
    pub(crate) content_hash: Digest,
    pub(crate) estimated_tokens: u64,
    pub(crate) kind: Kind,
    pub(crate) required: bool,
    pub(crate) segment_id: String,
}

impl Segment {
    /// The segment for a text that is known by its hash and size.
    pub fn new(id: impl Into<String>, kind: Kind, required: bool, text: TextRef) -> Self {
        let estimated_tokens = text.bytes.div_ceil(Tokens::USUAL_BYTES);
        Self { content_hash: text.sha256, estimated_tokens, kind, required, segment_id: id.into() }
    }

    /// The segment for this text.
    pub fn of_text(id: impl Into<String>, kind: Kind, required: bool, text: &str) -> Self {
        Self::new(id, kind, required, TextRef::of(text))
    }
}
