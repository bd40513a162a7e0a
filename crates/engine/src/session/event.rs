//! Events: what they mean, and how they are stored.
//!
//! Facts and decisions serialise as `{"<kind>":<payload>}`. The journal keeps the two halves in a column each.

use governor_core::text::{Digest, TextRef};
use governor_core::{SessionId, Timestamp};
use governor_shadow::{Delta, Prompt};
use governor_store::{ERASED, FORGOTTEN, Head, Row, texts_erased_by};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::from_str;
use serde_json::value::RawValue;

use crate::exchange::Exchange;
use crate::git::GitStatus;
use crate::instructions::{Due, Publication, Reading, Updated};
use crate::planning::{Compaction, CompactionFailed, Plan, PlanAnswer};
use crate::{Damage, Error};

/// Something that came from outside, as it was recorded.
#[derive(Debug, Clone, PartialEq, Serialize, derive_more::From)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    /// The session's text up to here was erased.
    Forgotten {
        /// That was for its age or the journal's size, and not because the user wanted it gone.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        pruned: bool,
    },
    /// A pruned session goes on, and its host has sent these texts again.
    StoredAgain(StoredAgain),
    /// Some of the session's texts were erased.
    Erased {
        /// Their hashes.
        texts: Vec<Digest>,
    },
    /// A host sent a prompt to compile a shadow manifest of.
    ShadowPrompt(Box<Prompt>),
    /// A planner run begins.
    Plan(Box<Plan>),
    /// The host answered a planner run.
    PlanAnswer(PlanAnswer<TextRef>),
    /// A provider refused a host's own compaction request.
    CompactionFailed(CompactionFailed),
    /// Instruction files were found changed on disk.
    InstructionsRead(Reading),
    /// The host can take project instructions.
    InstructionsDue(Due),
    /// The proxy passed a request to a provider.
    Exchange(Box<Exchange>),
    /// The model searched the text that has left its context. The answer follows as a recall.
    Searched(Searched),
    /// The session's folder is on another git branch than before.
    Checkout(Checkout),
    /// Where the agent was started.
    Workspace(Workspace),
    /// The session goes on from the middle of a recorded one.
    Retried(Retried),
    /// It does so in another folder.
    Moved(Moved),
    /// An input of the governor.
    #[serde(untagged)]
    #[from]
    Governor(governor_core::Fact),
}

/// The texts that a session holds again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredAgain {
    /// In the order of the history.
    pub texts: Vec<TextRef>,
}

/// What is checked out in a session's folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    /// The name of the branch.
    pub branch: TextRef,
}

/// Where an agent was started. A replay needs this to translate paths, and to tell whether the files are the same.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workspace {
    /// The folder.
    pub folder: TextRef,
    /// The user's home folder.
    pub home: TextRef,
    /// The top folder of its repository, if it is in one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root: Option<TextRef>,
    /// The state of the folder's repository, if it is in one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<GitStatus>,
}

/// The place in a recorded session from which another goes on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retried {
    /// The recorded session.
    pub of: SessionId,
    /// How many of its requests the two have in common.
    pub requests: usize,
    /// The event with the last of those exchanges.
    pub event: u64,
}

/// What the model is told when a second try in another folder is resumed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moved {
    /// The note that names both folders.
    pub note: TextRef,
}

/// A search, as the journal keeps it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Searched {
    /// What the model looked for.
    pub query: TextRef,
    /// How many lines matched.
    pub matches: u64,
}

impl Fact {
    /// Whether it says that text was erased.
    pub fn is_erasure(&self) -> bool {
        matches!(self, Self::Forgotten { .. } | Self::Erased { .. })
    }

    /// The fact that an event of this kind holds.
    pub fn decode(kind: &str, payload: &str) -> serde_json::Result<Self> {
        match kind {
            FORGOTTEN => {
                Ok(Self::Forgotten { pruned: from_str::<serde_json::Value>(payload)?["pruned"] == true })
            }
            "stored_again" => from_str(payload).map(Self::StoredAgain),
            ERASED => Ok(Self::Erased { texts: texts_erased_by(payload).map(Digest).collect() }),
            "shadow_prompt" => from_str(payload).map(Self::ShadowPrompt),
            "plan" => from_str(payload).map(Self::Plan),
            "plan_answer" => from_str(payload).map(Self::PlanAnswer),
            "compaction_failed" => from_str(payload).map(Self::CompactionFailed),
            "instructions_read" => from_str(payload).map(Self::InstructionsRead),
            "instructions_due" => from_str(payload).map(Self::InstructionsDue),
            "exchange" => from_str(payload).map(Self::Exchange),
            "checkout" => from_str(payload).map(Self::Checkout),
            "workspace" => from_str(payload).map(Self::Workspace),
            "retried" => from_str(payload).map(Self::Retried),
            "moved" => from_str(payload).map(Self::Moved),
            "searched" => from_str(payload).map(Self::Searched),
            _ => join(kind, payload).map(Self::Governor),
        }
    }
}

/// What any of a session's reducers decided about a fact.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AnyDecision {
    /// A shadow manifest, as its difference from the one before.
    ShadowCompiled(Box<Delta>),
    /// A step of a planner run.
    PlanStep(governor_planner::Event),
    /// The compaction that a planner run arrived at.
    PlanSummary(Compaction),
    /// The instruction files add up to another snapshot.
    InstructionsUpdated(Updated),
    /// The host is to append project instructions.
    InstructionsPublished(Publication),
    /// A decision of the governor's rules.
    #[serde(untagged)]
    Governor(governor_core::Decision),
}

impl AnyDecision {
    fn decode(kind: &str, payload: &str) -> serde_json::Result<Self> {
        match kind {
            "shadow_compiled" => from_str(payload).map(Self::ShadowCompiled),
            "plan_step" => from_str(payload).map(Self::PlanStep),
            "plan_summary" => from_str(payload).map(Self::PlanSummary),
            "instructions_updated" => from_str(payload).map(Self::InstructionsUpdated),
            "instructions_published" => from_str(payload).map(Self::InstructionsPublished),
            _ => join(kind, payload).map(Self::Governor),
        }
    }
}

/// What an event means.
#[derive(Debug, Clone, PartialEq)]
pub enum Body {
    /// An event without a cause.
    Fact(Fact),
    /// An event with one.
    Decision(AnyDecision),
}

impl Body {
    pub(crate) fn decode(session: &SessionId, Row { head, event }: Row<'_>) -> Result<Self, Error> {
        let body = match event.cause {
            None => Fact::decode(event.kind, event.payload).map(Self::Fact),
            Some(_) => AnyDecision::decode(event.kind, event.payload).map(Self::Decision),
        };
        body.map_err(|cause| Error::Unreadable { session: session.clone(), seq: head.seq, cause })
    }
}

/// A fact and the decisions that it caused. They are appended together or not at all.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    /// The number of the fact's event. The decisions follow it directly.
    pub seq: u64,
    /// When it happened.
    pub at: Timestamp,
    /// The fact.
    pub fact: Fact,
    /// The decisions.
    pub decisions: Vec<AnyDecision>,
}

impl Turn {
    /// The decisions that the governor's rules made.
    pub fn governor_decisions(&self) -> Vec<governor_core::Decision> {
        let of_rules = |decision: &AnyDecision| match decision {
            AnyDecision::Governor(decision) => Some(decision.clone()),
            _ => None,
        };
        self.decisions.iter().filter_map(of_rules).collect()
    }
}

/// Gathers a session's rows into turns.
pub(crate) struct Turns<'a> {
    session: &'a SessionId,
    /// The latest turn, to which decisions may still be added.
    pub current: Option<Turn>,
}

impl<'a> Turns<'a> {
    pub(crate) fn of(session: &'a SessionId) -> Self {
        Self { session, current: None }
    }

    /// Returns the turn before, if `row` begins a new one.
    pub(crate) fn push(&mut self, row: Row<'_>) -> Result<Option<Turn>, Error> {
        let seq = row.head.seq;
        let at = Timestamp(row.event.at);
        match (Body::decode(self.session, row)?, &mut self.current) {
            (Body::Fact(fact), current) => Ok(current.replace(Turn { seq, at, fact, decisions: Vec::new() })),
            (Body::Decision(decision), Some(turn)) if row.event.cause == Some(turn.seq) => {
                turn.decisions.push(decision);
                Ok(None)
            }
            _ => Err(Damage::at(self.session.as_str(), seq, "it does not follow its cause").into()),
        }
    }
}

/// An event as it is stored, and as `log --json` and bundles show it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// Its place in its session, from 1.
    pub seq: u64,
    /// When it happened.
    pub at: Timestamp,
    /// What happened, as one word.
    pub kind: String,
    /// For a decision, the event that caused it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<u64>,
    /// A hash of the input's `key` and content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<String>,
    /// The rest, as a JSON object.
    #[serde(serialize_with = "write_verbatim", deserialize_with = "read_verbatim")]
    pub payload: String,
    /// The hash of the session's chain up to here.
    pub hash: Digest,
}

impl Event {
    /// The event that follows `head` and holds `body`, a fact or a decision.
    pub(crate) fn after(
        head: Head,
        at: Timestamp,
        cause: Option<u64>,
        key: Option<String>,
        body: &impl Serialize,
    ) -> Self {
        let tagged = serde_json::to_string(body).expect("facts and decisions have only string keys");
        let (kind, payload) =
            tagged[2..tagged.len() - 1].split_once("\":").expect("no variant is a bare name");
        let kind = kind.to_owned();
        let payload = payload.to_owned();
        let mut event = Self { seq: head.seq + 1, at, kind, cause, key, payload, hash: Digest(head.hash) };
        event.chain_to(head);
        event
    }

    /// Makes it follow `head`, and returns the new end of the chain.
    pub(crate) fn chain_to(&mut self, head: Head) -> Head {
        let head = head.then(&self.row().event);
        self.hash = Digest(head.hash);
        head
    }

    /// What it means. `session` serves only to name the place in an error.
    pub fn body(&self, session: &SessionId) -> Result<Body, Error> {
        Body::decode(session, self.row())
    }

    pub(crate) fn row(&self) -> Row<'_> {
        let Self { seq, at: Timestamp(at), ref kind, cause, ref key, ref payload, hash: Digest(hash) } =
            *self;
        let event = governor_store::Event { at, kind, cause, key: key.as_deref(), payload };
        Row { head: Head { seq, hash }, event }
    }

    pub(crate) fn from_row(Row { head, event }: Row<'_>) -> Self {
        Self {
            seq: head.seq,
            at: Timestamp(event.at),
            kind: event.kind.to_owned(),
            cause: event.cause,
            key: event.key.map(str::to_owned),
            payload: event.payload.to_owned(),
            hash: Digest(head.hash),
        }
    }
}

fn join<T: DeserializeOwned>(kind: &str, payload: &str) -> serde_json::Result<T> {
    serde_json::from_str(&["{\"", kind, "\":", payload, "}"].concat())
}

/// The chain covers a payload's bytes, so they must survive a trip through JSON.
fn write_verbatim<S: serde::Serializer>(json: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serde_json::from_str::<&RawValue>(json).map_err(serde::ser::Error::custom)?.serialize(serializer)
}

fn read_verbatim<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Box::<RawValue>::deserialize(deserializer).map(|json| json.get().to_owned())
}
