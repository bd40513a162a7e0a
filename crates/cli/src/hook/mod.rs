//! The short processes that Claude Code starts: one for each event, and one for each status line.

mod relay;

use std::io::{self, Read};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use governor_core::decision::Fill;
use governor_core::input::Mode;
use governor_core::{State, Tokens};
use governor_engine::{Access, Engine};
use governor_hosts::claude_code::{self, Answer, Hook, Meter};
use governor_hosts::json::{MAX_LINE_BYTES, repair};

use self::relay::Relay;
use crate::app::{App, variable};
use crate::failure::{Failure, Outcome, Status};
use crate::policies::PolicyArgs;
use crate::terminal::Out;

/// Under the two seconds after which the host kills a hook, so that there is time to say why.
const DEADLINE: Duration = Duration::from_millis(1_600);

/// A folder in the temporary one, named this and a session's id, shows that its user has been warned.
pub(crate) const WARNED_PREFIX: &str = "governor-warned-";
pub(crate) const SESSION_VARIABLE: &str = "CLAUDE_CODE_SESSION_ID";

pub(crate) fn warning(cause: &str) -> String {
    format!(
        "governor: {cause}. Results pass through unchanged for as long as that lasts. Try: governor doctor"
    )
}

/// What the worker reports.
enum Progress {
    Began(String),
    Answered(Answer, Outcome<()>),
}

/// Answers the event on stdin. The work is on another thread, which is left behind if it hangs.
pub(crate) fn answer(app: &App, policy: PolicyArgs, mode: Mode, out: &mut Out) -> Outcome {
    let deadline = Instant::now() + DEADLINE;
    let (report, reports) = mpsc::channel();
    let app = app.clone();
    let work = move || {
        let mut engine = None;
        let (answer, outcome) = match read_stdin(Hook::parse) {
            Ok(Some(mut hook)) => {
                let main = hook.start.parent.as_ref().unwrap_or(&hook.session);
                _ = report.send(Progress::Began(main.to_string()));
                let outcome = open(&app, policy)
                    .and_then(|opened| Ok(Relay::new(engine.insert(opened), &mut hook, &app, mode)?.run()?));
                (hook.answer, outcome)
            }
            nothing => (Answer::default(), nothing.map(drop)),
        };
        // Closing the journal can take a checkpoint's time, so the answer goes first.
        _ = report.send(Progress::Answered(answer, outcome));
    };
    _ = thread::Builder::new().spawn(work);

    let next = || reports.recv_timeout(deadline.saturating_duration_since(Instant::now()));
    let mut session = env::var(SESSION_VARIABLE).ok();
    let (mut answer, cause) = loop {
        match next() {
            Ok(Progress::Began(id)) => session = Some(id),
            Ok(Progress::Answered(answer, outcome)) => {
                break (answer, outcome.err().map(|cause| cause.to_string()));
            }
            Err(RecvTimeoutError::Timeout) => {
                break (Answer::default(), Some("the hook took too long".into()));
            }
            Err(RecvTimeoutError::Disconnected) => {
                break (Answer::default(), Some("the hook crashed".into()));
            }
        }
    };
    answer.warning =
        cause.filter(|_| session.is_none_or(|id| is_first_warning(&id))).map(|cause| warning(&cause));
    if let Some(json) = answer.into_json() {
        // If this is lost, the end of the batch finds that the replacement was not applied.
        _ = out.json(&json).and_then(|()| out.flush());
    }
    _ = next();
    Ok(Status::Fine)
}

fn open(app: &App, policy: PolicyArgs) -> Outcome<Engine> {
    Ok(policy.with_phase_of_host().govern_live(app.open(Access::Brief)?))
}

/// The journal cannot remember this, since it may be what failed.
fn is_first_warning(session: &str) -> bool {
    let name = session.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let made = fs::create_dir(env::temp_dir().join(format!("{WARNED_PREFIX}{name}")));
    !made.is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists)
}

/// Prints the meter, and what the governor has hidden. A journal out of reach costs only the latter.
pub(crate) fn status_line(app: &App, out: &mut Out) -> Outcome {
    let meter = read_stdin(Meter::parse)?;
    let exists = app.journal_path().is_ok_and(|journal| journal.exists());
    let mut engine = exists.then(|| app.open(Access::Brief).ok()).flatten();
    let unknown = State::default();
    let state = engine.as_mut().and_then(|engine| engine.current(&meter.session).ok());
    let state = state.map_or(&unknown, |state| state.governor());

    let Some(tokens) = meter.size else { return Ok(Status::Fine) };
    let configured = state.setup().policy.context_window.map(|window| Tokens(window.get().into()));
    let Some(window) = configured.or_else(|| effective_window(meter.window, tokens)) else {
        return Ok(Status::Fine);
    };
    let hidden = state.rates(&meter.model).tokens(state.items().iter().map(|item| item.hidden_bytes()).sum());
    let saving = match state.setup().mode {
        _ if hidden == Tokens(0) => String::new(),
        Mode::Shadow => format!(" · would hide ~{hidden}"),
        _ => format!(" · ~{hidden} hidden"),
    };
    out.line(format_args!("ctx: {}{saving}", Fill { tokens, window }))?;
    Ok(Status::Fine)
}

fn effective_window(reported: Option<Tokens>, size: Tokens) -> Option<Tokens> {
    reported.filter(|window| window.0 > 0).map(|window| claude_code::effective_window(window, size, variable))
}

fn read_stdin<T>(parse: fn(&str) -> serde_json::Result<T>) -> Outcome<T> {
    let mut payload = Vec::new();
    io::stdin().take(MAX_LINE_BYTES as u64 + 1).read_to_end(&mut payload).map_err(Failure::input)?;
    if payload.len() > MAX_LINE_BYTES {
        return Err(Failure::input(format_args!("the event is larger than {} MiB", MAX_LINE_BYTES >> 20)));
    }
    parse(&repair(&payload))
        .map_err(|error| Failure::input(format_args!("the event cannot be read: {error}")))
}
