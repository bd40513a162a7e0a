//! How a session begins: which host it runs in, and what that host can do.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::lenient;
use crate::ids::SessionId;
use crate::json::is_default;

/// Something that a host is able to do for the governor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ability {
    /// Show other text in place of a new result.
    Replace,
    /// Show other text in place of a result that the model has already seen.
    Evict,
    /// Append a note.
    Steer,
    /// Start a compaction.
    Compact,
    /// Let the model ask for hidden text.
    Recall,
    /// Show one outline in place of the older part of the context. It also needs `recall`.
    Condense,
    /// Do that also inside a turn, and add the note that tells the model to go on.
    CondenseInTurn,
    /// Ask the provider to cache the prompt, for as long as the governor says.
    Cache,
    /// Show its own history again, without the edits so far, when an answer to `sync` no longer has them.
    Restore,
    /// The same for the outline alone, in a host that stores the shortened results in place of its own.
    RestoreCondensed,
    /// Compact by itself once a prompt reaches its window between two turns, and only then. It also needs `restore`.
    HandBack,
    /// Compact by itself when the answer to `sync` has a `reportedSize`. It also needs `restore`.
    ReportSize,
    /// Take a note when it goes in circles, as a coding agent can. It also needs `steer`.
    LoopNote,
}

impl Ability {
    /// What `governor run` lets the governor do to any host's requests.
    pub const OF_PROXY: [Self; 6] =
        [Self::Replace, Self::Evict, Self::Condense, Self::CondenseInTurn, Self::Steer, Self::Recall];
}

/// Whether decisions are applied.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Decisions become effects.
    #[default]
    Govern,
    /// Decisions are only recorded, as proposals.
    Shadow,
}

/// Begins a session, or resumes one with the same id.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Start {
    /// The agent program, such as `pi` or `claude-code`.
    pub host: String,
    /// What the host is able to do. It gets no other effect. A name that this version does not know is ignored.
    #[serde(deserialize_with = "lenient::known_names")]
    #[schemars(with = "Vec<lenient::OpenName<Ability>>")]
    pub can: BTreeSet<Ability>,
    /// The project's folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cwd: Option<String>,
    /// The key into the policy table, as `persona/phase`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub phase: Option<String>,
    /// By default `govern`, or on resume what it was before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: Option<Mode>,
    /// The session that spawned or forked this one. It is only a link: the context starts empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<SessionId>,
    /// The session is no sub-agent of its `parent`, so `off` and `forget` of the parent leave it alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fork: bool,
    /// The shell command that recalls text, if the model has no tool named `recall`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recall_command: Option<String>,
    /// Whether a person is at the keyboard, if the host knows. It is false for a sub-agent or a headless run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attended: Option<bool>,
}

impl Start {
    /// A session under the default phase and mode.
    pub fn new(host: impl Into<String>, can: impl IntoIterator<Item = Ability>) -> Self {
        Self { host: host.into(), can: can.into_iter().collect(), ..Self::default() }
    }
}
