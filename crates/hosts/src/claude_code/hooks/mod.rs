//! The short processes that Claude Code starts: one for each event, and one for each status line.

mod event;
mod output;
mod relay;
pub(super) mod warning;
mod window;

use std::io::Read;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::json::{MAX_LINE_BYTES, repair};
use governor_core::decision::Fill;
use governor_core::input::{Mode, Usage};
use governor_core::{SessionId, State, Tokens};
use serde_json::Value;

use self::event::{Hook, HookAnswer};
use self::relay::{Relay, Surroundings};
use self::warning::{SESSION_VARIABLE, is_first_warning, warning};
use self::window::{StatusInput, compaction_point};
use super::ClaudeCode;
use crate::environment::{Environment, Error};
use crate::host::{HookCall, Hooks};
use crate::proxy_marker::ProxyMarker;

/// Under the two seconds after which the host kills a hook, so that there is time to say why.
const DEADLINE: Duration = Duration::from_millis(1_600);

/// The events that the hook must be registered for. None of them can rewrite or block a call.
pub(super) const EVENTS: [&str; 10] = [
    "SessionStart",
    "UserPromptSubmit",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "PostCompact",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "SessionEnd",
];

/// What the worker thread reports.
enum Progress {
    Began(String),
    Answered(HookAnswer, Result<(), Error>),
}

impl Hooks for ClaudeCode {
    /// The work is on another thread, which is left behind if it hangs.
    fn answer(&self, call: HookCall, print: &mut dyn FnMut(&Value)) {
        let deadline = Instant::now() + DEADLINE;
        let mut session = call.environment.variable(SESSION_VARIABLE);
        let (report, reports) = mpsc::channel();
        _ = thread::Builder::new().spawn(move || work(call, &report));

        let next = || reports.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        let (mut answer, cause) = loop {
            match next() {
                Ok(Progress::Began(id)) => session = Some(id),
                Ok(Progress::Answered(answer, outcome)) => {
                    break (answer, outcome.err().map(|cause| cause.0));
                }
                Err(RecvTimeoutError::Timeout) => {
                    break (HookAnswer::default(), Some("the hook took too long".into()));
                }
                Err(RecvTimeoutError::Disconnected) => {
                    break (HookAnswer::default(), Some("the hook crashed".into()));
                }
            }
        };
        answer.warning = match cause {
            Some(cause) if session.is_none_or(|id| is_first_warning(&id)) => Some(warning(&cause)),
            _ => None,
        };
        if let Some(json) = &answer.into_json() {
            print(json);
        }
        // Wait for the worker to close the journal.
        _ = next();
    }

    /// The meter, and what the governor has hidden. If the journal cannot be opened, it is only the meter.
    fn status_line(
        &self,
        call: HookCall,
        of_proxied: &dyn Fn(&SessionId) -> Option<String>,
    ) -> Result<Option<String>, Error> {
        let StatusInput { session_id, model, context_window } =
            read_event(call.input, |json| serde_json::from_str(json))?;
        if is_proxied(&call.environment, call.journal.as_deref()) {
            return Ok(of_proxied(&session_id.into()));
        }
        let exists = call.journal.is_some_and(|journal| journal.exists());
        let mut engine = exists.then(|| (call.open)().ok()).flatten();
        let unknown = State::default();
        let state = engine.as_mut().and_then(|engine| engine.current(&session_id.into()).ok());
        let state = state.map_or(&unknown, |state| state.governor());

        let Some(tokens) = context_window.current_usage.map(|usage| Usage::from(usage).prompt()) else {
            return Ok(None);
        };
        let window = state.setup().window(None).or_else(|| {
            compaction_point(&call.environment, &model.id, context_window.context_window_size, tokens)
        });
        let hidden = state.hidden_tokens(&state.rates(&model.id));
        let saving = match state.setup().mode {
            _ if hidden == Tokens(0) => String::new(),
            Mode::Shadow => format!(" · would hide ~{hidden}"),
            _ => format!(" · ~{hidden} hidden"),
        };
        Ok(window.map(|window| format!("ctx: {}{saving}", Fill { tokens, window })))
    }
}

fn work(call: HookCall, report: &mpsc::Sender<Progress>) {
    let HookCall { input, environment, program, mode, journal, open, now } = call;
    // A proxy sees more of the session than the hooks do, so they leave it to the proxy.
    let is_proxied = is_proxied(&environment, journal.as_deref());
    let mut engine = None;
    let (answer, outcome) = match read_event(input, Hook::parse) {
        Ok(Some(mut hook)) if !is_proxied => {
            let main = hook.start.parent.as_ref().unwrap_or(&hook.session);
            _ = report.send(Progress::Began(main.to_string()));
            let surroundings = Surroundings { environment: &environment, program: &program, mode, now };
            let outcome = open().map_err(Error).and_then(|opened| {
                let relayed = Relay::new(engine.insert(opened), &mut hook, surroundings).and_then(Relay::run);
                relayed.map_err(|error| Error(error.to_string()))
            });
            (hook.answer, outcome)
        }
        nothing => (HookAnswer::default(), nothing.map(drop)),
    };
    // Closing the journal can take a checkpoint's time, so the answer goes first.
    _ = report.send(Progress::Answered(answer, outcome));
}

fn is_proxied(environment: &Environment, journal: Option<&Path>) -> bool {
    let mut urls = super::setup::url_variables().filter_map(|name| environment.variable(name));
    urls.any(|url| ProxyMarker::covers(&url, environment, journal))
}

fn read_event<T>(input: impl Read, parse: fn(&str) -> serde_json::Result<T>) -> Result<T, Error> {
    let mut payload = Vec::new();
    input
        .take(MAX_LINE_BYTES as u64 + 1)
        .read_to_end(&mut payload)
        .map_err(|error| Error(error.to_string()))?;
    if payload.len() > MAX_LINE_BYTES {
        return Err(Error(format!("the event is larger than {} MiB", MAX_LINE_BYTES >> 20)));
    }
    parse(&repair(&payload)).map_err(|error| Error(format!("the event cannot be read: {error}")))
}
