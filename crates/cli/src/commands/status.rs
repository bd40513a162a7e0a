//! `governor status`.

use governor_audit::{Auditor, PriceList};
use governor_engine::Access;

use crate::app::App;
use crate::failure::{Outcome, Status};
use crate::journal::find_session;
use crate::terminal::Out;

/// Print one line about a session: how full its window is, its cost, the saving and the latest edit
///
/// The cost and the saving include its sub-agents. The line also says what is left of a budget, and on a subscription how much of each limit is used.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, a unique prefix, or `last`
    #[arg(default_value = "last")]
    session: String,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let status = of(app, &self.session)?;
        out.json_or_line(&status, &status)?;
        Ok(Status::Fine)
    }
}

pub(super) fn of(app: &App, session: &str) -> Outcome<governor_audit::Status> {
    // The agent asks after every reply, so nothing is imported for it.
    let engine = app.open(Access::ReadOnly)?;
    let family = engine.family(&find_session(app, &engine, session)?.id)?;
    let auditor = Auditor::with_prices(PriceList::new(app.catalogue()?));
    Ok(governor_audit::Status::of(
        &engine,
        app.open_for_cache().as_deref(),
        &family,
        &auditor,
        crate::app::now(),
    )?)
}
