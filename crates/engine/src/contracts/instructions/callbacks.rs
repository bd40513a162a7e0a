//! Project instructions from a library user's own source, in place of the disk.

use std::sync::Arc;

use governor_core::input::{Role, ToolResult};
use governor_core::instructions::{HistoryMessage, Placement, Update, replace};
use governor_core::state::ItemKind;
use governor_core::{ItemId, SessionId, Timestamp};
use serde_json::{Value, json};

use super::{Cancellation, Refresh, Standing, Supplied};
use crate::session::OpenSession;
use crate::{Effect, Engine, Error};

/// Says which instructions are in force.
///
/// Derive the answer from [`Context::messages`], and keep no note of what was published: cancellation may win
/// after a callback has returned. If a callback fails, nothing is published, and the caller gets [`Error::Source`].
pub trait Source: Send + Sync {
    /// The snapshot for a first request. Stored paths may guide the search; stored text is not to be trusted.
    fn initial_snapshot(&self, _context: &Context) -> Result<Update, SourceError> {
        Ok(Update::Unchanged)
    }

    /// The snapshot after one result.
    fn observe(&self, observation: &Observation, context: &Context) -> Result<Update, SourceError>;
}

/// Why a callback could not answer. Nothing is published then, and the caller gets [`Error::Source`].
pub type SourceError = Box<dyn std::error::Error + Send + Sync>;

/// What a callback may rely on.
#[derive(Debug)]
pub struct Context {
    /// The recorded context, with at most one snapshot. A result is a system message with the source
    /// `{"type":"tool-result","call":…}`, and with the `tool`, `input` and `isError` of its call in `rest`.
    pub messages: Vec<HistoryMessage>,
    /// For any slow work that the callback starts.
    pub signal: Cancellation,
}

/// One tool's final result.
#[derive(Debug)]
pub struct Observation {
    /// Its session.
    pub session: SessionId,
    /// How many requests the session has made.
    pub turn: u64,
    /// The call and what it gave.
    pub result: ToolResult,
    /// The call that made this one, if a tool did.
    pub parent: Option<ItemId>,
}

impl Engine {
    /// Asks `source` for the first snapshot of a session, and publishes it if it is new.
    pub fn prepare_instructions(
        &mut self,
        session: &SessionId,
        at: Timestamp,
        source: Arc<dyn Source>,
        signal: &Cancellation,
    ) -> Result<Vec<Effect>, Error> {
        self.consult(session, at, signal, move |_, context| source.initial_snapshot(context))
    }

    /// Shows `source` one result, and publishes its update. Call it for each result in order, once the whole
    /// batch has been handled.
    pub fn observe_result(
        &mut self,
        session: &SessionId,
        at: Timestamp,
        (result, parent): (ToolResult, Option<ItemId>),
        source: Arc<dyn Source>,
        signal: &Cancellation,
    ) -> Result<Vec<Effect>, Error> {
        let id = session.clone();
        self.consult(session, at, signal, move |turn, context| {
            source.observe(&Observation { session: id, turn, result, parent }, context)
        })
    }

    fn consult(
        &mut self,
        id: &SessionId,
        at: Timestamp,
        signal: &Cancellation,
        callback: impl FnOnce(u64, &Context) -> Result<Update, SourceError> + Send + 'static,
    ) -> Result<Vec<Effect>, Error> {
        let mut session = OpenSession::from_snapshot(&self.journal, id)?;
        session.catch_up(&self.journal)?;
        let turn = session.state.governor().totals().requests;
        let context = Context { messages: self.messages(&session)?, signal: signal.clone() };
        let snapshot = match signal.wait_for(move || callback(turn, &context))?.map_err(Error::Source)? {
            Update::Unchanged => return Ok(Vec::new()),
            Update::Remove => None,
            Update::Replace(new) => Some(Supplied { source: new.provenance.to_source(), text: new.text }),
        };
        let refresh = Refresh { snapshot: Some(snapshot), ..Refresh::default() };
        // A cancellation waits only for the commit, and never for the journal's lock, which may take long.
        let (effects, _until_committed) = self.transact(id, at, |transaction| {
            let guard = signal.postpone()?;
            transaction.start_if_new()?;
            Ok((transaction.refresh_instructions(None, &refresh)?, guard))
        })?;
        Ok(effects)
    }

    fn messages(&self, OpenSession { state, .. }: &OpenSession) -> Result<Vec<HistoryMessage>, Error> {
        let text =
            |text: Option<_>| text.map_or(Ok(None), |text| self.text(&text)).map(Option::unwrap_or_default);
        let mut messages = Vec::new();
        let mut in_force = None;
        for item in state.governor().items() {
            let role = match item.kind {
                ItemKind::User | ItemKind::Outline => Role::User,
                ItemKind::Assistant => Role::Assistant,
                _ => Role::System,
            };
            let mut message = HistoryMessage::new(role, text(item.shown())?);
            if let Some(origin) = &item.origin {
                let input: Value = serde_json::from_str(&text(Some(origin.input))?).unwrap_or_default();
                message.rest.extend([
                    ("tool".into(), json!(origin.tool)),
                    ("input".into(), input),
                    ("isError".into(), json!(origin.is_error)),
                ]);
            }
            if let Some(standing) = state.instructions.standing(item) {
                if let Standing::Snapshot(source) = standing {
                    message.role = Role::User;
                    message.source = serde_json::from_str(&text(Some(source))?).unwrap_or_default();
                }
                in_force = message.snapshot().ok().flatten();
            } else if item.kind == ItemKind::Result {
                message.source = json!({"type": "tool-result", "call": item.id});
            }
            messages.push(message);
        }
        replace(&messages, in_force, Placement::Append).map_err(|error| Error::BadInput(error.to_string()))
    }
}
