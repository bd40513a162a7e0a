//! Which items stay when the context is condensed.

use std::collections::{BTreeMap, BTreeSet};

use super::pressure::ImageLoad;
use super::room::Room;
use super::timeline::Call;
use crate::decision::Reason;
use crate::ids::ItemId;
use crate::lookup::Lookup;
use crate::rules::next_request::NextRequest;
use crate::rules::{evict, marker};
use crate::state::{ItemKind, State, ViewItem};
use crate::text::Texts;
use crate::units::ItemNo;

/// The visible items, each marked as staying or leaving. Items are named by their index in [`State::items`].
pub(super) struct Selection<'a> {
    state: &'a State,
    items: &'a [ViewItem],
    stays: Vec<bool>,
    /// The items that stay for their own sake, and not only because another one does.
    is_wanted: Vec<bool>,
    /// Whether the other results that stay may give way to stubs.
    stubs_neighbours: bool,
    /// A reply's reasoning is invalid once the history before it has changed.
    binds_reasoning: bool,
    by_number: Lookup<ItemNo, usize>,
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
        let state = next.state;
        let items = state.items();
        let room = Room::of(next, pressure);
        let keeps_bound_reasoning =
            state.profile(next.model).needs_reasoning && state.binds_reasoning(next.model);
        let own_items = items.iter().enumerate().filter(|(_, item)| !item.is_from_governor());
        let mut selection = Self {
            state,
            items,
            stays: vec![false; items.len()],
            is_wanted: vec![false; items.len()],
            stubs_neighbours: evict::is_allowed(state) && !keeps_bound_reasoning,
            binds_reasoning: state.binds_reasoning(next.model),
            by_number: own_items.map(|(index, item)| (item.no, index)).collect(),
            needs: needs(items),
            recent: start_of_recent_part(next, &room),
            room,
        };
        // When each reply holds the result of a hosted call in the one before, keeping the last would keep them all. The
        // outline has the last answer word for word, so the whole chain can leave.
        if state.is_between_turns() && selection.older_bytes_paired_with_recent_part() > room.recent {
            selection.recent =
                items.iter().rposition(|item| item.kind == ItemKind::Assistant).map_or(0, |last| last + 1);
        }
        for (index, item) in items.iter().enumerate() {
            let always = match item.kind {
                ItemKind::System => item.is_lasting_system_text(),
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

    fn older_bytes_paired_with_recent_part(&self) -> u64 {
        let paired =
            (self.recent..self.items.len()).filter(|&index| !self.items[index].paired_with.is_empty());
        let older = self.needed_by(paired.collect()).into_iter().filter(|&index| index < self.recent);
        older.map(|index| self.items[index].context_bytes()).sum()
    }

    /// A marker that was made in another session may point to any item that came with it.
    pub(super) fn keep_targets_of_inherited_markers(&mut self, texts: &mut Texts<'_>) {
        let has_marker = |&index: &usize| {
            let item = &self.items[index];
            item.inherited
                && self.stays[index]
                && item.shown().is_some_and(|text| {
                    texts.get(&text).ok().is_none_or(|text| marker::may_point_back(&text))
                })
        };
        let last = (0..self.items.len()).rfind(has_marker).unwrap_or(0);
        for index in (0..last).filter(|&index| self.items[index].inherited).collect::<Vec<_>>() {
            self.keep(index, u64::MAX);
        }
    }

    /// A host's reminder in a result must stay, but a tool may have forged it. So it must not move to the user's side, and
    /// the latest result with each such text keeps its place, if only as a stub.
    pub(super) fn keep_places_of_reminders(&mut self) {
        let with_reminders =
            self.items.iter().enumerate().filter_map(|(index, item)| Some((item.reminders?, index)));
        let latest: BTreeMap<_, _> = with_reminders.collect();
        for index in self.needed_by(latest.into_values().collect()) {
            self.stays[index] = true;
        }
    }

    /// Keeps a visible item and all that it needs, if that adds at most `room` bytes. Returns the bytes added.
    pub(super) fn keep_whole(&mut self, item: &ViewItem, room: u64) -> u64 {
        self.by_number.get(&item.no).copied().map_or(0, |index| self.keep(index, room))
    }

    fn keep(&mut self, index: usize, room: u64) -> u64 {
        let added = self.needed_by(vec![index]);
        let wanted = self.with_targets_of_markers(index);
        let mut bytes: u64 = added.iter().map(|&index| self.bytes_as_kept(index)).sum();
        bytes += wanted
            .iter()
            .map(|&index| self.items[index].context_bytes() - self.bytes_as_kept(index))
            .sum::<u64>();
        let is_optional = room < u64::MAX;
        if bytes > room || (is_optional && added.iter().any(|&index| self.would_be_stale(index))) {
            return 0;
        }
        for index in added {
            self.stays[index] = true;
        }
        for index in wanted {
            self.is_wanted[index] = true;
        }
        bytes
    }

    /// These items and all that they need, apart from those that stay already.
    fn needed_by(&self, mut waiting: Vec<usize>) -> BTreeSet<usize> {
        let mut needed = BTreeSet::new();
        while let Some(index) = waiting.pop() {
            if !self.stays[index] && needed.insert(index) {
                waiting.extend(&self.needs[index]);
            }
        }
        needed
    }

    /// An item and all whose text it stands for, apart from those that are wanted already.
    fn with_targets_of_markers(&self, index: usize) -> BTreeSet<usize> {
        let mut wanted = BTreeSet::new();
        let mut waiting = vec![index];
        while let Some(index) = waiting.pop() {
            if !self.is_wanted[index] && wanted.insert(index) {
                waiting.extend(
                    self.items[index].points_to().iter().filter_map(|target| self.by_number.get(target)),
                );
            }
        }
        wanted
    }

    /// Whether this reply would keep reasoning that the condensing makes invalid.
    fn would_be_stale(&self, index: usize) -> bool {
        self.binds_reasoning && self.items[index].needs_reasoning
    }

    /// Whether the recent part has such a reply. An older one stays only if it must stay for good, so waiting would not help.
    pub(super) fn keeps_stale_reasoning(&self) -> bool {
        (self.recent..self.items.len()).any(|index| self.stays[index] && self.would_be_stale(index))
    }

    pub(super) fn bytes_freed_by_stubs(&self) -> u64 {
        self.neighbours().map(|item| item.shown_bytes() - evict::STUB_BYTES).sum()
    }

    fn becomes_stub(&self, index: usize) -> bool {
        let item = &self.items[index];
        self.stubs_neighbours
            && !self.is_wanted[index]
            && item.can_have_stub()
            && item.shown_bytes() > 2 * evict::STUB_BYTES
    }

    fn bytes_as_kept(&self, index: usize) -> u64 {
        if self.becomes_stub(index) { evict::STUB_BYTES } else { self.items[index].context_bytes() }
    }

    /// The results that stay only because another one does, and may give way to stubs.
    pub(super) fn neighbours(&self) -> impl Iterator<Item = &'a ViewItem> {
        (0..self.items.len())
            .filter(|&index| self.stays[index] && self.becomes_stub(index))
            .map(|index| &self.items[index])
    }

    /// Whether the model will still see the arguments of a call.
    pub(super) fn shows_call(&self, call: &Call<'_>) -> bool {
        self.by_number.get(&call.made_in.no).is_some_and(|&index| self.stays[index])
    }

    /// Whether the model will still see a result, and not only its stub.
    pub(super) fn shows_whole(&self, result: &ViewItem) -> bool {
        let index = self.by_number.get(&result.no);
        result.stub.is_none() && index.is_some_and(|&index| self.stays[index] && !self.becomes_stub(index))
    }

    /// The newest of the host's items that the model will no longer see.
    pub(super) fn last_item_gone(&self) -> ItemNo {
        let gone =
            self.leaving().filter(|item| !item.is_from_governor()).chain(self.state.view().last_condensed());
        let listed = self.state.listings().last().map(|listing| listing.last_item);
        gone.map(|item| item.no).chain(listed).max().unwrap_or_default()
    }

    /// The size of all that the outline will stand for.
    pub(super) fn bytes_gone(&self) -> u64 {
        self.state.view().hidden_bytes() + self.leaving().map(ViewItem::context_bytes).sum::<u64>()
    }

    fn staying(&self) -> impl Iterator<Item = &'a ViewItem> {
        self.items.iter().zip(&self.stays).filter_map(|(item, stays)| stays.then_some(item))
    }

    pub(super) fn leaving(&self) -> impl DoubleEndedIterator<Item = &'a ViewItem> {
        self.items.iter().zip(&self.stays).filter_map(|(item, stays)| (!stays).then_some(item))
    }

    /// The names of the items that stay; `None` if the host gave one of them no name by which to keep it.
    pub(super) fn kept(&self) -> Option<Vec<ItemId>> {
        let by_name = self.staying().filter(|item| item.kind != ItemKind::System || item.id.is_some());
        by_name.map(|item| item.id.clone()).collect()
    }

    /// For how many requests the leaving text has been older than the recent part, on average.
    pub(super) fn requests_carried(&self) -> u64 {
        requests_carried(self.state, self.recent, |index| self.stays[index])
    }
}

fn requests_carried(state: &State, recent: usize, stays: impl Fn(usize) -> bool) -> u64 {
    let items = state.items();
    let recent_age = items.get(recent).map_or(0, |item| state.age_of(item));
    let mut bytes = 0;
    let mut byte_ages = 0;
    let mut replies = 0;
    for (index, item) in items.iter().enumerate().take(recent).rev() {
        if !stays(index) && !item.is_from_governor() {
            // A history that was copied or resumed has had requests that this session never saw. Its replies show them.
            let age = state.age_of(item).saturating_sub(recent_age).max(replies);
            bytes += item.context_bytes();
            byte_ages += item.context_bytes() * age;
        }
        replies += u64::from(item.kind == ItemKind::Assistant);
    }
    byte_ages.checked_div(bytes).unwrap_or(0)
}

/// All that is older than the recent part of a turn. It is the most that a [`Selection`] lets go, and far quicker to find.
pub(super) struct OlderPart {
    pub bytes: u64,
    /// See [`Selection::requests_carried`].
    pub requests_carried: u64,
}

impl OlderPart {
    pub(super) fn of(next: &NextRequest<'_>, pressure: Option<Reason>) -> Self {
        let state = next.state;
        let recent = start_of_recent_part(next, &Room::of(next, pressure));
        let staying = state.items()[recent..].iter().filter(|item| !item.is_from_governor());
        Self {
            bytes: state.view().shown_bytes().saturating_sub(staying.map(ViewItem::context_bytes).sum()),
            requests_carried: requests_carried(state, recent, |_| false),
        }
    }
}

/// The recent part is the latest steps, after the last reply whose reasoning a condensing would make invalid.
fn start_of_recent_part(next: &NextRequest<'_>, room: &Room) -> usize {
    let items = next.state.items();
    let start = start_of_latest_steps(items, room);
    if !next.state.binds_reasoning(next.model) {
        return start;
    }
    let Some(last_bound) = items.iter().rposition(|item| item.needs_reasoning) else { return start };
    let begins_step = |&index: &usize| matches!(items[index].kind, ItemKind::User | ItemKind::Assistant);
    start.max((last_bound + 1..items.len()).find(begins_step).unwrap_or(0))
}

/// They begin with a prompt or a reply, and hold at least the last reply and what follows it.
fn start_of_latest_steps(items: &[ViewItem], room: &Room) -> usize {
    let mut start = items.iter().rposition(|item| item.kind == ItemKind::Assistant).unwrap_or(0);
    let mut bytes = 0;
    let mut images = ImageLoad::default();
    let mut steps = 0;
    for (index, item) in items.iter().enumerate().rev().filter(|(_, item)| !item.is_lasting_system_text()) {
        bytes += item.context_bytes();
        images = images.with(item);
        let fits = bytes <= if steps < room.steps { room.latest_steps } else { room.recent };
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
    let mut by_number = Lookup::<ItemNo, usize>::default();
    let mut by_name = Lookup::default();
    let mut callers = Lookup::default();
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
            for call in &item.calls {
                callers.insert(&call.call, index);
            }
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
