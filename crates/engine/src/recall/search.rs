//! Searching the text that has left a session's context, for a model that knows what it wants but has no ref.

use std::collections::HashSet;
use std::fmt::Write as _;

use governor_core::SessionId;
use governor_core::text::TextRef;
use governor_store::Journal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::session::transaction::Transaction;
use crate::session::{OpenSession, read_turns};
use crate::{Error, Turn};

/// An answer stays small, so that a vague query cannot fill the context again.
const MAX_LINES: usize = 40;
const MAX_LINE_BYTES: usize = 300;

/// A model's search in the text that has left its context.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Query {
    /// The words that a line must hold, in any order and any letter case.
    pub query: String,
}

/// A text that the session has had.
pub(crate) struct Source {
    pub text: TextRef,
    /// The call that it belongs to: its tool and its arguments.
    call: Option<(String, TextRef)>,
}

impl Transaction<'_> {
    /// The answer for the model, and the number of matching lines. The latest texts come first.
    pub(crate) fn search_hidden(&mut self, query: &str) -> Result<(String, u64), Error> {
        let words: Vec<_> = query.split_whitespace().map(str::to_lowercase).collect();
        if words.is_empty() {
            return Err(Error::BadInput("query: it is empty".into()));
        }
        if !self.session.state.governor().knows_past() {
            self.session.load_past(&self.engine.journal)?;
        }
        let state = self.session.state.governor();
        let mut seen = HashSet::new();
        for item in state.items() {
            let hosted = item.hosted_calls.iter().flat_map(|call| call.texts());
            let visible =
                item.shown().into_iter().chain(item.origin.as_ref().map(|call| call.input)).chain(hosted);
            seen.extend(visible.map(|text| text.sha256));
        }
        let mut answer = String::new();
        let mut matches = 0;
        for Source { text, call } in texts_of(&self.engine.journal, &self.session.id)?.into_iter().rev() {
            // A text that was forgotten cannot be found.
            let Some(content) = seen.insert(text.sha256).then(|| self.texts.get(&text).ok()).flatten() else {
                continue;
            };
            let found =
                content.lines().zip(1..).filter_map(|(line, number)| Some((number, excerpt(line, &words)?)));
            for (index, (number, line)) in found.enumerate() {
                matches += 1;
                if matches > MAX_LINES {
                    continue;
                }
                if index == 0 {
                    let label = call.as_ref().map_or("a message".to_owned(), |(tool, input)| {
                        let part = if *input == text { "the arguments" } else { "the result" };
                        let arguments: Value = self.texts.get_json(input).unwrap_or_default();
                        format!("{part} of {}", state.setup().policy.label_of(tool, &arguments))
                    });
                    let caveat = state.caveat_for(&text, self.texts).map(|caveat| format!(" ({caveat})"));
                    _ = writeln!(
                        answer,
                        "ref {}, {label}{}:",
                        text.sha256.short(),
                        caveat.unwrap_or_default()
                    );
                }
                _ = writeln!(answer, "  line {number}: {line}");
            }
        }
        match matches {
            0 => answer += "No line that has left the context holds all of these words.\n",
            1..=MAX_LINES => {}
            _ => {
                _ = writeln!(
                    answer,
                    "[{} more lines match; add a word to narrow the query]",
                    matches - MAX_LINES
                )
            }
        }
        Ok((answer, matches as u64))
    }
}

/// Every text that a session has had, in order.
pub(crate) fn texts_of(journal: &Journal, id: &SessionId) -> Result<Vec<Source>, Error> {
    let mut sources = Vec::new();
    let collect = |turn: Turn| {
        let crate::Fact::Governor(fact) = &turn.fact else { return };
        for hosted in fact.hosted_calls() {
            sources.extend(
                hosted.texts().map(|text| Source { text, call: Some((hosted.tool.clone(), hosted.input)) }),
            );
        }
        // A host may tidy a call's arguments, so those of its result can be another text.
        if let governor_core::Fact::Message(reply) = fact {
            let arguments = reply.calls.iter().map(|call| (call.tool.clone(), call.input));
            sources.extend(arguments.map(|call| Source { text: call.1, call: Some(call) }));
        }
        let call = fact.result().map(|result| (result.tool.clone(), result.input));
        let texts = call.iter().map(|(_, input)| *input).chain(fact.text().map(|(_, text)| text));
        sources.extend(texts.map(|text| Source { text, call: call.clone() }));
    };
    read_turns(journal, id, OpenSession::empty(id).head, |row| row.event.cause.is_none(), collect)?;
    Ok(sources)
}

/// The line, or the part of a long one around the first word, if it holds all of the `words`.
fn excerpt(line: &str, words: &[String]) -> Option<String> {
    let lower = line.to_lowercase();
    let first = lower.find(&words[0])?;
    if !words.iter().all(|word| lower.contains(word)) {
        return None;
    }
    if line.len() <= MAX_LINE_BYTES {
        return Some(line.to_owned());
    }
    let start = line.floor_char_boundary(first.saturating_sub(MAX_LINE_BYTES / 3));
    let end = line.floor_char_boundary(start + MAX_LINE_BYTES);
    let cut = |is_cut| if is_cut { "…" } else { "" };
    Some(format!("{}{}{}", cut(start > 0), &line[start..end], cut(end < line.len())))
}
