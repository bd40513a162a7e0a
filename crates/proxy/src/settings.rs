//! What the proxy is told at its start, and what it tells at its end.

use std::sync::Arc;
use std::time::Duration;

use governor_core::input::Mode;
use governor_core::{SessionId, Timestamp};
use governor_engine::BilledRequest;
use governor_hosts::{CompactionPoint, LoginCheck};

/// Tells the user of a problem that did not stop the agent.
pub type Warn = Arc<dyn Fn(String) + Send + Sync>;

/// Says something about an upstream's URL.
pub type UrlTest = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// How sessions are governed.
#[derive(Clone)]
pub struct Settings {
    /// Whether decisions are applied.
    pub mode: Mode,
    /// The folder of the one command that the proxy serves, if it serves only one.
    pub folder: Option<String>,
    /// That command's home folder.
    pub home: Option<String>,
    /// The requests go on from a replay. They repeat a recorded session's history and its folder, and yet begin a new one.
    pub follows_replay: bool,
    /// That command's host, if it is a coding agent. The programs that it starts are not governed.
    pub only_host: Option<&'static str>,
    /// That command's host was given the recall tool.
    pub has_recall: bool,
    /// A word that is put at the start of every prompt, so that it shares no cache with another run.
    pub cache_salt: Option<String>,
    /// Where that host compacts, with the user's settings.
    pub compacts_at: Option<CompactionPoint>,
    /// The checks of logins, each with the name of the host whose requests must pass it.
    pub login_checks: Vec<(&'static str, Arc<dyn LoginCheck>)>,
    /// Is told the session of each request that goes on with a conversation.
    pub on_turn: Arc<dyn Fn(&SessionId) + Send + Sync>,
    /// How long a small request waits for its governor. After that it goes with its session's earlier edits.
    pub deadline: Duration,
    /// Reads the clock.
    pub now: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    /// Is told each problem once.
    pub warn: Warn,
    /// Whether another governor's proxy answers at a URL. Requests to it are only forwarded.
    pub leads_to_governor: UrlTest,
}

impl Settings {
    /// The settings of a proxy that serves any client.
    pub fn new(mode: Mode, now: impl Fn() -> Timestamp + Send + Sync + 'static, warn: Warn) -> Self {
        Self {
            mode,
            folder: None,
            home: None,
            follows_replay: false,
            only_host: None,
            has_recall: false,
            cache_salt: None,
            compacts_at: None,
            login_checks: Vec::new(),
            on_turn: Arc::new(|_| ()),
            deadline: Duration::from_secs(3),
            now: Arc::new(now),
            warn,
            leads_to_governor: Arc::new(|_| false),
        }
    }
}

/// What has come through a proxy.
#[derive(Debug, Clone, Default)]
pub struct Totals {
    /// The calls of an API.
    pub requests: u64,
    /// Their sessions, in the order in which they came. It is filled in only for one command.
    pub sessions: Vec<SessionId>,
    /// What they were billed, likewise.
    pub billed: Vec<BilledRequest>,
    /// Why requests that need cache marks have none, likewise.
    pub why_uncached: Option<&'static str>,
    /// If the latest request was refused, why, likewise.
    pub last_refusal: Option<String>,
}
