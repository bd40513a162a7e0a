//! `governor keep`.

use governor_engine::Access;
use serde_json::json;

use crate::app::{App, now};
use crate::failure::Outcome;
use crate::journal::find_session_to_change;
use crate::last::describe;
use crate::terminal::Out;

/// Keep a text in a session's context from now on, and bring it back if it has left
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The session's id, the start of one, or `last`
    session: String,
    /// The twelve hex digits of the text, from a marker, `log --grep` or the page
    #[arg(value_name = "REF")]
    reference: String,
    /// Take an earlier keep back, so that the text may leave again
    #[arg(long)]
    undo: bool,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let mut engine = app.without_prices().open(Access::Existing)?;
        let found = find_session_to_change(app, &engine, &self.session)?;
        let session = &found.id;
        if self.undo {
            let reference = engine.undo_keep(session, now(), &self.reference)?.sha256.short();
            let text =
                format!("From its next request, {} no longer keeps {reference}.", describe(&engine, &found));
            return out.json_or_line(&json!({"session": session, "undone": reference}), text);
        }
        let reference = engine.keep(session, now(), &self.reference)?.sha256.short();
        let text = format!("From its next request, {} keeps {reference}.", describe(&engine, &found));
        out.json_or_line(&json!({"session": session, "kept": reference}), text)
    }
}
