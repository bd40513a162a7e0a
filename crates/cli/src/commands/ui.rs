//! `governor ui`.

use governor_audit::Auditor;
use governor_audit::TimeZone;
use governor_page::{Live, Server};
use serde_json::json;

use crate::app::{App, now};
use crate::failure::{Failure, Outcome};
use crate::filters::PriceArgs;
use crate::importing::import_counted;
use crate::proxying::listen;
use crate::signals::catch_termination;
use crate::terminal::Out;

/// Serve the audit page from the journal, live, with buttons that overrule the governor
///
/// It listens on this machine only, and its address holds a secret. It runs until you end it.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port on 127.0.0.1; 0 takes a free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// The zone in which days begin, such as Europe/Berlin or UTC [default: local]
    #[arg(long, value_name = "ZONE", value_parser = TimeZone::named, allow_hyphen_values = true)]
    timezone: Option<TimeZone>,
    #[command(flatten)]
    prices: PriceArgs,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let journal = app.journal_path()?;
        let zone = self.timezone.unwrap_or_else(TimeZone::local);
        if journal.exists() {
            import_counted(app, |_| true)?;
        }
        let environment = crate::hosts::environment()?;
        let auditor = Auditor { zone, environment, ..Auditor::with_prices(self.prices.read(app)?) };
        let live = Live::open(journal, auditor)?;
        let wait_for_signal = catch_termination().map_err(Failure::input)?;
        let server = Server::start(live, listen(self.port)?, now).map_err(Failure::input)?;
        let url = server.url();
        out.json_or_line(&json!({"listening": url}), format!("Open {url} in your browser. Ctrl-C ends it."))?;
        out.flush()?;
        wait_for_signal();
        Ok(())
    }
}
