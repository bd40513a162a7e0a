//! Finding the messages that a request repeats from an earlier one, so that their JSON is not scanned again.

use std::collections::VecDeque;

use xxhash_rust::xxh3::xxh3_128;

use crate::api::Section;
use crate::items::Placed;
use crate::json::Span;

/// At most this many conversations are remembered, with this much JSON in all.
const MAX_CONVERSATIONS: usize = 128;
const MAX_BYTES: usize = 128 << 20;

/// The latest request of each recent conversation, the least recently used first.
#[derive(Default)]
pub(crate) struct Conversations(VecDeque<Conversation>);

/// The messages of one request, or the first of them.
pub(crate) struct Conversation {
    api: &'static str,
    pub messages: Vec<Placed>,
    /// The hash of each of the [`pieces`] of the messages.
    hashes: Vec<u128>,
}

impl Conversations {
    /// The longest run of first messages that `body` has too, byte for byte and in the same place.
    pub(crate) fn take_repeated(&mut self, api: &'static str, body: &str) -> Conversation {
        let candidates = self.0.iter().enumerate().filter(|(_, earlier)| earlier.api == api);
        let Some((shared, index)) =
            candidates.map(|(index, earlier)| (earlier.shared_with(body), index)).max()
        else {
            return Conversation::empty(api);
        };
        let Conversation { messages, hashes, .. } = &self.0[index];
        let repeated =
            Conversation { api, messages: messages[..shared].to_vec(), hashes: hashes[..shared].to_vec() };
        // A request that goes on with a conversation takes its place. One that only begins alike does not.
        if shared * 2 > messages.len() {
            self.0.remove(index);
        }
        repeated
    }

    /// Remembers the messages among `elements`, which begin with the `repeated` ones.
    pub(crate) fn remember(&mut self, repeated: Conversation, elements: &[Placed], body: &str) {
        let Conversation { api, mut hashes, .. } = repeated;
        let messages: Vec<_> =
            elements.iter().filter(|placed| placed.section == Section::Messages).cloned().collect();
        hashes.extend(pieces(&messages).skip(hashes.len()).map(|piece| xxh3_128(&body.as_bytes()[piece])));
        self.0.push_back(Conversation { api, messages, hashes });
        while self.0.len() > MAX_CONVERSATIONS
            || self.0.iter().map(Conversation::bytes).sum::<usize>() > MAX_BYTES
        {
            self.0.pop_front();
        }
    }
}

impl Conversation {
    pub(crate) fn empty(api: &'static str) -> Self {
        Self { api, messages: Vec::new(), hashes: Vec::new() }
    }

    fn shared_with(&self, body: &str) -> usize {
        let is_there = |(piece, hash): &(Span, &u128)| {
            body.as_bytes().get(piece.clone()).is_some_and(|bytes| xxh3_128(bytes) == **hash)
        };
        pieces(&self.messages).zip(&self.hashes).take_while(is_there).count()
    }

    fn bytes(&self) -> usize {
        self.messages.last().map_or(0, |last| last.span.end - self.messages[0].span.start)
    }
}

/// The place of each message, with the comma before it.
fn pieces(messages: &[Placed]) -> impl Iterator<Item = Span> {
    let first = messages.first().map(|first| first.span.clone());
    first.into_iter().chain(messages.array_windows().map(|[before, next]| before.span.end..next.span.end))
}

#[cfg(test)]
mod tests {
    use crate::{Reader, api_named};

    /// What a reader makes of a body: its items, its pieces and its settings.
    fn understood(reader: &mut Reader, body: &str) -> Option<String> {
        let request = reader.read(api_named("anthropic-messages").unwrap(), "", body).ok()?;
        Some(format!("{:?} {:?} {:?}", request.items, request.pieces(body), request.settings))
    }

    #[test]
    fn a_body_is_read_alike_whatever_was_read_before() {
        let [a, b, c, d] = [("user", "a"), ("assistant", "b"), ("user", "é"), ("assistant", "d")]
            .map(|(role, text)| format!(r#"{{"role":"{role}","content":"{text}"}}"#));
        let bodies = [
            format!(r#"{{"messages":[{a},{b}],"system":"s"}}"#),
            format!(r#"{{"messages":[{a},{b},{c}],"system":"s","top_k":1}}"#),
            format!(r#"{{"messages":[{a},{b},{c},{d}],"system":"t"}}"#),
            format!(r#"{{"messages":[{a},{b}, {c},{b}]}}"#),
            format!(r#"{{"system":"s","messages":[{a},{b},{c}]}}"#),
            // The same bytes stand in the same place, but are not the messages.
            format!(r#"{{"examples":[{a},{b},{c}],"messages":[{a}]}}"#),
            format!(r#"{{"messages":[{a},{b},{c}],"messages":[]}}"#),
            format!(r#"{{"messages":[{a},{b},{c}"#),
        ];
        assert_eq!(bodies.iter().filter_map(|body| understood(&mut Reader::default(), body)).count(), 7);
        for (before, body) in bodies.iter().flat_map(|before| bodies.iter().map(move |body| (before, body))) {
            let mut reader = Reader::default();
            understood(&mut reader, before);
            for body in [body, before] {
                assert_eq!(understood(&mut reader, body), understood(&mut Reader::default(), body), "{body}");
            }
        }
    }
}
