//! A session's tool results and decisions, in the flat form that both formats export.

use governor_core::decision::{Decision, Reason, Rule};
use governor_core::input::Mode;
use governor_core::text::TextRef;
use governor_core::{Fact, Timestamp, Tokens};
use governor_engine::{Body, Records, SessionInfo};

use crate::Error;

/// The kinds of event that an [`Activity`] is made of.
const KINDS: [&str; 9] = [
    "start",
    "tool_result",
    "kept",
    "replaced",
    "evicted",
    "condensed",
    "steered",
    "compaction_requested",
    "failed",
];

#[derive(Default)]
pub(crate) struct Activity {
    /// Those that a session inherited belong to its parent, and are left out.
    pub results: Vec<Arrival>,
    pub actions: Vec<Action>,
}

/// A tool result, and what the rules made of it when it arrived.
#[derive(Default)]
pub(crate) struct Arrival {
    pub seq: u64,
    pub at: Timestamp,
    pub call: String,
    pub tool: String,
    pub is_error: bool,
    pub arguments: Option<TextRef>,
    pub text: Option<TextRef>,
    pub bytes: u64,
    pub shown_bytes: u64,
    pub rule: Option<Rule>,
    pub reason: Option<Reason>,
}

/// A decision that changes something, or a rule's failure.
#[derive(Default)]
pub(crate) struct Action {
    pub seq: u64,
    /// The event of the input that led to it.
    pub cause: u64,
    pub at: Timestamp,
    pub kind: &'static str,
    pub rule: Option<Rule>,
    pub reason: Option<Reason>,
    /// The session was governed live, and not in shadow mode.
    pub applied: bool,
    pub items: Option<u64>,
    pub bytes_before: Option<u64>,
    pub bytes_after: Option<u64>,
    pub tokens_freed: Option<Tokens>,
    pub expected_cost: Option<Tokens>,
    pub expected_gain: Option<Tokens>,
}

impl Activity {
    /// Reads a session. Its facts of the `other_kinds` go to `visit_other`.
    pub(crate) fn read(
        engine: &Records,
        session: &SessionInfo,
        other_kinds: &[&str],
        mut visit_other: impl FnMut(u64, Timestamp, Fact),
    ) -> Result<Self, Error> {
        let mut activity = Self::default();
        let mut applied = false;
        let mut cause = 0;
        let is_wanted = |kind: &str| KINDS.contains(&kind) || other_kinds.contains(&kind);
        engine.visit_events(session, is_wanted, |seq, at, body| match body {
            Body::Fact(governor_engine::Fact::Governor(fact)) => {
                cause = seq;
                match fact {
                    Fact::Start(setup) => applied = setup.mode == Mode::Govern,
                    Fact::ToolResult(result) if result.inherited => {}
                    Fact::ToolResult(result) => activity.results.push(Arrival {
                        seq,
                        at,
                        call: result.call.to_string(),
                        tool: result.tool,
                        is_error: result.is_error,
                        arguments: Some(result.input),
                        text: Some(result.text),
                        bytes: result.text.bytes,
                        shown_bytes: result.text.bytes,
                        ..Arrival::default()
                    }),
                    other => visit_other(seq, at, other),
                }
            }
            Body::Decision(governor_engine::AnyDecision::Governor(decision)) => {
                if let Some(arrival) = activity.results.last_mut().filter(|arrival| arrival.seq + 1 == seq) {
                    arrival.decide(&decision);
                }
                activity.actions.extend(Action::of(&decision).map(|it| Action {
                    seq,
                    cause,
                    at,
                    applied,
                    ..it
                }));
            }
            _ => {}
        })?;
        Ok(activity)
    }
}

impl Arrival {
    fn decide(&mut self, decision: &Decision) {
        match decision {
            Decision::Kept { reason, .. } | Decision::Failed { reason } => self.reason = Some(*reason),
            Decision::Replaced(replacement) => {
                self.shown_bytes = replacement.after.bytes;
                self.rule = Some(replacement.rule);
                self.reason = Some(replacement.reason);
            }
            _ => {}
        }
    }
}

impl Action {
    fn of(decision: &Decision) -> Option<Self> {
        let of_kind = |kind, reason| Self { kind, rule: decision.rule(), reason, ..Self::default() };
        Some(match decision {
            Decision::Replaced(replacement) => Self {
                items: Some(1),
                bytes_before: Some(replacement.before.bytes),
                bytes_after: Some(replacement.after.bytes),
                ..of_kind("replaced", Some(replacement.reason))
            },
            Decision::Evicted(eviction) => Self {
                items: Some(eviction.results.len() as u64),
                bytes_before: Some(eviction.results.iter().map(|result| result.before.bytes).sum()),
                bytes_after: Some(eviction.results.iter().map(|result| result.after.bytes).sum()),
                expected_cost: Some(eviction.cost),
                expected_gain: Some(eviction.gain),
                ..of_kind("evicted", Some(eviction.reason))
            },
            Decision::Condensed(condensation) => Self {
                items: Some(condensation.items),
                bytes_after: Some(condensation.outline.bytes),
                tokens_freed: Some(condensation.freed),
                expected_cost: Some(condensation.cost),
                expected_gain: Some(condensation.gain),
                ..of_kind("condensed", Some(condensation.reason))
            },
            Decision::Steered { .. } => of_kind("steered", None),
            Decision::CompactionRequested { .. } => of_kind("compaction_requested", None),
            Decision::Failed { reason } => of_kind("failed", Some(*reason)),
            _ => return None,
        })
    }
}
