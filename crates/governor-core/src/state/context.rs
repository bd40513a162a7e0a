//! The items that the model sees.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::decision::{Evictee, Reason, Replacement, Rule};
use crate::policy::ToolKind;
use crate::text::TextRef;
use crate::units::{ItemId, ItemNo, is_default};

/// The rules look back over this many items, which is more than fit any window. It bounds the work per input
/// when a host never reports a compaction.
const REACH: usize = 2_000;

/// What an item is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ItemKind {
    /// A message from the host.
    System,
    /// What a compaction left.
    Summary,
    /// A prompt.
    User,
    /// A reply.
    Assistant,
    /// A tool's result.
    Result,
    /// The governor's steer note.
    Note,
}

/// The call that a result answers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Origin {
    /// The tool's name.
    pub tool: String,
    /// What that tool does.
    pub kind: ToolKind,
    /// The arguments, as JSON.
    pub input: TextRef,
    /// The call failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
}

/// One thing in the context.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    /// When it arrived.
    pub no: ItemNo,
    /// What it is.
    pub kind: ItemKind,
    /// The host's name for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: Option<ItemId>,
    /// Its original text, if it has any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<TextRef>,
    /// For a reply, the size of its calls' arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub call_bytes: u64,
    /// For a result, its call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Option<Origin>,
    /// How many requests came before it.
    pub(crate) turn: u64,
    /// How it was shortened on arrival.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) cut: Option<Box<Cut>>,
    /// What its eviction left, and when.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) stub: Option<(TextRef, ItemNo)>,
    /// It cannot be evicted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) pinned: bool,
    /// It was copied from another session.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) inherited: bool,
    /// The agent asked for this text after it had been left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) wanted: bool,
    /// When a rewind last brought it back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) restored: Option<ItemNo>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cut {
    pub rule: Rule,
    pub shown: TextRef,
    pub reason: Reason,
    pub sources: Vec<ItemNo>,
}

impl Item {
    pub(super) fn new(no: ItemNo, turn: u64, kind: ItemKind, text: Option<TextRef>) -> Self {
        let (id, origin, cut, stub, restored) = (None, None, None, None, None);
        Self {
            no,
            kind,
            id,
            text,
            call_bytes: 0,
            origin,
            turn,
            cut,
            stub,
            pinned: false,
            inherited: false,
            wanted: false,
            restored,
        }
    }

    /// Its text as the rules have left it.
    pub fn shown(&self) -> Option<TextRef> {
        self.stub.map(|(stub, _)| stub).or(self.cut.as_ref().map(|cut| cut.shown)).or(self.text)
    }

    /// The rule that last shortened it.
    pub fn shortened_by(&self) -> Option<Rule> {
        self.stub.map(|_| Rule::Evict).or(self.cut.as_ref().map(|cut| cut.rule))
    }

    /// The items that its markers point to now.
    pub(crate) fn points_to(&self) -> &[ItemNo] {
        self.cut.as_ref().filter(|_| self.stub.is_none()).map_or(&[], |cut| &cut.sources)
    }

    /// Whether it arrived with a pointer or an overlap marker.
    pub(crate) fn refers_back(&self) -> bool {
        self.cut.as_ref().is_some_and(|cut| matches!(cut.reason, Reason::Unchanged | Reason::AlreadyVisible))
    }

    /// The size of [`Item::shown`].
    pub fn shown_bytes(&self) -> u64 {
        self.shown().map_or(0, |text| text.bytes)
    }

    /// How much smaller than the original that is.
    pub fn hidden_bytes(&self) -> u64 {
        self.text.map_or(0, |text| text.bytes).saturating_sub(self.shown_bytes())
    }

    fn entered(&self) -> ItemNo {
        self.restored.unwrap_or(self.no)
    }
}

/// Items that have left the context, each with the time at which it did. Only a rewind needs them.
#[derive(Debug, Clone)]
struct Past(Vec<(Item, ItemNo)>);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Context {
    items: Vec<Item>,
    shown_bytes: u64,
    hidden_bytes: u64,
    /// No new marker may point to an item from before this fact.
    #[serde(default, skip_serializing_if = "is_default")]
    pointing_since: ItemNo,
    /// Snapshots leave it out, so that their size follows the context and not the session.
    #[serde(skip)]
    past: Option<Past>,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            shown_bytes: 0,
            hidden_bytes: 0,
            pointing_since: ItemNo(0),
            past: Some(Past(Vec::new())),
        }
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        self.items == other.items
    }
}

impl Context {
    pub(crate) fn items(&self) -> &[Item] {
        &self.items
    }

    /// The items that the rules consider.
    pub(crate) fn recent(&self) -> &[Item] {
        &self.items[self.items.len().saturating_sub(REACH)..]
    }

    /// The items that a new marker may point to, the latest first.
    pub(crate) fn pointer_targets(&self) -> impl Iterator<Item = &Item> {
        self.recent().iter().rev().filter(|item| item.no > self.pointing_since)
    }

    pub(super) fn stop_pointing(&mut self, now: ItemNo) {
        self.pointing_since = now;
    }

    pub(crate) fn shown_bytes(&self) -> u64 {
        self.shown_bytes
    }

    pub(crate) fn hidden_bytes(&self) -> u64 {
        self.hidden_bytes
    }

    pub(super) fn knows_past(&self) -> bool {
        self.past.is_some()
    }

    /// The latest item that ever had this id.
    pub(crate) fn find_ever(&self, id: &ItemId) -> Option<ItemNo> {
        let past = self.past.iter().flat_map(|past| &past.0).map(|(item, _)| item);
        past.chain(&self.items).filter(|item| item.id.as_ref() == Some(id)).map(|item| item.no).max()
    }

    pub(super) fn push(&mut self, item: Item) {
        self.shown_bytes += item.shown_bytes() + item.call_bytes;
        self.hidden_bytes += item.hidden_bytes();
        self.items.push(item);
    }

    pub(super) fn mark_last_wanted(&mut self) {
        if let Some(last) = self.items.last_mut() {
            last.wanted = true;
        }
    }

    pub(super) fn cut_last(&mut self, replacement: &Replacement) {
        let Replacement { call, rule, reason, after, sources, .. } = replacement.clone();
        self.change(&call, |item| item.cut = Some(Box::new(Cut { rule, reason, shown: after, sources })));
    }

    pub(super) fn evict(&mut self, results: &[Evictee], now: ItemNo) {
        for result in results {
            self.change(&result.call, |item| item.stub = Some((result.after, now)));
        }
    }

    pub(super) fn undo_replacement(&mut self, call: &ItemId) {
        self.change(call, |item| match item.stub.take() {
            // Trying again at every request would fail again at every request.
            Some(_) => item.pinned = true,
            None => item.cut = None,
        });
    }

    /// Takes back every cut, stub and note that was only proposed, also from what a rewind could restore.
    pub(super) fn forget_proposals(&mut self, since: ItemNo) {
        let stays = |item: &mut Item| {
            item.stub.take_if(|(_, at)| *at > since);
            item.cut.take_if(|_| item.no > since);
            item.kind != ItemKind::Note || item.no <= since
        };
        self.past.iter_mut().for_each(|past| past.0.retain_mut(|(item, _)| stays(item)));
        let mut items = std::mem::take(&mut self.items);
        items.retain_mut(stays);
        (self.shown_bytes, self.hidden_bytes) = (0, 0);
        items.into_iter().for_each(|item| self.push(item));
    }

    /// Whether there was a note to take back.
    pub(super) fn undo_note(&mut self) -> bool {
        let Some(at) = self.items.iter().rposition(|item| item.kind == ItemKind::Note) else { return false };
        self.shown_bytes -= self.items.remove(at).shown_bytes();
        true
    }

    pub(super) fn compact(&mut self, summary: Item, kept: &[ItemId]) {
        let kept = self.named(kept);
        self.retain(summary.no, |item| kept.contains(&item.no));
        self.push(summary);
        self.items.rotate_right(1);
    }

    pub(super) fn drop(&mut self, ids: &[ItemId], now: ItemNo) {
        let dropped = self.named(ids);
        self.retain(now, |item| !dropped.contains(&item.no));
    }

    pub(super) fn rewind(&mut self, to: Option<&ItemId>, now: ItemNo) {
        let then = to.and_then(|id| self.find_ever(id)).unwrap_or_default();
        let evicted_since = |item: &Item| item.stub.is_some_and(|(_, at)| at > then);
        self.retain(now, |item| item.entered() <= then && !evicted_since(item));

        let past = self.past.iter().flat_map(|past| &past.0);
        let there_then = past.filter(|(item, left)| item.entered() <= then && then < *left);
        let restored: Vec<_> = there_then.map(|(item, _)| item.clone()).collect();
        for mut item in restored {
            item.stub = item.stub.filter(|_| !evicted_since(&item));
            self.push(Item { restored: Some(now), ..item });
        }
        // A summary stands before what it kept, which may include an earlier summary.
        self.items
            .sort_by_key(|item| (Reverse((item.kind == ItemKind::Summary).then_some(item.no)), item.no));
    }

    /// The latest item of each id.
    fn named(&self, ids: &[ItemId]) -> BTreeSet<ItemNo> {
        let latest: BTreeMap<_, _> =
            self.items.iter().filter_map(|item| Some((item.id.as_ref()?, item.no))).collect();
        ids.iter().filter_map(|id| latest.get(id).copied()).collect()
    }

    fn change(&mut self, call: &ItemId, change: impl FnOnce(&mut Item)) {
        let answers = |item: &&mut Item| item.kind == ItemKind::Result && item.id.as_ref() == Some(call);
        let Some(item) = self.items.iter_mut().rev().find(answers) else { return };
        let (shown, hidden) =
            (self.shown_bytes - item.shown_bytes(), self.hidden_bytes - item.hidden_bytes());
        change(item);
        (self.shown_bytes, self.hidden_bytes) = (shown + item.shown_bytes(), hidden + item.hidden_bytes());
    }

    fn retain(&mut self, now: ItemNo, stays: impl Fn(&Item) -> bool) {
        for item in self.items.extract_if(.., |item| !stays(item)) {
            self.shown_bytes -= item.shown_bytes() + item.call_bytes;
            self.hidden_bytes -= item.hidden_bytes();
            if let Some(past) = &mut self.past {
                past.0.push((item, now));
            }
        }
    }
}
