//! How a recorded session and a second try each went on from the place where they part.

use governor_core::input::Role;
use governor_core::text::Archive;
use governor_core::{Fact, SessionId};
use governor_engine::{Engine, Error, Retried};

use crate::labels::call_label;
use crate::{PriceList, SessionBill, Total};

/// What one of the two sessions did from there on.
#[derive(Debug, Clone, Default)]
pub struct Course {
    /// What it cost, with its sub-agents.
    pub total: Total,
    /// Its prompts, calls and last words, in order.
    pub steps: Vec<CourseStep>,
}

/// One thing that was asked, done or said.
#[derive(Debug, Clone)]
pub struct CourseStep {
    /// Its event.
    pub event: u64,
    /// What it was.
    pub words: String,
    /// It is a call that failed.
    pub has_failed: bool,
}

impl Course {
    /// The course of the recorded session, and that of the `retry`.
    pub fn of_both(
        engine: &Engine,
        retry: &SessionId,
        retried: &Retried,
        prices: &PriceList,
    ) -> Result<[Self; 2], Error> {
        // What precedes its first request is the history that it has taken over.
        let first_request = engine.request_events(retry)?.first().copied().unwrap_or_default();
        let mut folders = Vec::new();
        for session in [&retried.of, retry] {
            folders.extend(engine.rollup(session)?.cwd.map_or(Ok(None), |folder| engine.text(&folder))?);
        }
        Ok([
            Self::after(engine, &retried.of, retried.event, prices, &folders)?,
            Self::after(engine, retry, first_request.max(1), prices, &folders)?,
        ])
    }

    /// The paths in its steps are relative to the `folders`.
    fn after(
        engine: &Engine,
        session: &SessionId,
        event: u64,
        prices: &PriceList,
        folders: &[String],
    ) -> Result<Self, Error> {
        let mut course = Self::default();
        let since = engine.event(session, event)?.at;
        for member in engine.family(session)? {
            let bill = SessionBill::load(engine, &member)?;
            let later = bill.requests.iter().filter(|request| match request.seq {
                Some(seq) if member.id == *session => seq > event,
                _ => request.at > since,
            });
            course.total += &Total::of(&bill, later, prices);
        }

        let history = engine.history(session)?;
        let policy = engine.state_at(session, event)?.governor().setup().policy.clone();
        let text = |text: &governor_core::text::TextRef| history.text(&text.sha256);
        let mut has_replied = false;
        for turn in history.governed().filter(|turn| turn.seq > event) {
            has_replied |= matches!(turn.fact, Fact::Message(message) if message.role == Role::Assistant);
            let words = match turn.fact {
                Fact::ToolResult(result) if has_replied => {
                    let arguments = text(&result.input).and_then(|input| serde_json::from_str(&input).ok());
                    Some(call_label(&policy, &result.tool, &arguments.unwrap_or_default()))
                }
                Fact::Message(message)
                    if has_replied && message.calls.is_empty() && message.role != Role::System =>
                {
                    let verb = if message.role == Role::User { "asked" } else { "said" };
                    message.text.as_ref().and_then(text).map(|words| format!("{verb}: {words}"))
                }
                _ => None,
            };
            let words = words.map(|words| {
                folders.iter().fold(words, |words, folder| words.replace(&format!("{folder}/"), ""))
            });
            let has_failed = turn.fact.result().is_some_and(|result| result.is_error);
            course.steps.extend(words.map(|words| CourseStep { event: turn.seq, words, has_failed }));
        }
        Ok(course)
    }
}
