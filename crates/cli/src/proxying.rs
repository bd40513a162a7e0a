//! The arguments that `run` and `proxy` share, and starting the server that they ask for.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;

use governor_engine::{Access, Bundle, Engine};
use governor_hosts::{ProxyMarker, Upstream};
use governor_import::read_bundles;
use governor_proxy::{Listener, Proxy, Recording, Replay, ReplayOptions, Settings, Upstreams, Verdict, Warn};
use regex::Regex;

use crate::app::{App, now};
use crate::failure::{Failure, Outcome, Status};
use crate::format::count;
use crate::hosts;
use crate::policies::PolicyArgs;
use crate::terminal::tell;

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
    /// Put this word at the start of every prompt, as `trial` does, so that it shares no cache with another run
    #[arg(long, value_name = "WORD", hide = true)]
    cache_salt: Option<String>,
    /// Answer from a recorded session or a bundle, with no upstream. The agent really runs the recorded tool calls
    #[arg(long, value_name = "SESSION|BUNDLE", conflicts_with_all = ["upstream", "shadow", "phase"])]
    pub replay: Option<String>,
    /// In a replay, pass over text that matches, such as dates. It can be given several times
    #[arg(long, value_name = "REGEX", requires = "replay")]
    ignore: Vec<Regex>,
    /// In a replay, only report the requests that differ or never come
    #[arg(long, requires = "replay")]
    loose: bool,
    /// Do not ask before a replay
    #[arg(long, short, requires = "replay")]
    yes: bool,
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
    ) -> Outcome<Running> {
        // A wrong policy stops the start, so that the user can mend it before the agent runs ungoverned.
        let policy = self.policy.clone().with_phase_of_host();
        policy.warn_of_unknown_phase(&crate::policies::read_or_builtin(policy.file_for(None).as_deref())?);
        let marker =
            app.journal_path().ok().and_then(|journal| ProxyMarker::new(&journal, listener.port()).ok());
        let marker = marker.map(Arc::new);
        if let Some(marker) = marker.clone().filter(|_| settings.folder.is_some()) {
            settings.on_turn = Arc::new(move |session| marker.note_session(session));
        }
        let (environment, journal) = (hosts::environment()?, app.journal_path().ok());
        settings.leads_to_governor =
            Arc::new(move |url| ProxyMarker::covers(url, &environment, journal.as_deref()));
        let proxy = Proxy::start(listener, upstreams, policy.govern_live(engine), settings)
            .map_err(Failure::input)?;
        Ok(Running { proxy, _marker: marker })
    }

    /// The replay of `source` and its bundles, once the user has agreed to it where that is needed.
    pub(crate) fn prepare_replay(
        &self,
        app: &App,
        source: &str,
        is_coding_host: bool,
    ) -> Outcome<(Replay, Vec<Bundle>)> {
        let is_bundle = crate::batches::is_bundle(source);
        let bundles = if is_bundle {
            read_bundles(Path::new(source))?
        } else {
            let engine = app.open(Access::ReadOnly)?;
            engine.export_with_linked(&crate::journal::find_session(app, &engine, source)?.id)?
        };
        let recordings = bundles.iter().cloned().map(Recording::new).collect::<Result<_, _>>()?;
        let report: Warn = Arc::new(|difference| tell!("governor: {difference}"));
        let replay = Replay::new(
            recordings,
            ReplayOptions { ignore: self.ignore.clone(), is_loose: self.loose, report },
        )?;
        tell!(
            "governor: this is a replay. The agent really runs the recorded tool calls, with your permissions.",
        );
        if (is_bundle || is_coding_host) && !self.yes && !confirm()? {
            return Err(bad_input!("nothing was replayed; --yes agrees without being asked"));
        }
        Ok((replay, bundles))
    }

    /// Tells how a replay went. It fails the check unless it was loose.
    pub(crate) fn judge(&self, Verdict { matched, differed, missing }: Verdict) -> Status {
        let mut line = format!("governor: {} as recorded", count(matched, "request"));
        if differed > 0 {
            line += &format!(", {differed} different");
        }
        if let Some(first) = missing.first() {
            line += &format!(", {} never came (the first is {first})", missing.len());
        }
        tell(line);
        Status::of_check(self.loose || (differed == 0 && missing.is_empty()))
    }
}

/// An engine for a journal that cannot be opened, so that the agent still runs. The proxy tries again with each request.
pub(crate) fn without_journal(app: &App, failure: &Failure) -> Outcome<Engine> {
    let journal = app.journal_path()?;
    tell!(
        "warning: {}: {failure}. While this lasts, new sessions are neither governed nor recorded.",
        journal.display()
    );
    failure.hint().inspect(|hint| tell!("hint: {hint}"));
    Ok(Engine::unopened(&journal, Access::Brief)?)
}

/// Without a terminal nobody can answer, and standard input belongs to the agent.
pub(crate) fn confirm() -> Outcome<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    tell!("Go on? [y/N]");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).map_err(Failure::input)?;
    Ok(matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes"))
}

pub(crate) fn listen(port: u16) -> Outcome<Listener> {
    Listener::bind(port)
        .map_err(|error| bad_input!("port {port} cannot be used: {error}; --port 0 takes a free one"))
}
