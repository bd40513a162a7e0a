//! One agent's rows, in file order. Parallel calls fork the chain of parents, so it cannot be walked.

use std::collections::{HashMap, HashSet};
use std::mem;

use governor_core::input::{Compacted, Dropped, Message, Rewind, Role, Usage};
use governor_core::{ItemId, Timestamp, Tokens};

use super::layout;
use super::row::{Body, Row, attached_text, strings};
use crate::Recording;
use crate::content::{Answer, append};
use crate::recorder::Recorder;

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
    early: Vec<Answer>,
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

    pub(super) fn read(&mut self, mut row: Row<'_>) {
        let is_chained = row.uuid.is_some();
        let uuid = row.uuid.take().unwrap_or_else(|| format!("row-{}", self.items.len()));
        if self.items.contains_key(&uuid) {
            return;
        }
        if self.open.as_ref().is_some_and(|open| row.message.id.as_ref() != Some(&open.id)) {
            self.close();
        }
        self.recorder.advance(row.timestamp);
        self.recorder.inheriting = row.forked_from.is_some();

        let brings_calls = !row.message.content.calls.is_empty();
        if row.kind != "assistant" && row.message.content.results.is_empty() {
            self.release_early();
        }
        let item = ItemId::from(&uuid);
        let is_summary = row.is_compact_summary == Some(true);
        if !is_summary && let Some(kept) = self.kept.take() {
            self.recorder.push(Compacted::new("", kept));
        }
        let items = match (&*row.kind, row.subtype.as_deref()) {
            ("user", _) if is_summary => self.summary(row.message.content.text, item),
            ("user", _) => self.user(row, item, is_chained),
            ("assistant", _) => self.assistant(row.message, item),
            ("attachment", _) => self.say(Role::System, attached_text(&mut row.attachment), item),
            (_, Some("compact_boundary")) => {
                let rows = strings(&row.compact_metadata["preservedMessages"]["uuids"]);
                let mut seen = HashSet::new();
                let items = rows.filter_map(|uuid| self.items.get(uuid)).flatten();
                self.kept = Some(items.filter(|item| seen.insert(*item)).cloned().collect());
                Vec::new()
            }
            (_, Some("microcompact_boundary")) => {
                let calls = strings(&row.microcompact_metadata["compactedToolIds"]);
                self.recorder.push(Dropped::new(calls.map(ItemId::from)));
                Vec::new()
            }
            _ => Vec::new(),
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

    fn answer(&mut self, answer: Answer) {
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

    fn user(&mut self, row: Row<'_>, item: ItemId, is_chained: bool) -> Vec<ItemId> {
        let (content, is_meta) = (row.message.content, row.is_meta == Some(true));
        if is_chained && !is_meta && content.results.is_empty() {
            self.rewind_to_sibling(row.parent_uuid);
        }
        let mut items = Vec::new();
        for answer in content.results {
            let call = ItemId::from(&answer.call);
            if self.recorder.awaits(&call) {
                self.answer(answer)
            } else {
                self.early.push(answer)
            }
            items.push(call);
        }
        items.extend(self.say(if is_meta { Role::System } else { Role::User }, content.text, item));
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

    fn say(&mut self, role: Role, text: String, item: ItemId) -> Vec<ItemId> {
        if text.is_empty() {
            return Vec::new();
        }
        let mut message = Message::new(role, text);
        message.item = Some(item.clone());
        self.recorder.message(message);
        vec![item]
    }

    fn assistant(&mut self, body: Body, item: ItemId) -> Vec<ItemId> {
        if body.is_synthetic() {
            return self.say(Role::Assistant, body.content.text, item);
        }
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
            message.usage = (output > *counted).then(|| Usage::new(0, (output - *counted).0, 0, 0));
            *counted = output.max(*counted);
            self.recorder.message(message);
        } else {
            self.counted.insert(id, output);
            self.recorder.reply(message, None);
        }
        self.recorder.now = now;
    }
}
