//! Why a decision went as it did.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage};

/// Why a decision went as it did.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumMessage,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    /// The governor is off in this session, or makes no more edits there.
    Off,
    /// The host cannot replace this result.
    CannotReplace,
    /// The model had seen it already, in the session that this one continues.
    Inherited,
    /// Errors arrive untouched.
    Error,
    /// Results with images are never shortened.
    Image,
    /// The confirmation of a change arrives untouched.
    Mutation,
    /// Recalled text is never shortened.
    Recalled,
    /// The agent asked again straight after a pointer, so it gets the full text.
    AskedAgain,
    /// The store could not be read, so the record stays.
    ProbeFailed,
    /// Nobody recorded whether a summary existed, so the record stays.
    NotProbed,
    /// It fits its tool's budget, and repeats nothing that is worth a marker.
    UnderBudget,
    /// Its tool has no budget, and it repeats nothing that is worth a marker.
    NothingToGain,
    /// This phase's summary of the record has been written.
    Summarised,
    /// An equal result is visible.
    Unchanged,
    /// The record has fields that this phase does not need.
    NotResident,
    /// Runs of its lines are visible elsewhere.
    AlreadyVisible,
    /// It holds terminal codes or overwritten progress lines.
    TerminalCodes,
    /// It is larger than its tool's budget.
    OverBudget,
    /// The prompt cache has to be written anew anyway.
    CacheCold,
    /// The expected saving outweighs rewriting the prompt cache.
    PaysBack,
    /// A later call gave a newer version of it.
    Superseded,
    /// It is old, and no recent call has used it.
    Idle,
    /// A text that the rule needs was forgotten.
    TextMissing,
    /// The rule has a bug.
    Crashed,
    /// The request's time or size does not fit a shadow manifest.
    NoManifest,
    /// The policy does not know what this tool does; set `tools.NAME.kind` to let the rules shorten its results.
    UnknownTool,
    /// It holds what the user said or approved, or it is protected in another way.
    MustStay,
    /// It goes to a program that the model wrote, and not to the model.
    ForProgram,
    /// The images would soon make the request too large for the provider.
    TooManyImages,
    /// The provider said that the request is too long.
    TooLong,
    /// The provider keeps rejecting the edited request.
    Rejected,
    /// The session ran without its edits for a while, and the model's reasoning is bound to that history.
    RanUnedited,
    /// The context has reached `compactThreshold`.
    Threshold,
    /// The user asked to keep it, or the policy's `keep` covers it.
    KeptByUser,
    /// The host asks for no caching, and the conversation goes on.
    NotCached,
    /// A person is at the keyboard, and is likely to pause.
    LikelyToPause,
    /// The session has had a pause that the short lifetime does not survive.
    Paused,
    /// The long lifetime has cost more than it saved, by as much as this session may lose.
    NotWorthIt,
    /// The cache writes that the governor asked for were not read, and only added to the bill.
    NotRead,
    /// The host must compact its own history, or it could no longer be resumed without the governor.
    HostMustCompact,
}

impl Reason {
    /// One sentence for people: the variant's doc comment.
    pub fn explanation(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }
}
