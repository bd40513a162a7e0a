//! `governor off` and `governor on`.

use governor_engine::Access;
use serde_json::json;

use crate::app::{App, now};
use crate::failure::Outcome;
use crate::terminal::{Out, inline};

#[derive(clap::Args)]
pub(crate) struct Args<const ON: bool> {
    /// The session's id, the start of one, or `last`
    session: String,
}

impl<const ON: bool> Args<ON> {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let mut engine = app.open(Access::Existing)?;
        let session = engine.find_session(&self.session)?.id;
        engine.switch(&session, now(), ON)?;
        let outcome = if ON { "is governed again" } else { "sends its own history" };
        let text = format!("From its next request, {} {outcome}.", inline(session.as_str()));
        out.json_or_line(&json!({"session": session, "on": ON}), text)
    }
}
