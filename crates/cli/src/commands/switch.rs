//! `governor off` and `governor on`.

use governor_engine::Access;
use serde_json::json;

use crate::app::{App, now};
use crate::failure::Outcome;
use crate::journal::find_session_to_change;
use crate::last::describe;
use crate::terminal::Out;

#[derive(clap::Args)]
pub(crate) struct Args<const ON: bool> {
    /// The session's id, the start of one, or `last`
    session: String,
}

impl<const ON: bool> Args<ON> {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let mut engine = app.without_prices().open(Access::Existing)?;
        let found = find_session_to_change(app, &engine, &self.session)?;
        let session = &found.id;
        engine.switch(session, now(), ON)?;
        let outcome = if ON {
            "is governed again"
        } else if engine.current(session)?.governor().outline().is_some() {
            "sends its own history. If that does not fit the window, it stays condensed until the agent compacts"
        } else {
            "sends its own history"
        };
        let text = format!("From its next request, {} {outcome}.", describe(&engine, &found));
        out.json_or_line(&json!({"session": session, "on": ON}), text)
    }
}
