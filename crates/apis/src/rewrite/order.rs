//! Keeping the order of roles valid where an edit has added or removed messages.

use super::messages::{Message, Speaker};
use crate::api::{Api, ApiFacts};
use crate::json::{Json, quoted, with_member};

/// Stands for the model's reply between a tool's result and a user message, which ends the model's turn.
const PAUSE: &str = "I have these results, and will go on from here.";

/// Moves each system message to the next place between a user message and a reply, and joins those that meet there.
pub(super) fn move_system_messages(form: ApiFacts, messages: Vec<Message<'_>>) -> Vec<Message<'_>> {
    let mut ordered = Vec::new();
    let mut waiting = Vec::new();
    let mut has_moved = false;
    let mut messages = messages.into_iter().peekable();
    while let Some(message) = messages.next() {
        match message.speaker {
            Speaker::System => {
                let lost_next = messages.peek().is_some_and(|next| !message.was_before(next));
                // One with `clear_at` was shown only until the next user message. Moving it would show it again.
                if !(message.expires() && (lost_next || has_moved)) {
                    has_moved |= lost_next;
                    waiting.push(message);
                }
            }
            speaker => {
                if speaker == Speaker::Assistant && ordered.last().is_some_and(is_from_user) {
                    settle(form, &mut waiting, &mut ordered);
                    has_moved = false;
                }
                ordered.push(message);
            }
        }
    }
    settle(form, &mut waiting, &mut ordered);
    ordered
}

fn is_from_user(message: &Message<'_>) -> bool {
    matches!(message.speaker, Speaker::User | Speaker::Tool)
}

/// Appends the waiting system messages as one. `clear_at` holds for a whole message, so one with it stays apart.
fn settle<'a>(form: ApiFacts, waiting: &mut Vec<Message<'a>>, ordered: &mut Vec<Message<'a>>) {
    for mut message in waiting.drain(..) {
        let before = ordered.last();
        message.place = message.place.max(before.map_or(0, |before| before.place));
        let is_joinable = |before: &&Message<'_>| {
            before.speaker == Speaker::System && !before.expires() && !message.expires()
        };
        match before.filter(is_joinable).and_then(|before| before.joined(&message, form)) {
            Some(joined) => *ordered.last_mut().expect("it was joined with the last") = joined,
            None => ordered.push(message),
        }
    }
}

/// Where two changes of a setting have come to follow each other, one takes the place of both.
pub(super) fn join_settings(messages: Vec<Message<'_>>) -> Vec<Message<'_>> {
    let mut joined = Vec::<Message<'_>>::new();
    for mut message in messages {
        if message.is_setting
            && let Some(earlier) = joined.pop_if(|earlier| earlier.is_setting)
        {
            let members = |json| Json(json).object().unwrap_or_default();
            let later = members(&message.json);
            let is_replaced = |name: &Json<'_>| later.0.iter().any(|(other, _)| other.0 == name.0);
            let earlier = members(&earlier.json);
            let remaining = earlier.0.iter().filter(|(name, _)| !is_replaced(name));
            let remaining: String =
                remaining.map(|(name, value)| format!("{}:{},", name.0, value.0)).collect();
            message.json = message.json.replacen('{', &format!("{{{remaining}"), 1).into();
        }
        joined.push(message);
    }
    joined
}

/// Strict chat templates reject a user message that follows another, or a tool's result. So the edits add neither,
/// unless the `original` history opens with two user messages. Only its opening counts, as that never changes.
pub(super) fn alternate<'a>(
    api: &dyn Api,
    original: &[Speaker],
    messages: Vec<Message<'a>>,
) -> Vec<Message<'a>> {
    let opening = original.split(|speaker| *speaker == Speaker::Assistant).next().unwrap_or_default();
    let is_strict = !opening.array_windows().any(|pair| matches!(pair, [Speaker::User, Speaker::User]));
    let form = api.facts();
    let mut ordered = Vec::<Message<'_>>::new();
    for message in messages {
        let Some(before) = ordered
            .last_mut()
            .filter(|before| message.speaker == Speaker::User && !before.was_before(&message))
        else {
            ordered.push(message);
            continue;
        };
        let follows_result = before.speaker == Speaker::Tool;
        let needs_reply = form.needs_reply_after_results || (is_strict && !form.allows_text_after_results);
        if follows_result && (message.begins_turn || needs_reply) {
            ordered.push(pause(form, message.place, &ordered));
        } else if let Some(joined) =
            (is_strict && is_from_user(before)).then(|| before.joined(&message, form)).flatten()
        {
            *before = joined;
            continue;
        }
        ordered.push(message);
    }
    ordered
}

/// The reply that stands between a result and a note. Some providers want reasoning on every reply once one has it.
fn pause<'a>(form: ApiFacts, place: usize, earlier: &[Message<'_>]) -> Message<'a> {
    const REASONING: &str = "reasoning_content";
    let mut pause = Message::new(Speaker::Assistant, form, place, PAUSE);
    let has_reasoning =
        |message: &Message<'_>| message.speaker == Speaker::Assistant && message.has(REASONING);
    if form.prefers_strings && earlier.iter().rev().any(has_reasoning) {
        pause.json = with_member(&pause.json, &[REASONING], &quoted(PAUSE)).map_or(pause.json, Into::into);
    }
    pause
}
