//! What an evicted result leaves behind: what it was, how to recall it, and how it ended.

use crate::calls::{ActionKind, Reading, Status, ToolCall, without_cd};
use crate::rules::recall_hint::RecallHint;
use crate::rules::wording::{ending, gist, list_of, push_excerpt};
use crate::state::{Origin, State};
use crate::text::abridge::first_line;
use crate::text::{MissingText, TextRef, Texts};

/// The call stands just before its stub, so this much of a command is enough.
const COMMAND_BYTES: usize = 24;

/// The stub of a result. It may be larger than the result.
pub(super) fn write(
    state: &State,
    origin: &Origin,
    original: &TextRef,
    reading: &Reading,
    texts: &mut Texts<'_>,
) -> Result<String, MissingText> {
    let policy = &state.setup().policy;
    let Reading { action, outcome } = reading;
    let mut stub = String::from("[evicted ");
    if outcome.as_ref().is_some_and(|outcome| outcome.status == Status::Failed) {
        stub += "failed ";
    }
    stub += &match (&action.command, &action.reads[..]) {
        (Some(_), [read]) => first_line(read.path.name(), usize::MAX),
        (Some(command), _) => format!("`{}`", first_line(without_cd(command), COMMAND_BYTES)),
        (None, _) => ToolCall::new(policy, &origin.tool, &texts.arguments(&origin.input)).label(),
    };
    if let Some(outcome) = outcome
        && matches!(action.kind, ActionKind::Command | ActionKind::Wait | ActionKind::Search)
    {
        stub += &format!(", {}", ending(action, outcome));
    }
    stub += &format!(
        ", {} bytes; {}]",
        original.bytes,
        RecallHint::new(state.setup(), original, texts)?.to(None)
    );

    let Some(outcome) = outcome else { return Ok(stub) };
    let mut details = String::new();
    if !outcome.definitions.is_empty() {
        details += &format!("  it defines {}\n", list_of(&outcome.definitions));
    }
    push_excerpt(&mut details, gist(outcome));
    // The reason for a failure is worth any share of its size.
    let room = policy.evicting.excerpt_share.times(original.bytes);
    if !details.is_empty() && (details.len() as u64 <= room || outcome.status == Status::Failed) {
        stub.extend(["\n", details.trim_end()]);
    }
    Ok(stub)
}
