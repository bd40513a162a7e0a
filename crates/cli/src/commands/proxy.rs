//! `governor proxy`.

use std::sync::Arc;

use governor_engine::Access;
use governor_hosts::Upstream;
use serde_json::json;

use crate::app::App;
use crate::failure::{Failure, Outcome, Status};
use crate::open_files::allow_many_files;
use crate::proxying::{ProxyArgs, listen, without_journal};
use crate::signals::catch_termination;
use crate::terminal::Out;

/// Govern any agent through a local proxy that stays up
///
/// A client's base URL is http://127.0.0.1:PORT/NAME, and the rest of the path goes to that upstream. The names
/// anthropic, openai and gemini are there by default.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port on 127.0.0.1; 0 takes a free one
    #[arg(long, default_value_t = 7411)]
    port: u16,
    #[command(flatten)]
    proxy: ProxyArgs,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let replay = self.proxy.replay.prepare(app, None, false)?.map(|prepared| prepared.replay);
        allow_many_files();
        let listener = listen(self.port)?;
        let url = listener.url();
        let wait_for_signal = catch_termination().map_err(Failure::input)?;
        let serve = |out: &mut Out| {
            let text =
                format!("Listening on {url}. A client's base URL is {url}/NAME, such as {url}/anthropic.");
            out.json_or_line(&json!({"listening": url}), text)?;
            out.flush().map(|()| wait_for_signal())
        };
        if let Some(replay) = replay.as_ref()
            && self.proxy.replay.until.is_none()
        {
            let server = replay.serve(listener).map_err(Failure::input)?;
            serve(out)?;
            drop(server);
            return Ok(self.proxy.replay.judge(replay.verdict()));
        }
        let settings = self.proxy.settings(Arc::new(|problem| tell!("warning: {problem}")));
        let upstreams = self.proxy.upstreams(Upstream::defaults())?;
        let catalogue = self.proxy.prices.read(app)?.catalogue().clone();
        let engine = match app.without_prices().open(Access::Brief) {
            Err(failure) if failure.is_full_disk() => without_journal(app, &failure)?,
            engine => engine?,
        };
        let engine = engine.with_catalogue(catalogue);
        let running = self.proxy.start(app, listener, upstreams, engine, settings, replay.clone())?;
        let served = serve(out);
        running.proxy.stop();
        served.map(|()| replay.map_or(Status::Fine, |replay| self.proxy.replay.judge(replay.verdict())))
    }
}
