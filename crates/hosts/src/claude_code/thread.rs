//! One agent's rows, in file order. Parallel calls fork the chain of parents, so it cannot be walked.

use std::collections::{HashMap, HashSet};
use std::mem;

use governor_core::input::{Compacted, Dropped, Message, Rewind, Role, Usage};
use governor_core::{ItemId, Timestamp, Tokens};

use super::row::{Body, Row, further_usage, strings};
use super::session::layout;
use crate::content::{UnpairedResult, append};
use crate::recorder::Recorder;
use crate::transcript::Recording;

/// A reply has a row for each block, and each row repeats the usage so far.
struct OpenReply {
    id: String,
    at: Timestamp,
    message: Message,
}

pub(super) struct Thread {
    recorder: Recorder,
    open: Option<OpenReply>,
    /// The output tokens recorded for each reply.
    counted: HashMap<String, Tokens>,
    /// Results that were written just ahead of their calls.
    early: Vec<UnpairedResult>,
    /// What a compaction keeps, while it waits for the row with its summary.
    kept: Option<Vec<ItemId>>,
    /// The items that each row is part of.
    items: HashMap<String, Vec<ItemId>>,
    last_item: Option<ItemId>,
    /// For the parent row of each prompt, the last item before that prompt.
    prompts: HashMap<Option<String>, Option<ItemId>>,
}

impl Thread {
    pub(super) fn new(recorder: Recorder) -> Self {
        let (counted, items, prompts) = Default::default();
        Self { recorder, open: None, counted, early: Vec::new(), kept: None, items, last_item: None, prompts }
    }

    /// Leaves out a reply that later rows may still add to.
    pub(super) fn finish(self) -> Recording {
        self.recorder.finish()
    }

    pub(super) fn read(&mut self, mut row: Row, inherited: bool) {
        let uuid = row.uuid.take().unwrap_or_else(|| format!("row-{}", self.items.len()));
        if self.items.contains_key(&uuid) {
            return;
        }
        if self.open.as_ref().is_some_and(|open| row.message.id.as_ref() != Some(&open.id)) {
            self.close();
        }
        self.recorder.advance(row.timestamp);
        self.recorder.inheriting = inherited;
        if !row.is_reply() && row.message.content.results.is_empty() {
            self.release_early();
        }
        if let Some(kept) = self.kept.take_if(|_| !row.is_summary()) {
            self.recorder.push(Compacted::new("", kept));
        }

        let (item, brings_calls) = (ItemId::from(&uuid), !row.message.content.calls.is_empty());
        let items = if row.is_reply() {
            self.reply(row.message, item)
        } else if row.is_summary() {
            self.summary(row.message.content.text, item)
        } else {
            self.other(row, item)
        };
        self.last_item = items.last().cloned().or(self.last_item.take());
        self.items.insert(uuid, items);
        if brings_calls {
            self.release_early();
        }
    }

    fn release_early(&mut self) {
        for answer in mem::take(&mut self.early) {
            self.close();
            self.answer(answer);
        }
    }

    fn answer(&mut self, answer: UnpairedResult) {
        let mut result = self.recorder.pair(answer, None);
        result.layout = layout(&result);
        self.last_item = Some(result.call.clone());
        self.recorder.push(result);
    }

    fn summary(&mut self, text: String, item: ItemId) -> Vec<ItemId> {
        let mut compacted = Compacted::new(text, self.kept.take().unwrap_or_default());
        compacted.item = Some(item.clone());
        self.recorder.push(compacted);
        vec![item]
    }

    fn other(&mut self, mut row: Row, item: ItemId) -> Vec<ItemId> {
        if row.is_compaction() {
            let rows = strings(&row.compact_metadata["preservedMessages"]["uuids"]);
            let (items, mut seen) = (rows.filter_map(|uuid| self.items.get(uuid)).flatten(), HashSet::new());
            self.kept = Some(items.filter(|item| seen.insert(*item)).cloned().collect());
        }
        if let Some(parent) = row.prompt_parent() {
            self.rewind_to_sibling(parent.map(str::to_owned));
        }
        if let cleared @ [_, ..] = &row.cleared()[..] {
            self.recorder.push(Dropped::new(cleared.iter().cloned()));
        }

        let mut items = Vec::new();
        for answer in mem::take(&mut row.message.content.results) {
            let call = ItemId::from(&answer.call);
            if self.recorder.awaits(&call) {
                self.answer(answer)
            } else {
                self.early.push(answer)
            }
            items.push(call);
        }
        if let Some((role, text)) = row.into_words() {
            let mut message = Message::new(role, text);
            message.item = Some(item.clone());
            self.recorder.message(message);
            items.push(item);
        }
        items
    }

    /// A prompt with the same parent as an earlier one takes its place: the user went back.
    fn rewind_to_sibling(&mut self, parent: Option<String>) {
        let before = self.prompts.entry(parent).or_insert_with(|| self.last_item.clone());
        if *before != self.last_item {
            self.last_item.clone_from(before);
            self.recorder.push(Rewind::new(before.clone()));
        }
    }

    fn reply(&mut self, body: Body, item: ItemId) -> Vec<ItemId> {
        let ends_turn =
            body.stop_reason.is_some_and(|reason| reason != "tool_use") && !body.content.text.is_empty();
        let OpenReply { message, .. } = self.open.get_or_insert_with(|| {
            let id = body.id.unwrap_or_else(|| item.to_string());
            let mut message = Message::new(Role::Assistant, "");
            message.item = Some(item);
            message.model = body.model;
            OpenReply { id, at: self.recorder.now, message }
        });
        append(&mut message.text, body.content.text);
        message.calls.extend(body.content.calls);
        message.usage = body.usage.map(Usage::from).or(message.usage);
        let items = message.item.iter().cloned().collect();
        if ends_turn {
            self.close();
        }
        items
    }

    /// Records the open reply. Tools run while a reply streams, so a result can come between its rows.
    /// The rest is then a second message, with no request and only the output that is not yet counted.
    pub(super) fn close(&mut self) {
        let Some(OpenReply { id, at, mut message }) = self.open.take() else { return };
        let now = mem::replace(&mut self.recorder.now, at);
        let output = message.usage.unwrap_or_default().output;
        if let Some(counted) = self.counted.get_mut(&id) {
            message.usage = message.usage.and_then(|usage| further_usage(usage, *counted));
            *counted = output.max(*counted);
            self.recorder.message(message);
        } else {
            self.counted.insert(id, output);
            self.recorder.reply(message, None);
        }
        self.recorder.now = now;
    }
}
