//! The governor's edits of a history.
//!
//! An edit never changes the history, and is never deleted. Taking one back only changes its status.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::decision::{Decision, Evictee, Listing, Replacement, Restoration, Suspension};
use crate::ids::ItemId;
use crate::json::is_default;
use crate::kinds::NoteKind;
use crate::text::TextRef;
use crate::units::{ItemNo, Tokens};

/// One edit, which belongs to the history that it was made on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Edit {
    /// The fact at which it was made. It affects no later item.
    pub made_at: ItemNo,
    /// What it does.
    pub change: Change,
    /// Whether it applies.
    pub status: EditStatus,
}

/// What an edit does.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// A new result is shown with shorter text.
    Shorten(Arc<Replacement>),
    /// An old result is shown as a stub.
    Evict(Arc<Evictee>),
    /// An outline stands for the older items.
    Condense(Arc<Outline>),
    /// The replies so far are sent without their reasoning.
    RemoveReasoning {
        /// Inside a turn, the note that tells the model to go on.
        go_on: Option<TextRef>,
    },
    /// The model gets a note.
    Note {
        /// What it is for.
        kind: NoteKind,
        /// What it says.
        text: TextRef,
    },
    /// The provider is asked to cache the prompt.
    Cache(CacheChoice),
}

/// An outline, and what stays beside it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outline {
    /// What the model sees in place of the other items, and of any earlier outline or note.
    pub text: TextRef,
    /// The items that stay. A message of the system stays even if it has no name.
    pub kept: Vec<ItemId>,
    /// The replies that stay keep their reasoning.
    pub keeps_reasoning: bool,
    /// The estimated size of the reasoning that goes.
    pub reasoning: Tokens,
    /// Inside a turn, the note that tells the model to go on.
    pub go_on: Option<TextRef>,
    /// The texts that list all that has left.
    #[serde(default, skip_serializing_if = "is_default")]
    pub listings: Vec<Listing>,
    /// The kept results that stay only because another result of their reply does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub neighbours: Vec<ItemId>,
}

/// How the prompt is to be cached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CacheChoice {
    /// The lifetime.
    pub seconds: u32,
    /// Only the tools and the system prompt are cached.
    #[serde(default, skip_serializing_if = "is_default")]
    pub only_system: bool,
}

/// What has become of an edit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EditStatus {
    /// It was decided in shadow mode. Later decisions assume it, but the model never sees it.
    Proposed,
    /// It has gone out with a request, and no reply has finished since.
    Sent,
    /// The provider has finished a reply to a request with it.
    Accepted,
    /// It is left out, to learn whether it made the provider reject a request.
    Suspended {
        /// The fact that reported the rejection.
        since: ItemNo,
        /// Its status before.
        was_accepted: bool,
    },
    /// It is gone for good.
    Withdrawn {
        /// The replies up to this fact may have been written with it.
        seen_until: ItemNo,
    },
    /// The host has said that it did not apply it.
    NotApplied,
}

impl EditStatus {
    /// Whether an edit with this status is part of the view.
    pub fn applies(self) -> bool {
        matches!(self, Self::Proposed | Self::Sent | Self::Accepted)
    }

    /// If the edit no longer applies, the last fact at which the model may have seen it.
    pub(crate) fn seen_until(self) -> Option<ItemNo> {
        match self {
            Self::Suspended { since: last, .. } | Self::Withdrawn { seen_until: last } => Some(last),
            Self::Proposed | Self::Sent | Self::Accepted | Self::NotApplied => None,
        }
    }

    /// The status of an edit that is taken back at the fact `now`.
    pub(crate) fn withdrawn(self, now: ItemNo) -> Self {
        match self {
            Self::Proposed => Self::Withdrawn { seen_until: ItemNo(0) },
            Self::Sent | Self::Accepted => Self::Withdrawn { seen_until: now },
            Self::Suspended { since, .. } => Self::Withdrawn { seen_until: since },
            Self::Withdrawn { .. } | Self::NotApplied => self,
        }
    }
}

impl Change {
    /// Whether it changes what the model reads.
    pub(crate) fn changes_text(&self) -> bool {
        !matches!(self, Self::Cache(_))
    }

    /// The texts that it shows.
    pub fn texts(&self) -> impl Iterator<Item = TextRef> + use<> {
        let texts = match self {
            Self::Shorten(replacement) => [Some(replacement.after), None],
            Self::Evict(evictee) => [Some(evictee.after), None],
            Self::Condense(outline) => [Some(outline.text), outline.go_on],
            Self::RemoveReasoning { go_on } => [*go_on, None],
            Self::Note { text, .. } => [Some(*text), None],
            Self::Cache(_) => [None, None],
        };
        texts.into_iter().flatten()
    }
}

impl Decision {
    /// The edits that this decision makes. Both the view and the host's effects are derived from these.
    pub fn changes(&self) -> Vec<Change> {
        match self {
            // The gaps only explain the decision, and would make every snapshot larger.
            Self::Replaced(cut) => {
                vec![Change::Shorten(Replacement { gaps: Vec::new(), ..cut.clone() }.into())]
            }
            Self::Evicted(batch) => {
                batch.results.iter().map(|old| Change::Evict(old.clone().into())).collect()
            }
            Self::Condensed(condensation) => {
                let outline = Outline {
                    text: condensation.outline,
                    kept: condensation.kept.clone(),
                    keeps_reasoning: condensation.keeps_reasoning,
                    reasoning: condensation.reasoning,
                    go_on: condensation.go_on,
                    listings: condensation.listings.clone(),
                    neighbours: condensation.neighbours.clone(),
                };
                vec![Change::Condense(outline.into())]
            }
            Self::Steered { note, .. } => vec![Change::Note { kind: NoteKind::Checkpoint, text: *note }],
            Self::Hinted { note } => vec![Change::Note { kind: NoteKind::Hint, text: *note }],
            Self::BudgetWarned { note, .. } => vec![Change::Note { kind: NoteKind::Budget, text: *note }],
            Self::LoopNoted { note, .. } => vec![Change::Note { kind: NoteKind::Loop, text: *note }],
            Self::BroughtBack { text, note } => {
                vec![Change::Note { kind: NoteKind::Kept(text.sha256), text: *note }]
            }
            Self::Cached { seconds, only_system, .. } => {
                vec![Change::Cache(CacheChoice { seconds: *seconds, only_system: *only_system })]
            }
            Self::ReasoningRemoved { go_on }
            | Self::Restored(Restoration { drops_reasoning: true, go_on, .. })
            | Self::Suspended(Suspension { all: Some(Restoration { drops_reasoning: true, go_on, .. }) }) => {
                vec![Change::RemoveReasoning { go_on: *go_on }]
            }
            Self::Kept { .. }
            | Self::Metered { .. }
            | Self::CompactionRequested { .. }
            | Self::Rearmed { .. }
            | Self::Accepted {}
            | Self::Suspended(_)
            | Self::Reinstated {}
            | Self::Withdrawn {}
            | Self::SizeSuspected {}
            | Self::SizeRuledOut {}
            | Self::Restored(_)
            | Self::RestorationDeferred {}
            | Self::HandedBack { .. }
            | Self::SizeReported { .. }
            | Self::BackedOff { .. }
            | Self::Refused(_)
            | Self::Raised(_)
            | Self::CachingStopped { .. }
            | Self::Failed { .. } => Vec::new(),
        }
    }
}
