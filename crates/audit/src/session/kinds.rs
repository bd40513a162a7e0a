//! The small types that both the stored rows and the reports use.

use derive_more::AddAssign;
use serde::{Deserialize, Serialize};

/// The likely reason why a request broke the cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BreakCause {
    /// The host compacted.
    Compaction,
    /// The host dropped items or went to another branch.
    HostEdit,
    /// The request went to another model.
    ModelChange,
    /// More time had passed than the cache is kept for.
    Pause,
    /// The governor evicted results.
    Eviction,
    /// No event explains it.
    Unknown,
    /// The governor condensed the older turns.
    Condensing,
    /// The proxy saw the host change its tool definitions.
    ToolsChanged,
    /// The proxy saw the host change its system prompt.
    SystemChanged,
    /// The proxy saw the host change or remove an earlier message.
    MessagesChanged,
}

/// What a governed agent really did about text that had been left out. These are counts, and no estimates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, AddAssign)]
#[serde(rename_all = "camelCase")]
pub struct Observed {
    /// The times that the agent asked for a text by its ref.
    pub recalls: u64,
    /// The times that it searched the hidden text.
    pub searches: u64,
    /// The calls that it made again after their result had been evicted or condensed.
    pub repeated_calls: u64,
}

/// How the work on a prompt ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// No reply came.
    #[default]
    Unanswered,
    /// The agent gave its answer.
    Answered,
    /// The next prompt came while the agent was at work.
    Interrupted,
    /// The record ends while the agent is at work.
    Unfinished,
    /// The governor refused its last request.
    Refused,
}

/// The main reason why the rules may have saved nothing in a session.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Obstacle {
    /// No request got a reply.
    #[default]
    NoReply,
    /// The agent made no tool calls that the API shows as such.
    NoToolCalls,
    /// Nothing stood in their way, but no edit paid.
    NothingPaid,
    /// The agent cannot get hidden text back.
    NoRecallTool,
    /// The user has switched the governor off.
    SwitchedOff,
    /// The policy lets everything pass.
    PolicyIsOff,
}

impl Obstacle {
    /// The reason as the end of a sentence.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::NoReply => "no request got a reply",
            Self::NoToolCalls => "the agent made no tool calls, and the rules shorten mainly their results",
            Self::NothingPaid => {
                "no result was repeated, and too little had grown old to pay for rewriting the cache"
            }
            Self::NoRecallTool => {
                "the agent has no recall tool, and without one no old text may leave (examples/agent.py shows one)"
            }
            Self::SwitchedOff => "it is switched off for this session (`governor on` resumes)",
            Self::PolicyIsOff => "the policy turns it off",
        }
    }
}
