//! One agent's rows, in file order. Parallel calls fork the chain of parents, so it cannot be walked.

use std::collections::{HashMap, HashSet};
use std::mem;

use governor_core::input::{Compacted, Dropped, Message, Rewind, Role, SideRequest};
use governor_core::{ItemId, Timestamp, Tokens};

use super::row::{Body, ReplyMark, Row, further_usage, strings};
use crate::claude_code::session::layout;
use crate::transcript::Recording;
use crate::transcript::content::{Time, UnpairedResult, append};
use crate::transcript::recorder::Recorder;
use governor_apis::usage::ApiUsage;

/// A row without an id is named by its position, which means nothing in another file.
const UNNAMED_ROW: &str = "row-";

/// A reply has a row for each block, and each row repeats the usage so far.
struct OpenReply {
    id: String,
    at: Timestamp,
    message: Message,
    usage: Option<ApiUsage>,
}

/// What has been recorded of a reply.
struct Counted {
    output: Tokens,
    /// Which of its iterations the reply stands for, once the others are recorded.
    own_iteration: Option<usize>,
}

#[derive(Default)]
pub(super) struct Thread {
    recorder: Recorder,
    open: Option<OpenReply>,
    /// For each message id, the latest reply that had it, and the id under which that reply is recorded.
    replies: HashMap<String, (ReplyMark, String)>,
    counted: HashMap<String, Counted>,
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
        Self { recorder, ..Self::default() }
    }

    pub(super) fn finish(mut self) -> Recording {
        let settled = self.recorder.recording.steps.len();
        self.close();
        let mut recording = self.recorder.recording;
        recording.unfinished = recording.steps.split_off(settled);
        recording
    }

    /// Records a request that one of this thread's sub-agents made.
    pub(super) fn add_side_request(&mut self, at: Time, request: SideRequest) {
        self.recorder.advance(at);
        self.recorder.push(request);
    }

    pub(super) fn read(&mut self, mut row: Row, inherited: bool) {
        let uuid = row.uuid.take().unwrap_or_else(|| format!("{UNNAMED_ROW}{}", self.items.len()));
        if self.items.contains_key(&uuid) {
            return;
        }
        let reply_id = row.is_reply().then(|| self.reply_id(&row, &uuid));
        if self.open.as_ref().is_some_and(|open| reply_id.as_ref() != Some(&open.id)) {
            self.close();
        }
        self.recorder.advance(row.timestamp);
        self.recorder.set_branch(row.git_branch.as_deref());
        self.recorder.inheriting = inherited;
        if !row.is_reply() && row.message.content.results.is_empty() {
            self.release_early();
        }
        if let Some(kept) = self.kept.take_if(|_| !row.is_summary()) {
            self.recorder.push(Compacted::new("", kept));
        }

        let item = ItemId::from(&uuid);
        let brings_calls = !row.message.content.calls.is_empty();
        let items = if let Some(id) = reply_id {
            self.reply(id, row.message, item)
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

    /// The provider's id for the reply that `row` is part of. Where that is missing or was used before, the id
    /// of the reply's first row stands in: a copy in another file keeps that too.
    fn reply_id(&mut self, row: &Row, uuid: &str) -> String {
        let Some(message_id) = &row.message.id else { return uuid.to_owned() };
        let mark = row.reply_mark();
        let id = match self.replies.get(message_id) {
            None => message_id.clone(),
            Some((earlier, id)) if earlier.is_continued_by(&mark) => id.clone(),
            Some(_) => uuid.to_owned(),
        };
        self.replies.insert(message_id.clone(), (mark, id.clone()));
        id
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
        self.recorder.push(Compacted::new(text, self.kept.take().unwrap_or_default()).named(item.clone()));
        vec![item]
    }

    fn other(&mut self, mut row: Row, item: ItemId) -> Vec<ItemId> {
        if row.is_compaction() {
            let rows = strings(&row.compact_metadata["preservedMessages"]["uuids"]);
            let items = rows.filter_map(|uuid| self.items.get(uuid)).flatten();
            let mut seen = HashSet::new();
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
        if let Some(message) = row.into_message() {
            self.recorder.message(message.named(item.clone()));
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

    fn reply(&mut self, id: String, body: Body, item: ItemId) -> Vec<ItemId> {
        let ends_turn =
            body.stop_reason.is_some_and(|reason| reason != "tool_use") && !body.content.text.is_empty();
        let OpenReply { message, usage, .. } = self.open.get_or_insert_with(|| {
            let message = Message { model: body.model, ..Message::new(Role::Assistant, "").named(item) };
            OpenReply { id, at: self.recorder.now, message, usage: None }
        });
        append(&mut message.text, body.content.text);
        message.calls.extend(body.content.calls);
        *usage = body.usage.or(usage.take());
        let items = message.item.iter().cloned().collect();
        if ends_turn {
            self.close();
        }
        items
    }

    /// Records the open reply. Tools run while a reply streams, so a result can come between its rows.
    /// The rest is then a second message, with no request and only the output that is not yet counted.
    pub(super) fn close(&mut self) {
        let Some(OpenReply { id, at, mut message, usage }) = self.open.take() else { return };
        let now = mem::replace(&mut self.recorder.now, at);
        let usage = usage.unwrap_or_default();
        let earlier = self.counted.get(&id);
        let own_iteration = match earlier {
            None => usage.last_own_iteration(),
            // The earlier rows were written during the first iteration, and have its usage.
            Some(counted) => counted.own_iteration.or(usage.last_own_iteration().map(|_| 0)),
        };
        if earlier.is_none_or(|counted| counted.own_iteration.is_none()) {
            let model = message.model.as_deref().unwrap_or_default();
            for other in usage.other_iterations(own_iteration, Some(&id), model) {
                self.recorder.push(other);
            }
        }
        let own = usage.of_reply(own_iteration);
        let output = earlier.map_or(own.output, |counted| own.output.max(counted.output));
        if let Some(counted) = earlier {
            message.usage = further_usage(own, counted.output);
            self.recorder.message(message);
        } else {
            message.usage = Some(own);
            message.response_id = Some(id.clone()).filter(|id| !id.starts_with(UNNAMED_ROW));
            self.recorder.reply(message, None);
        }
        self.counted.insert(id, Counted { output, own_iteration });
        self.recorder.now = now;
    }
}
