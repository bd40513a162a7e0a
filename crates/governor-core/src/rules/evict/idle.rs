//! Which results the agent has finished with.

use std::collections::BTreeSet;

use super::stub;
use crate::calls::{ActionKind, FilePath};
use crate::decision::{Evictee, Reason};
use crate::lookup::Lookup;
use crate::rules::call_reader::CallReader;
use crate::rules::latest_words::LatestWords;
use crate::rules::{marker, must_stay};
use crate::state::{ItemNo, ViewItem};
use crate::text::{MissingText, TextRef, Texts};
use crate::{ItemId, State};

/// A stub must be this much smaller than its result.
const MIN_GAIN_BYTES: u64 = 48;

/// A result that can leave.
pub(super) struct Candidate<'a> {
    call: &'a ItemId,
    reason: Reason,
    original: TextRef,
    pub item: &'a ViewItem,
    pub stub: String,
}

impl Candidate<'_> {
    pub(super) fn evictee(&self, texts: &mut Texts<'_>) -> Evictee {
        Evictee {
            call: self.call.clone(),
            reason: self.reason,
            before: self.original,
            after: texts.put(&self.stub),
        }
    }
}

/// Which results an eviction is about.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    /// Those that are old, and whose files are no longer in use.
    Idle,
    /// These, which have outlasted a condensing only because another result of their reply has.
    Neighbours(&'a [ItemId]),
}

/// The results that are old enough to be considered.
pub(super) fn old(state: &State) -> impl Iterator<Item = &ViewItem> {
    state.view().recent().iter().filter(|item| is_old(state, item))
}

fn is_old(state: &State, item: &ViewItem) -> bool {
    let tuning = &state.setup().policy.evicting;
    let min_age = tuning.min_age.max(if item.was_refetched { tuning.recalled_age } else { 1 }).max(1);
    item.can_have_stub() && state.age_of(item) >= min_age.into()
}

/// The results that can leave together, oldest first. No marker that stays points to any of them.
pub(super) fn choose<'a>(
    state: &'a State,
    wanted: Wanted<'_>,
    texts: &mut Texts<'_>,
) -> Result<Vec<Candidate<'a>>, MissingText> {
    let tuning = &state.setup().policy.evicting;
    let must_stay = must_stay::find(state, texts);
    let words = LatestWords::of(state, texts);
    let reader = CallReader::new(state);
    let mut later = LaterResults::default();
    let mut chosen = Vec::new();
    for item in state.view().recent().iter().rev() {
        let (Some(id), Some(origin), Some(original)) = (&item.id, &item.origin, item.text) else { continue };
        // An effect can only name the latest call with an id.
        let is_addressable = later.ids.add(id);
        let is_superseded = !origin.is_error && !later.calls.add((&origin.tool, origin.input));
        if item.stub.is_some() {
            continue;
        }
        let Some(reading) = reader.read_result(item, texts) else { continue };
        let age = state.age_of(item);
        let is_in_use = |path: &FilePath| {
            age < tuning.file_age.into() || later.files.contains(path.name()) || words.mention(path)
        };
        let is_wanted = match wanted {
            Wanted::Neighbours(neighbours) => neighbours.contains(id) && item.can_have_stub(),
            Wanted::Idle if reading.action.kind == ActionKind::Edit || is_superseded => is_old(state, item),
            Wanted::Idle => is_old(state, item) && !reading.action.paths().any(is_in_use),
        };
        if age <= tuning.working_age.into() {
            later.files.extend(reading.action.paths().map(|path| path.name().to_owned()));
        }
        let must_stay = must_stay.contains(&item.no) || must_stay::short_failure(item, texts).is_some();
        // What has been forgotten could not be recalled, so it stays.
        let is_stored = || [original].iter().chain(&item.shown()).all(|text| texts.exists(text));
        if is_wanted && is_addressable && !must_stay && !later.points_to(item) && is_stored() {
            let stub = stub::write(state, origin, &original, &reading, texts)?;
            // A pointer leaves even for no gain, so that its target can.
            let size = if item.points_to().is_empty() { item.shown_bytes() } else { original.bytes };
            if stub.len() as u64 + MIN_GAIN_BYTES < size {
                let reason = if is_superseded { Reason::Superseded } else { Reason::Idle };
                chosen.push(Candidate { call: id, reason, item, original, stub });
                continue;
            }
        }
        later.targets.extend(item.points_to());
        later.inherited_marker |=
            item.inherited && texts.get(&original).ok().is_none_or(|text| marker::may_point_back(&text));
    }
    chosen.reverse();
    Ok(chosen)
}

/// What the results after an item say about it.
#[derive(Default)]
struct LaterResults<'a> {
    ids: Lookup<&'a ItemId, ()>,
    calls: Lookup<(&'a str, TextRef), ()>,
    /// The files that the latest calls showed or changed.
    files: BTreeSet<String>,
    /// The items that the markers of those that stay point to.
    targets: BTreeSet<ItemNo>,
    /// One that stays has markers from another session, which may point to any inherited item.
    inherited_marker: bool,
}

impl LaterResults<'_> {
    fn points_to(&self, item: &ViewItem) -> bool {
        self.targets.contains(&item.no) || (item.inherited && self.inherited_marker)
    }
}
