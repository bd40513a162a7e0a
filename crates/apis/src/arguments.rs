//! Rewriting the arguments of the calls in a reply while it streams. Its text and its reasoning stay as they are.

use std::collections::BTreeMap;

use crate::api::Api;
use crate::json::{Json, Rewrite, Span, Splice, quoted, span_of, splice, with_strings};

/// The members in which any API has the arguments of a call.
const ARGUMENTS: [&str; 6] = ["arguments", "input", "args", "action", "operation", "command"];
/// The events that only keep a connection open.
const KEEPALIVES: [&str; 2] = ["ping", "keepalive"];
/// No API has its calls deeper in an event than this.
const MAX_DEPTH: u8 = 10;

/// Passes a reply on. A name may be split over two events, so it holds back the pieces of calls until it has all.
pub struct ArgumentRewriter {
    api: &'static dyn Api,
    /// The start of an event, or of a reply that is one JSON document.
    unfinished: Vec<u8>,
    /// The events with pieces of calls.
    held: String,
    /// The places of those pieces in them, by the number of their call.
    pieces: BTreeMap<Option<u64>, Vec<Span>>,
}

impl ArgumentRewriter {
    /// A rewriter for one reply.
    pub fn new(api: &'static dyn Api) -> Self {
        Self { api, unfinished: Vec::new(), held: String::new(), pieces: BTreeMap::new() }
    }

    /// Takes the next bytes of the reply, and returns what can be passed on.
    pub fn push(&mut self, data: &[u8], rewrite: Rewrite<'_>) -> String {
        let mut passed = String::new();
        for line in data.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend(line);
            if (self.unfinished.ends_with(b"\n\n") || self.unfinished.ends_with(b"\n\r\n"))
                && !self.is_document()
            {
                let event = std::mem::take(&mut self.unfinished);
                passed += &self.event(&String::from_utf8_lossy(&event), rewrite);
            }
        }
        passed
    }

    /// Returns all that is left when the reply has ended.
    pub fn finish(mut self, rewrite: Rewrite<'_>) -> String {
        let rest = String::from_utf8_lossy(&self.unfinished).into_owned();
        if self.is_document() {
            return splice(&rest, in_whole_arguments(&rest, rest.trim(), rewrite)).into_owned();
        }
        self.event(&rest, rewrite) + &self.release(rewrite)
    }

    fn is_document(&self) -> bool {
        matches!(self.unfinished.trim_ascii_start().first(), Some(b'{' | b'['))
    }

    fn event(&mut self, event: &str, rewrite: Rewrite<'_>) -> String {
        let Some(data) = event.lines().find_map(|line| line.strip_prefix("data:")).map(str::trim) else {
            return event.to_owned();
        };
        let members = Json(data).object().unwrap_or_default();
        if members.string("type").is_some_and(|kind| KEEPALIVES.contains(&kind.as_str())) {
            return event.to_owned();
        }
        match self.api.piece_of_arguments(&members).filter(|piece| piece.text.is_string()) {
            Some(piece) => {
                let span = span_of(piece.text.0, event);
                let offset = self.held.len();
                self.pieces.entry(piece.call).or_default().push(offset + span.start..offset + span.end);
                self.held += event;
                String::new()
            }
            None => self.release(rewrite) + &splice(event, in_whole_arguments(event, data, rewrite)),
        }
    }

    /// The events that were held back. If a call's arguments change, its first piece gets all of them.
    fn release(&mut self, rewrite: Rewrite<'_>) -> String {
        let held = std::mem::take(&mut self.held);
        let mut changes = Vec::new();
        for pieces in std::mem::take(&mut self.pieces).into_values() {
            let arguments: String =
                pieces.iter().filter_map(|piece| Json(&held[piece.clone()]).parse::<String>().ok()).collect();
            if let Some(mut rewritten) = in_text_or_json(&arguments, rewrite) {
                changes.extend(
                    pieces.into_iter().map(|piece| (piece, Some(quoted(&std::mem::take(&mut rewritten))))),
                );
            }
        }
        splice(&held, changes).into_owned()
    }
}

/// Some APIs have the arguments as JSON inside a string, where a name may be spelled with escapes.
fn in_text_or_json(arguments: &str, rewrite: Rewrite<'_>) -> Option<String> {
    if Json(arguments.trim()).object().is_ok() {
        with_strings(arguments, rewrite)
    } else {
        rewrite(arguments)
    }
}

/// The changes to `text` that rewrite the arguments which the `json` in it has in one piece.
pub(crate) fn in_whole_arguments(text: &str, json: &str, rewrite: Rewrite<'_>) -> Vec<Splice> {
    let mut changes = Vec::new();
    let mut waiting = vec![(Json(json), 0)];
    while let Some((value, depth)) = waiting.pop() {
        if depth > MAX_DEPTH {
            continue;
        }
        if value.is_list() {
            waiting
                .extend(value.elements().unwrap_or_default().into_iter().map(|element| (element, depth + 1)));
        }
        for (name, member) in value.object().unwrap_or_default().0 {
            if !ARGUMENTS.contains(&name.0.trim_matches('"')) {
                waiting.push((member, depth + 1));
            } else if let Some(rewritten) = with_strings(member.0, &|text| in_text_or_json(text, rewrite)) {
                changes.push((span_of(member.0, text), Some(rewritten)));
            }
        }
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api_named;

    fn rewritten(api: &str, reply: &str, chunk_bytes: usize) -> String {
        let rename = |text: &str| text.contains("/old").then(|| text.replace("/old", "/new"));
        let mut rewriter = ArgumentRewriter::new(api_named(api).unwrap());
        let passed: String =
            reply.as_bytes().chunks(chunk_bytes).map(|chunk| rewriter.push(chunk, &rename)).collect();
        passed + &rewriter.finish(&rename)
    }

    #[test]
    fn a_name_is_rewritten_wherever_the_events_and_the_chunks_split_it() {
        for (api, event) in [
            ("anthropic-messages", r#"{"index":1,"delta":{"partial_json":"@"}}"#),
            ("openai-responses", r#"{"type":"response.function_call_arguments.delta","delta":"@"}"#),
            (
                "openai-chat",
                r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"@"}}]}}]}"#,
            ),
        ] {
            let stream = |pieces: [&str; 2]| {
                let [first, second] = pieces.map(|piece| event.replace('@', piece));
                format!(
                    "event: a\r\ndata: {first}\r\n\r\ndata: {second}\n\n\
                     data: {{\"text\":\"größe /old\"}}\n\n"
                )
            };
            for chunk_bytes in [1, 7, 900] {
                assert_eq!(
                    rewritten(api, &stream(["cat /o", "ld/a"]), chunk_bytes),
                    stream(["cat /new/a", ""])
                );
                assert_eq!(
                    rewritten(api, &stream(["cat /o", "ther"]), chunk_bytes),
                    stream(["cat /o", "ther"])
                );
            }
        }
    }

    #[test]
    fn interleaved_calls_and_escapes_are_rewritten_and_a_keepalive_does_not_wait() {
        let piece = |call: u8, text: &str| {
            let delta = serde_json::json!({"tool_calls": [{"index": call, "function": {"arguments": text}}]});
            format!("data: {{\"choices\":[{{\"delta\":{delta}}}]}}\n\n")
        };
        let ping = "data: {\"type\":\"ping\"}\n\n".to_owned();
        let stream = [piece(0, r#"{"a":"\/o"#), piece(1, "{}"), ping.clone(), piece(0, r#"ld"}"#)].concat();
        let expected = [ping, piece(0, r#"{"a":"/new"}"#), piece(1, "{}"), piece(0, "")].concat();
        assert_eq!(rewritten("openai-chat", &stream, 9), expected);
    }

    #[test]
    fn in_a_document_only_the_arguments_change() {
        let reply =
            "{\n\"content\": [{\"thinking\": \"/old\"}, {\"input\": {\"z\": \"@\", \"a\": [\"@/b\"]}}]\n}\n";
        assert_eq!(
            rewritten("anthropic-messages", &reply.replace('@', "/old"), 5),
            reply.replace('@', "/new")
        );
    }
}
