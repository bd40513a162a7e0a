//! Which items stay when the context is condensed.

use std::collections::{BTreeMap, BTreeSet};

use super::pressure::ImageLoad;
use super::room::Room;
use crate::decision::Reason;
use crate::ids::ItemId;
use crate::rules::next_request::NextRequest;
use crate::rules::{marker, must_stay};
use crate::state::{ItemKind, State, ViewItem};
use crate::text::Texts;
use crate::tools::ToolCall;
use crate::units::ItemNo;

/// The visible items, each marked as staying or leaving. Items are named by their index in [`State::items`].
pub(super) struct Selection<'a> {
    state: &'a State,
    items: &'a [ViewItem],
    stays: Vec<bool>,
    /// For each item, those that must stay if it does.
    needs: Vec<Vec<usize>>,
    /// Where the recent part begins.
    recent: usize,
    pub room: Room,
}

impl<'a> Selection<'a> {
    /// Keeps the recent part, the system's items, the host's summary and the attachments that cannot be recalled.
    /// The user's own images stay too, until the request has no room for them.
    pub(super) fn recent(next: &NextRequest<'a>, pressure: Option<Reason>) -> Self {
        let (state, items) = (next.state, next.state.items());
        let room = Room::of(next, pressure);
        let recent = start_of_recent_part(items, &room);
        let mut selection =
            Self { state, items, stays: vec![false; items.len()], needs: needs(items), recent, room };
        if state.is_between_turns() && selection.is_chained_to_much() {
            selection.recent =
                items.iter().rposition(|item| item.kind == ItemKind::Assistant).map_or(0, |last| last + 1);
        }
        for (index, item) in items.iter().enumerate() {
            let always = match item.kind {
                ItemKind::System => true,
                ItemKind::Summary => item.id.is_some(),
                ItemKind::User => item.images.is_some() && pressure.is_none(),
                _ => false,
            };
            if always || item.is_pinned() || (index >= selection.recent && !item.is_from_governor()) {
                selection.keep(index, u64::MAX);
            }
        }
        selection
    }

    /// Whether the recent part is paired with more older text than there is room for. That happens when each reply holds
    /// the result of a hosted call in the one before. The outline quotes the last answer, so the whole chain can leave.
    fn is_chained_to_much(&mut self) -> bool {
        let paired =
            (self.recent..self.items.len()).filter(|&index| !self.items[index].paired_with.is_empty());
        for index in paired.collect::<Vec<_>>() {
            self.keep(index, u64::MAX);
        }
        let older = self.items.iter().zip(&self.stays).take(self.recent).filter(|(_, stays)| **stays);
        let bytes: u64 = older.map(|(item, _)| item.context_bytes()).sum();
        self.stays.fill(false);
        bytes > self.room.recent
    }

    /// Also keeps the older items that the agent is likely to need, and those that could not be recalled.
    pub(super) fn keep_what_is_needed(&mut self, texts: &mut Texts<'_>) {
        let policy = &self.state.setup().policy;
        let mut edited = BTreeSet::new();
        let must_stay = must_stay::find(self.state, texts);
        let (mut calls_seen, mut views, mut in_use) = (BTreeSet::new(), Vec::new(), BTreeSet::new());
        for (index, item) in self.items.iter().enumerate().rev().filter(|(_, item)| !item.is_from_governor())
        {
            if is_irreplaceable(item, texts) || must_stay.contains(&item.no) {
                self.keep(index, u64::MAX);
            }
            let Some(origin) = item.origin.as_ref().filter(|origin| !origin.is_error) else { continue };
            let input = texts.arguments(&origin.input);
            let call = ToolCall::new(policy, &origin.tool, &input);
            let files: Vec<_> = call.files().into_iter().map(str::to_owned).collect();
            if self.state.age_of(item) <= self.room.working_age.into() {
                in_use.extend(files.iter().cloned());
                edited.extend(files.iter().filter(|_| call.edits_files()).cloned());
            }
            if item.stub.is_some() || !calls_seen.insert((&origin.tool, origin.input)) {
                continue;
            }
            let is_wanted =
                item.was_refetched && self.state.age_of(item) < policy.evicting.recalled_age.into();
            if is_wanted && item.images.is_none() {
                self.keep(index, u64::MAX);
            } else if item.images.is_none() {
                views.push((index, files));
            }
        }
        for (names, mut room) in [(edited, self.room.edited_files), (in_use, self.room.files)] {
            for (index, _) in views.iter().filter(|(_, files)| files.iter().any(|file| names.contains(file)))
            {
                room -= self.keep(*index, room);
            }
        }
        self.keep_targets_of_inherited_markers(texts);
    }

    /// A marker that was made in another session may point to any item that came with it.
    fn keep_targets_of_inherited_markers(&mut self, texts: &mut Texts<'_>) {
        let has_marker = |&index: &usize| {
            let item = &self.items[index];
            let text = item.shown().filter(|_| item.inherited && self.stays[index]);
            text.is_some_and(|text| texts.get(&text).ok().is_none_or(|text| marker::may_point_back(&text)))
        };
        let last = (0..self.items.len()).rfind(has_marker).unwrap_or(0);
        for index in (0..last).filter(|&index| self.items[index].inherited).collect::<Vec<_>>() {
            self.keep(index, u64::MAX);
        }
    }

    /// Keeps an item and all that it needs, if that adds at most `room` bytes. Returns the bytes added.
    fn keep(&mut self, index: usize, room: u64) -> u64 {
        let (mut added, mut waiting) = (Vec::new(), vec![index]);
        while let Some(index) = waiting.pop() {
            if !std::mem::replace(&mut self.stays[index], true) {
                added.push(index);
                waiting.extend(&self.needs[index]);
            }
        }
        let bytes = added.iter().map(|&index| self.items[index].context_bytes()).sum();
        if bytes <= room {
            return bytes;
        }
        added.into_iter().for_each(|index| self.stays[index] = false);
        0
    }

    pub(super) fn staying(&self) -> impl Iterator<Item = &'a ViewItem> {
        self.items.iter().zip(&self.stays).filter_map(|(item, stays)| stays.then_some(item))
    }

    pub(super) fn leaving(&self) -> impl DoubleEndedIterator<Item = &'a ViewItem> {
        self.items.iter().zip(&self.stays).filter_map(|(item, stays)| (!stays).then_some(item))
    }

    /// The items that the outline tells of, in the host's order: all that are no longer visible. The older ones
    /// that stay are there too, so that the order of events is clear.
    pub(super) fn outlined(&self) -> impl Iterator<Item = &'a ViewItem> {
        let in_full = self.items.iter().zip(&self.stays).enumerate().filter(|&(index, (item, &stays))| {
            stays && (index >= self.recent || matches!(item.kind, ItemKind::System | ItemKind::Summary))
        });
        let in_full: BTreeSet<_> = in_full.map(|(_, (item, _))| item.no).collect();
        self.state.history().filter(move |item| !in_full.contains(&item.no))
    }

    /// The names of the items that stay; `None` if the host gave one of them no name by which to keep it.
    pub(super) fn kept(&self) -> Option<Vec<ItemId>> {
        let by_name = self.staying().filter(|item| item.kind != ItemKind::System || item.id.is_some());
        by_name.map(|item| item.id.clone()).collect()
    }

    /// For how many requests the leaving text has been older than the recent part, on average.
    pub(super) fn requests_carried(&self) -> u64 {
        let recent_age = self.items.get(self.recent).map_or(0, |item| self.state.age_of(item));
        let (mut bytes, mut byte_ages, mut replies) = (0, 0, 0);
        for (item, stays) in self.items.iter().zip(&self.stays).take(self.recent).rev() {
            if !stays && !item.is_from_governor() {
                // A history that was copied or resumed has had requests that this session never saw. Its replies show them.
                let age = self.state.age_of(item).saturating_sub(recent_age).max(replies);
                bytes += item.context_bytes();
                byte_ages += item.context_bytes() * age;
            }
            replies += u64::from(item.kind == ItemKind::Assistant);
        }
        byte_ages.checked_div(bytes).unwrap_or(0)
    }
}

/// The outline cannot quote a text that the user has erased. Erased calls and results leave all the same, or the context
/// could only grow. Prompts, answers and possible refusals are small, and the agent cannot do without them.
fn is_irreplaceable(item: &ViewItem, texts: &Texts<'_>) -> bool {
    let is_needed = match &item.origin {
        Some(origin) => origin.is_error && item.text_bytes() <= must_stay::SHORT_FAILURE_BYTES,
        None => item.call_bytes == 0,
    };
    is_needed && item.text.is_some_and(|text| !texts.exists(&text))
}

/// The recent part begins with a prompt or a reply, and holds at least the last reply and what follows it.
fn start_of_recent_part(items: &[ViewItem], room: &Room) -> usize {
    let mut start = items.iter().rposition(|item| item.kind == ItemKind::Assistant).unwrap_or(0);
    let (mut bytes, mut images, mut steps) = (0, ImageLoad::default(), 0);
    for (index, item) in items.iter().enumerate().rev().filter(|(_, item)| item.kind != ItemKind::System) {
        (bytes, images) = (bytes + item.context_bytes(), images.with(item));
        let fits = bytes <= if steps < room.steps { room.limit } else { room.recent };
        if !fits || images.exceeds(2) || item.kind == ItemKind::Outline {
            break;
        }
        if matches!(item.kind, ItemKind::User | ItemKind::Assistant) {
            start = start.min(index);
        }
        steps += u32::from(item.kind == ItemKind::Assistant);
    }
    start
}

/// A reply and its results stay together, as do items that share a name or are paired. A marker needs what it points to.
/// A program's run spans several replies, so a result that went to a program also stays with the next one. An answer
/// needs the prompt after it, because some providers reject two replies in a row.
fn needs(items: &[ViewItem]) -> Vec<Vec<usize>> {
    let mut needs = vec![Vec::new(); items.len()];
    let mut program_result = None;
    let mut by_number = BTreeMap::<ItemNo, usize>::new();
    let mut by_name = BTreeMap::new();
    let mut callers = BTreeMap::new();
    let mut last_reply = None;
    let mut unanswered_reply: Option<usize> = None;
    for (index, item) in items.iter().enumerate().filter(|(_, item)| !item.is_from_governor()) {
        match item.kind {
            ItemKind::Assistant => unanswered_reply = Some(index),
            ItemKind::Result => unanswered_reply = None,
            ItemKind::User => {
                if let Some(reply) = unanswered_reply.take() {
                    needs[reply].push(index);
                }
            }
            _ => {}
        }
        let mut same_run = None;
        if item.kind == ItemKind::Assistant {
            same_run = program_result.take();
            last_reply = Some(index);
            callers.extend(item.calls.iter().map(|call| (&call.call, index)));
        }
        let caller =
            item.origin.as_ref().and(item.id.as_ref()).and_then(|id| callers.get(id).copied().or(last_reply));
        let same_named = item.id.as_ref().and_then(|id| by_name.insert(id, index));
        program_result = item.for_program.then_some(index).or(program_result);
        let partners = item.paired_with.iter().filter_map(|name| by_name.get(name).copied());
        for other in [caller, same_named, same_run].into_iter().flatten().chain(partners) {
            needs[index].push(other);
            needs[other].push(index);
        }
        needs[index].extend(item.relies_on().filter_map(|target| by_number.get(&target)));
        by_number.insert(item.no, index);
    }
    needs
}
