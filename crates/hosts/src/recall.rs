//! Recalling on behalf of a model whose host does not say which session asks.

use std::thread;
use std::time::{Duration, Instant};

use governor_core::fact::Call;
use governor_core::input::Role;
use governor_core::{Effect, Fact, SessionId, Timestamp};
use governor_engine::{Body, Command, Engine, Error, Recall, SessionInfo};

/// A host can start a tool before the reply that calls it has ended, and so before that reply is journaled.
const REPLY_LAG: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(50);
/// How many of the latest sessions, and how many of each one's latest events, are searched for the call.
const SESSIONS: usize = 32;
const EVENTS: u64 = 64;

/// What a model gets for a recall or a search.
#[derive(Debug, Default)]
pub struct Recalled {
    /// The exact text, or the hits.
    pub text: String,
    /// What it must know about that text, if anything.
    pub note: Option<String>,
}

/// Journals a recall or a search in `session`, or else in the one that asks for it, and returns the answer.
pub fn recall(
    engine: &mut Engine,
    session: Option<SessionId>,
    command: Command,
    at: Timestamp,
) -> Result<Recalled, Error> {
    let unrecorded = |engine: &Engine, recall: &Recall| {
        let text = engine.recall(&recall.reference, recall.lines)?;
        Ok(Recalled { text, note: note_on_recall(engine, &recall.reference) })
    };
    let session = match (&command, session) {
        (_, Some(session)) => session,
        (Command::Recall(recall), _) => {
            match asking_sessions(engine, &recall.reference)?.into_iter().next() {
                Some(session) => session,
                None => return unrecorded(engine, recall),
            }
        }
        (Command::Search(search), _) => searching_session(engine, &search.query)?,
        _ => return Ok(Recalled::default()),
    };
    match (engine.handle(&session, at, command.clone()), command) {
        // A journal that cannot be written can still be read.
        (Err(_), Command::Recall(recall)) => unrecorded(engine, &recall),
        (effects, _) => match effects?.pop() {
            Some(governor_engine::Effect::Governor(Effect::Recalled { text, note })) => {
                Ok(Recalled { text, note })
            }
            _ => Ok(Recalled::default()),
        },
    }
}

/// The note for the model that recalls a ref. If the journal does not show its call yet, the latest live session is
/// taken for it, which gives a note only if it has had that text.
pub fn note_on_recall(engine: &Engine, reference: &str) -> Option<String> {
    let latest = || Some(engine.sessions().ok()?.into_iter().rfind(|info| !info.summary.imported)?.id);
    let session = asking_sessions(engine, reference).ok()?.into_iter().next().or_else(latest)?;
    Some(engine.caveat_for(&session, reference).ok()??.note())
}

/// A search shows a session's text, so the session is never guessed: it would be another agent's.
fn searching_session(engine: &Engine, query: &str) -> Result<SessionId, Error> {
    let began = Instant::now();
    loop {
        match (&asking_sessions(engine, query)?[..], &engine.sessions()?[..]) {
            ([session], _) | (_, [SessionInfo { id: session, .. }]) => return Ok(session.clone()),
            _ if began.elapsed() < REPLY_LAG => thread::sleep(POLL),
            _ => {
                let problem =
                    "it is not clear which session is asking. Try again in other words, or give --session";
                return Err(Error::BadInput(problem.into()));
            }
        }
    }
}

/// The sessions, the latest first, whose last reply has an unanswered call to recall these `words`.
fn asking_sessions(engine: &Engine, words: &str) -> Result<Vec<SessionId>, Error> {
    let escaped = governor_core::json_escaped(words);
    let is_recall = |call: &Call| {
        let arguments = engine.text(&call.input).ok().flatten().unwrap_or_default();
        // A shell command or a script names the tool in its arguments.
        let is_whole_argument = call.tool.to_ascii_lowercase().ends_with("recall")
            && arguments.contains(&format!("\"{escaped}\""));
        is_whole_argument || (arguments.contains("recall") && arguments.contains(&escaped))
    };
    let asks = |info: &SessionInfo| {
        let mut open = Vec::new();
        for event in engine.events(&info.id, info.events.saturating_sub(EVENTS)).flatten() {
            let Ok(Body::Fact(governor_engine::Fact::Governor(fact))) = event.body(&info.id) else {
                continue;
            };
            match fact {
                Fact::Message(message) if message.role == Role::Assistant => open = message.calls,
                Fact::ToolResult(result) => open.retain(|call| call.call != result.call),
                _ => {}
            }
        }
        open.iter().any(is_recall)
    };
    let live = engine.sessions()?.into_iter().rev().filter(|info| !info.summary.imported);
    Ok(live.take(SESSIONS).filter(asks).map(|info| info.id).collect())
}

/// Page `number` of `text`, from 1, with a last line from `how_to_go_on` if more follows. Pages end with a line, unless
/// one line is longer than a page. The error is the number of the last page.
pub fn page(
    mut text: &str,
    page_bytes: usize,
    number: usize,
    how_to_go_on: impl FnOnce(usize) -> String,
) -> Result<String, usize> {
    let mut pages = Vec::new();
    while text.len() > page_bytes {
        let room = text.ceil_char_boundary(page_bytes.max(1));
        let page;
        (page, text) = text.split_at(text[..room].rfind('\n').map_or(room, |end| end + 1));
        pages.push(page);
    }
    pages.push(text);
    let last = pages.len();
    let page = pages.get(number.wrapping_sub(1)).ok_or(last)?;
    if number == last {
        return Ok((*page).to_owned());
    }
    let cut = if page.ends_with('\n') { "" } else { "\n" };
    Ok(format!("{page}{cut}[page {number} of {last}; go on with {}]\n", how_to_go_on(number + 1)))
}
