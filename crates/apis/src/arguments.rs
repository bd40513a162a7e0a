//! Rewriting the arguments of the calls in a reply while it streams. Its text and its reasoning stay as they are.

use crate::api::Api;
use crate::json::{Json, Rewrite, Span, Splice, quoted, span_of, splice, with_strings};

/// The members in which any API has the arguments of a call.
const ARGUMENTS: [&str; 5] = ["arguments", "input", "args", "action", "operation"];
/// No API has its calls deeper in an event than this.
const MAX_DEPTH: u8 = 10;

/// Passes a reply on. A name may be split over two events, so it holds back the pieces of a call until it has all.
pub struct ArgumentRewriter {
    api: &'static dyn Api,
    unfinished: Vec<u8>,
    /// The reply is one JSON document, and no stream of events. It is `None` until that is known.
    is_document: Option<bool>,
    /// The lines since the first piece of a call.
    held: String,
    /// The places of that call's pieces in them.
    pieces: Vec<Span>,
    call: Option<u64>,
}

impl ArgumentRewriter {
    /// A rewriter for one reply.
    pub fn new(api: &'static dyn Api) -> Self {
        Self {
            api,
            unfinished: Vec::new(),
            is_document: None,
            held: String::new(),
            pieces: Vec::new(),
            call: None,
        }
    }

    /// Takes the next bytes of the reply, and returns what can be passed on.
    pub fn push(&mut self, data: &[u8], rewrite: Rewrite<'_>) -> String {
        self.unfinished.extend(data);
        if self.is_document.is_none() {
            self.is_document = self.unfinished.trim_ascii_start().first().map(|first| b"{[".contains(first));
        }
        let last_end = memchr::memrchr(b'\n', data).filter(|_| self.is_document == Some(false));
        let Some(last_end) = last_end else { return String::new() };
        let rest = self.unfinished.split_off(self.unfinished.len() - (data.len() - last_end - 1));
        let lines = std::mem::replace(&mut self.unfinished, rest);
        String::from_utf8_lossy(&lines).split_inclusive('\n').map(|line| self.line(line, rewrite)).collect()
    }

    /// Returns all that is left when the reply has ended.
    pub fn finish(mut self, rewrite: Rewrite<'_>) -> String {
        let rest = String::from_utf8_lossy(&self.unfinished).into_owned();
        if self.is_document == Some(true) {
            return with_whole_arguments(&rest, rest.trim(), rewrite);
        }
        self.line(&rest, rewrite) + &self.release(rewrite)
    }

    fn line(&mut self, line: &str, rewrite: Rewrite<'_>) -> String {
        let data = line.strip_prefix("data:").map(str::trim);
        let event = data.and_then(|data| Json(data).object().ok());
        let piece = event.as_ref().and_then(|event| self.api.piece_of_arguments(event));
        if let Some(piece) = piece.filter(|piece| piece.text.is_string()) {
            let released = if piece.call == self.call { String::new() } else { self.release(rewrite) };
            let span = span_of(piece.text.0, line);
            self.call = piece.call;
            self.pieces.push(self.held.len() + span.start..self.held.len() + span.end);
            self.held += line;
            return released;
        }
        let is_ping = event.is_some_and(|event| event.string("type").as_deref() == Some("ping"));
        match data {
            Some(data) if !is_ping => self.release(rewrite) + &with_whole_arguments(line, data, rewrite),
            _ if self.pieces.is_empty() => line.to_owned(),
            _ => {
                self.held += line;
                String::new()
            }
        }
    }

    /// The lines that were held back. If the arguments change, the first piece gets all of them.
    fn release(&mut self, rewrite: Rewrite<'_>) -> String {
        let held = std::mem::take(&mut self.held);
        let pieces = std::mem::take(&mut self.pieces);
        let arguments: String =
            pieces.iter().filter_map(|piece| Json(&held[piece.clone()]).parse::<String>().ok()).collect();
        let Some(mut rewritten) = rewrite(&arguments) else { return held };
        let changes = pieces.into_iter().map(|piece| (piece, Some(quoted(&std::mem::take(&mut rewritten)))));
        splice(&held, changes.collect()).into_owned()
    }
}

/// `text` with the arguments rewritten that the `json` in it has in one piece.
fn with_whole_arguments(text: &str, json: &str, rewrite: Rewrite<'_>) -> String {
    let mut changes: Vec<Splice> = Vec::new();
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
            } else if let Some(rewritten) = with_strings(member.0, rewrite) {
                changes.push((span_of(member.0, text), Some(rewritten)));
            }
        }
    }
    splice(text, changes).into_owned()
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
                    "event: a\r\ndata: {first}\r\n\r\ndata: {{\"type\":\"ping\"}}\n\ndata: {second}\n\n\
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
    fn in_a_document_only_the_arguments_change() {
        let reply =
            "{\n\"content\": [{\"thinking\": \"/old\"}, {\"input\": {\"z\": \"@\", \"a\": [\"@/b\"]}}]\n}\n";
        assert_eq!(
            rewritten("anthropic-messages", &reply.replace('@', "/old"), 5),
            reply.replace('@', "/new")
        );
    }
}
