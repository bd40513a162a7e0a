//! `governor off` and `governor on`.

use governor_engine::Access;
use serde_json::json;

use crate::app::{App, now};
use crate::failure::{Outcome, Status};
use crate::terminal::{Out, inline};

pub(crate) mod off {
    use super::{App, Out, Outcome, Target};

    /// Send a session's own history again, and change nothing more in it or its sub-agents
    #[derive(clap::Args)]
    pub(crate) struct Args {
        #[command(flatten)]
        target: Target,
    }

    impl Args {
        pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
            self.target.switch(false, app, out)
        }
    }
}

pub(crate) mod on {
    use super::{App, Out, Outcome, Target};

    /// Govern a session again, after `governor off` or after the provider rejected an edit
    #[derive(clap::Args)]
    pub(crate) struct Args {
        #[command(flatten)]
        target: Target,
    }

    impl Args {
        pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
            self.target.switch(true, app, out)
        }
    }
}

#[derive(clap::Args)]
struct Target {
    /// The session's id, the start of one, or `last`
    session: String,
}

impl Target {
    fn switch(self, on: bool, app: &App, out: &mut Out) -> Outcome {
        let mut engine = app.open(Access::Existing)?;
        let session = engine.find_session(&self.session)?.id;
        engine.switch(&session, now(), on)?;
        let outcome = if on { "is governed again" } else { "sends its own history" };
        match app.json {
            true => out.json(&json!({"session": session, "on": on}))?,
            false => {
                out.line(format_args!("From its next request, {} {outcome}.", inline(session.as_str())))?
            }
        }
        Ok(Status::Fine)
    }
}
