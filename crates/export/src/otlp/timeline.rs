//! When a session's turns, requests and tool calls began and ended.

use std::collections::HashMap;

use governor_core::input::Role;
use governor_core::text::TextRef;
use governor_core::{Fact, Timestamp};

/// The kinds of event that a [`Timeline`] is made of.
pub(super) const KINDS: [&str; 2] = ["message", "request"];

/// A prompt, and all that follows it up to the next one.
#[derive(Default)]
pub(super) struct Turn {
    pub seq: u64,
    pub started: Timestamp,
    pub prompt: Option<TextRef>,
    pub has_reply: bool,
    /// Its latest reply made no call.
    pub is_answered: bool,
}

#[derive(Default)]
pub(super) struct Timeline {
    /// There is always one. The first also holds whatever came before the first prompt.
    pub turns: Vec<Turn>,
    /// The event and the time at which each request was sent.
    requests: Vec<(u64, Timestamp)>,
    /// The event and the time of each reply that made a call, by the call's id. Some hosts use an id again.
    calls: HashMap<String, Vec<(u64, Timestamp)>>,
    pub replies: HashMap<u64, TextRef>,
}

impl Timeline {
    pub(super) fn new(started: Timestamp) -> Self {
        Self { turns: vec![Turn { started, ..Turn::default() }], ..Self::default() }
    }

    pub(super) fn add(&mut self, seq: u64, at: Timestamp, fact: Fact) {
        let turn = self.turns.last_mut().expect("there is always a turn");
        match fact {
            Fact::Request(_) => self.requests.push((seq, at)),
            Fact::Message(message) if message.inherited => {}
            // Hosts send notes of their own ahead of a prompt, so the last message before the reply is the user's.
            Fact::Message(message) if message.role == Role::User && !turn.has_reply => {
                turn.prompt = message.text
            }
            Fact::Message(message) if message.role == Role::User => {
                self.turns.push(Turn { seq, started: at, prompt: message.text, ..Turn::default() });
            }
            Fact::Message(message) if message.role == Role::Assistant => {
                turn.has_reply = true;
                turn.is_answered = message.calls.is_empty();
                self.replies.extend(message.text.map(|text| (seq, text)));
                for call in message.calls {
                    self.calls.entry(call.call.to_string()).or_default().push((seq, at));
                }
            }
            _ => {}
        }
    }

    /// The position of the turn to which an event belongs.
    pub(super) fn turn_of(&self, seq: u64) -> usize {
        self.turns.partition_point(|turn| turn.seq <= seq) - 1
    }

    /// When the request was sent whose reply is event `seq`.
    pub(super) fn request_start(&self, seq: u64) -> Option<Timestamp> {
        latest(&self.requests, seq)
    }

    /// When the call was made whose result is event `seq`.
    pub(super) fn call_start(&self, call: &str, seq: u64) -> Option<Timestamp> {
        latest(self.calls.get(call)?, seq)
    }
}

fn latest(events: &[(u64, Timestamp)], up_to: u64) -> Option<Timestamp> {
    events[..events.partition_point(|&(seq, _)| seq <= up_to)].last().map(|&(_, at)| at)
}
