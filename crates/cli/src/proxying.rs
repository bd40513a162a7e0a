//! The arguments that `run` and `proxy` share, and starting the server that they ask for.

use std::sync::Arc;

use governor_core::Decimal;
use governor_engine::budget::BudgetOptions;
use governor_engine::{Access, Engine};
use governor_hosts::{ProxyMarker, Upstream};
use governor_proxy::{Listener, Proxy, Replay, Settings, Upstreams, Warn};

use crate::app::{App, now};
use crate::failure::{Failure, Outcome};
use crate::filters::PriceArgs;
use crate::policies::PolicyArgs;
use crate::replaying::ReplayArgs;
use crate::{budgets, hosts};

#[derive(clap::Args)]
pub(crate) struct ProxyArgs {
    /// Forward the path /NAME to this base URL. It can be given several times
    #[arg(long, value_name = "NAME=URL")]
    upstream: Vec<String>,
    /// Only observe: record what would be done, and change nothing that the model sees
    #[arg(long)]
    pub shadow: bool,
    #[command(flatten)]
    pub policy: PolicyArgs,
    /// Refuse further requests once this much is spent: under `run` by the whole command, else by each session
    #[arg(long, value_name = "USD", value_parser = budgets::usd)]
    pub max_usd: Option<Decimal>,
    #[command(flatten)]
    pub prices: PriceArgs,
    /// Put this word at the start of every prompt, as `trial` does, so that it shares no cache with another run
    #[arg(long, value_name = "WORD", hide = true)]
    cache_salt: Option<String>,
    #[command(flatten)]
    pub replay: ReplayArgs,
}

/// A proxy, and the marker that tells hooks of it.
pub(crate) struct Running {
    pub proxy: Proxy,
    _marker: Option<Arc<ProxyMarker>>,
}

impl ProxyArgs {
    /// The upstreams that were `found`, with those of `--upstream` laid over them.
    pub(crate) fn upstreams(&self, found: impl IntoIterator<Item = Upstream>) -> Outcome<Upstreams> {
        // The message leaves the value out, because a URL may hold a key.
        let parse = |given: &String| {
            given
                .split_once('=')
                .filter(|(name, _)| !name.contains(['/', '?']))
                .map(|(name, url)| Upstream::new(name, url))
        };
        let named: Option<Vec<_>> = self.upstream.iter().map(parse).collect();
        let named = named
            .ok_or_else(|| bad_input!("--upstream takes NAME=URL, such as work=https://gateway.example"))?;
        Upstreams::new(found.into_iter().chain(named)).map_err(Failure::input)
    }

    /// Whether `--upstream` gives this name.
    pub(crate) fn names_upstream(&self, name: &str) -> bool {
        self.upstream.iter().any(|given| given.split('=').next() == Some(name))
    }

    /// Whether `governor trial` has started this process.
    pub(crate) fn is_for_trial(&self) -> bool {
        self.cache_salt.is_some()
    }

    /// Settings for a proxy that serves any client.
    pub(crate) fn settings(&self, warn: Warn) -> Settings {
        Settings { cache_salt: self.cache_salt.clone(), ..Settings::new(hosts::mode(self.shadow), now, warn) }
    }

    pub(crate) fn start(
        &self,
        app: &App,
        listener: Listener,
        upstreams: Upstreams,
        engine: Engine,
        mut settings: Settings,
        replay: Option<Replay>,
    ) -> Outcome<Running> {
        // A wrong policy stops the start, so that the user can mend it before the agent runs ungoverned.
        let policy = self.policy.clone().with_phase_of_host();
        policy.warn_of_unknown_phase(&policy.live_table(None)?);
        let marker =
            app.journal_path().ok().and_then(|journal| ProxyMarker::new(&journal, listener.port()).ok());
        let marker = marker.map(Arc::new);
        if let Some(marker) = marker.clone()
            && settings.folder.is_some()
        {
            settings.on_turn = Arc::new(move |session| marker.note_session(session));
        }
        let environment = hosts::environment()?;
        let journal = app.journal_path().ok();
        settings.leads_to_governor =
            Arc::new(move |url| ProxyMarker::covers(url, &environment, journal.as_deref()));
        let budget =
            BudgetOptions { is_shared: settings.folder.is_some(), ..budgets::options(app, self.max_usd)? };
        let engine = engine.with_budget(budget);
        let proxy = Proxy::start(listener, upstreams, policy.govern_live(engine), settings, replay)
            .map_err(Failure::input)?;
        Ok(Running { proxy, _marker: marker })
    }
}

/// An engine for a journal that cannot be opened, so that the agent still runs. The proxy tries again with each request.
pub(crate) fn without_journal(app: &App, failure: &Failure) -> Outcome<Engine> {
    let journal = app.journal_path()?;
    tell!(
        "warning: {}: {failure}. While this lasts, new sessions are neither governed nor recorded.",
        journal.display()
    );
    if let Some(hint) = &failure.hint() {
        tell!("hint: {hint}");
    }
    Ok(Engine::unopened(&journal, Access::Brief)?)
}

pub(crate) fn listen(port: u16) -> Outcome<Listener> {
    Listener::bind(port)
        .map_err(|error| bad_input!("port {port} cannot be used: {error}; --port 0 takes a free one"))
}
