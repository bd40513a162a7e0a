//! Where each event and request of one session stands in its story.

use std::collections::HashMap;

use governor_core::troubles::TroubleKind;
use governor_engine::BilledRequest;

use crate::session::Rows;

/// Finds the prompt and the trouble that an event or a request belongs to.
pub struct StoryIndex<'a> {
    rows: &'a Rows,
    /// The kind of the first trouble of each event that has one.
    events: HashMap<u64, TroubleKind>,
    /// The same for the requests that carried those events, by the event under which the bill lists them.
    requests: HashMap<u64, TroubleKind>,
}

/// A place in a session's story.
#[derive(Debug, Clone, Copy, Default)]
pub struct StoryPlace {
    /// The number of the session's own prompt, from 1.
    pub prompt: Option<u64>,
    /// The trouble that it is part of.
    pub trouble: Option<TroubleKind>,
}

impl<'a> StoryIndex<'a> {
    /// The index of the session with these rows.
    pub fn new(rows: &'a Rows) -> Self {
        let mut index = Self { rows, events: HashMap::new(), requests: HashMap::new() };
        for trouble in rows.prompts.iter().flat_map(|prompt| &prompt.troubles) {
            for &event in &trouble.events {
                index.events.entry(event).or_insert(trouble.kind);
                if let Some(request) = rows.requests.get(rows.request_after(event)) {
                    index.requests.entry(request.billed_seq).or_insert(trouble.kind);
                }
            }
        }
        index
    }

    /// The place of an event.
    pub fn of_event(&self, event: u64) -> StoryPlace {
        StoryPlace {
            prompt: self.number(self.rows.prompt_at(event)),
            trouble: self.events.get(&event).copied(),
        }
    }

    /// The place of a request.
    pub fn of_request(&self, request: &BilledRequest) -> StoryPlace {
        let trouble = request.seq.and_then(|event| self.requests.get(&event).copied());
        StoryPlace { prompt: self.number(self.rows.prompt_of(request)), trouble }
    }

    fn number(&self, index: usize) -> Option<u64> {
        (index < self.rows.prompts.len()).then_some(index as u64 + 1)
    }
}
