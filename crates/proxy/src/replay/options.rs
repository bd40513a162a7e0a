//! What a replay is told at its start, and what it tells at its end.

use std::num::NonZeroUsize;

use regex::Regex;

use crate::settings::Warn;

/// How closely an agent must repeat the recording, and how far.
#[derive(Clone)]
pub struct ReplayOptions {
    /// Text that may differ.
    pub ignore: Vec<Regex>,
    /// A request that differs is reported, and gets the recorded reply all the same.
    pub is_loose: bool,
    /// The recorded results count, whatever the tools print now.
    pub uses_recorded_results: bool,
    /// The last request that is answered from the recording, if the later ones go to the provider.
    pub until: Option<NonZeroUsize>,
    /// A hint for the model in those later requests.
    pub note: Option<String>,
    /// The folder in which the agent runs, if that is known.
    pub folder: Option<String>,
    /// Its home folder, likewise.
    pub home: Option<String>,
    /// The top folder of its repository, likewise.
    pub root: Option<String>,
    /// Is told of each difference, once.
    pub report: Warn,
}

/// How a replay went.
#[derive(Debug, Clone, Default)]
pub struct Verdict {
    /// The requests that got their recorded reply, and had no new difference.
    pub matched: usize,
    /// The requests in which a difference began.
    pub differed: usize,
    /// One of those differences has ended the replay.
    pub was_stopped: bool,
    /// The recorded requests that never came.
    pub missing: Vec<String>,
    /// If the agent has ended where the recorded command did, the first request of the command that resumed it.
    pub next_run: Option<usize>,
    /// The session has gone on with the provider.
    pub went_on: bool,
}
