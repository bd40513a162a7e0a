//! The end of a live transcript. It has what no hook is told: replies, their usage, and rewinds.
//!
//! Rows are read backwards up to one that is already in the context, so no position has to be kept between
//! hooks, and the cost does not grow with the file. Each row is an input of its own, named by the row's id.

use std::io::{self, Read, Seek, SeekFrom};
use std::iter;

use governor_core::input::{Compacted, Dropped, Message, Rewind, Role};
use governor_core::{Input, ItemId, Timestamp};

use super::row::{ReplyMark, Row, further_usage};
use crate::json::{self, MAX_LINE_BYTES};
use governor_apis::usage::ApiUsage;

/// More new rows than this mean that the hooks were off for a while.
const MAX_NEW_ROWS: usize = 256;
const FIRST_READ_BYTES: usize = 16 << 10;

/// What a transcript has gained.
#[derive(Debug, Clone, Default)]
pub(crate) struct Tail {
    /// The inputs for its new rows, without results.
    pub inputs: Vec<Input>,
    /// Some new rows were too far back to be read.
    pub has_gap: bool,
    /// The last row of the latest reply, with the whole reply's usage, unless a compaction has followed.
    pub reply: Option<Message>,
    started: Option<Timestamp>,
}

impl Tail {
    /// Reads back to the last row that `is_known` as an item. Rows from before the session `started` are inherited.
    pub(crate) fn read(
        mut file: impl Read + Seek,
        started: Option<Timestamp>,
        is_known: impl Fn(&ItemId) -> bool,
    ) -> io::Result<Self> {
        let mut rows = backwards(&mut file)?.peekable();
        let is_new = |(item, _): &(ItemId, Row)| !is_known(item);
        let mut new: Vec<_> = iter::from_fn(|| rows.next_if(is_new)).take(MAX_NEW_ROWS).collect();
        new.reverse();
        let has_gap = rows.peek().is_some_and(is_new);
        let anchor = if has_gap { None } else { rows.peek().map(|(item, _)| item.clone()) };
        let earlier = rows.take(MAX_NEW_ROWS).find(|(_, row)| row.is_reply() || row.is_compaction());

        let mut tail = Self { has_gap, started, ..Self::default() };
        let mut previous = None;
        if let Some((item, row)) = earlier.filter(|(_, row)| row.is_reply()) {
            tail.add_reply(item, row, &mut previous);
            tail.inputs.clear();
        }
        // A prompt whose parent is none of these rows was sent after going back to an earlier one.
        let mut recent = Vec::from_iter(anchor.clone());
        for (item, row) in new {
            if let Some(parent) = row.prompt_parent().map(|parent| parent.map(ItemId::from))
                && anchor.is_some()
                && !parent.as_ref().is_some_and(|parent| recent.contains(parent))
            {
                tail.inputs.push(Rewind::new(known_ancestor(&mut file, parent, &is_known)?).into());
            }
            recent.push(item.clone());
            if row.is_reply() { tail.add_reply(item, row, &mut previous) } else { tail.add_other(item, row) }
        }
        Ok(tail)
    }

    /// `previous` is the last row of a reply before this one, and whether it had several iterations.
    fn add_reply(&mut self, item: ItemId, row: Row, previous: &mut Option<(ReplyMark, bool)>) {
        let inherited = row.is_inherited(self.started);
        let mark = row.reply_mark();
        let usage = row.message.usage.as_ref();
        let mut own_iteration = usage.and_then(ApiUsage::last_own_iteration);
        let mut message = Message::new(Role::Assistant, row.message.content.text);
        message.item = Some(item);
        message.calls = row.message.content.calls;
        message.model = row.message.model;
        message.usage = usage.map(|usage| usage.of_reply(own_iteration));
        message.response_id = row.message.id;
        message.inherited = inherited;

        let earlier_row = previous.take().filter(|(earlier, _)| earlier.is_continued_by(&mark));
        *previous = Some((mark, own_iteration.is_some()));
        let counted = self.reply.replace(message.clone()).and_then(|row| row.usage);
        if let (Some((_, had_iterations)), Some(counted)) = (earlier_row, counted) {
            // Earlier rows that list no iterations were written during the first iteration, and have its usage.
            own_iteration = if had_iterations { None } else { own_iteration.map(|_| 0) };
            let own = own_iteration.and_then(|first| Some(usage?.of_reply(Some(first)))).or(message.usage);
            message.usage = own.and_then(|own| further_usage(own, counted.output));
        }
        if let Some(usage) = usage
            && !inherited
        {
            let id = message.response_id.as_deref();
            let model = message.model.as_deref().unwrap_or_default();
            self.inputs.extend(usage.other_iterations(own_iteration, id, model).into_iter().map(Input::from));
        }
        self.inputs.push(message.into());
    }

    fn add_other(&mut self, item: ItemId, row: Row) {
        let inherited = row.is_inherited(self.started);
        if row.is_compaction() {
            self.inputs.push(Compacted::new("", []).named(item).into());
            self.reply = None;
        } else if row.is_summary() {
            if let Some(Input::Compacted(compacted)) = self.inputs.last_mut() {
                compacted.summary = row.message.content.text;
            }
        } else if let cleared @ [_, ..] = &row.cleared()[..] {
            self.inputs.push(Dropped::new(cleared.iter().cloned()).into());
        } else if let Some(message) = row.into_message() {
            self.inputs.push(Message { inherited, ..message.named(item) }.into());
        }
    }
}

/// The last known item on the way from the root to the row `wanted`.
fn known_ancestor(
    file: impl Read + Seek,
    mut wanted: Option<ItemId>,
    is_known: impl Fn(&ItemId) -> bool,
) -> io::Result<Option<ItemId>> {
    let mut rows = backwards(file)?;
    while let Some((item, row)) = wanted.and_then(|wanted| rows.find(|(item, _)| *item == wanted)) {
        let item = row.message.content.results.last().map_or(item, |result| ItemId::from(&result.call));
        if is_known(&item) {
            return Ok(Some(item));
        }
        wanted = row.parent_uuid.flatten().map(ItemId::from);
    }
    Ok(None)
}

/// The rows of the conversation with their ids, the last first. They end early at a failed read.
fn backwards(mut file: impl Read + Seek) -> io::Result<impl Iterator<Item = (ItemId, Row)>> {
    // `buffer` holds the bytes from `start` up to the lines that have been returned.
    let mut start = file.seek(SeekFrom::End(0))?;
    let mut buffer = Vec::new();
    let lines = iter::from_fn(move || {
        loop {
            match memchr::memrchr(b'\n', &buffer) {
                Some(end) => return Some((start + end as u64, buffer.split_off(end))),
                None if start == 0 => return (!buffer.is_empty()).then(|| (0, std::mem::take(&mut buffer))),
                None if buffer.len() > MAX_LINE_BYTES => return None,
                None => {}
            }
            let mut more = vec![0; start.min(FIRST_READ_BYTES.max(buffer.len()) as u64) as usize];
            start -= more.len() as u64;
            file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut more)).ok()?;
            more.append(&mut buffer);
            buffer = more;
        }
    });
    Ok(lines.filter_map(|(offset, line)| {
        let mut row: Row = serde_json::from_str(&json::repair(&line)).ok()?;
        let id = row.uuid.take().or_else(|| row.is_reply().then(|| format!("row-at-{offset}")))?;
        Some((id.into(), row))
    }))
}
