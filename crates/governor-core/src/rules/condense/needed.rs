//! The older items that stay whole, because the agent is likely to need them. The more important get the room first.

use std::collections::{BTreeMap, BTreeSet};

use super::selection::Selection;
use super::timeline::{Call, Entry, Timeline};
use crate::calls::{EditKind, FilePath, FileRead, LoggedCall, Part, Status};
use crate::rules::latest_words::LatestWords;
use crate::rules::must_stay;
use crate::state::{ItemKind, State, ViewItem};
use crate::text::Texts;

/// A larger failure is mostly a log, and the outline has its reason.
const OPEN_FAILURE_BYTES: u64 = 12_000;

/// An older failure has been given up on.
const OPEN_FAILURE_AGE: u32 = 20;
/// A reply that names more files than this sums up the work, and does not say where it goes on.
const FEW_FILES: usize = 3;

pub(super) fn keep(
    state: &State,
    selection: &mut Selection<'_>,
    timeline: &Timeline<'_>,
    texts: &mut Texts<'_>,
) {
    let must_stay = must_stay::find(state, texts);
    let recalled_age = state.setup().policy.evicting.recalled_age;
    for item in state.items().iter().filter(|item| !item.is_from_governor()) {
        let is_asked_for = item.was_refetched
            && item.stub.is_none()
            && item.images.is_none()
            && state.age_of(item) < recalled_age.into();
        if must_stay.contains(&item.no) || is_asked_for || is_irreplaceable(item, texts) {
            selection.keep_whole(item, u64::MAX);
        }
    }
    selection.keep_places_of_reminders();
    if let Some(failure) = open_failure(state, timeline) {
        selection.keep_whole(failure, OPEN_FAILURE_BYTES.min(selection.room.limit / 8));
    }
    keep_views(state, selection, timeline, texts);
    selection.keep_targets_of_inherited_markers(texts);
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

/// The result of the latest command that has failed, unless it has passed since.
fn open_failure<'a>(state: &State, timeline: &Timeline<'a>) -> Option<&'a ViewItem> {
    let is_failed_command = |logged: &LoggedCall| {
        let action = logged.action();
        logged.has_status(Status::Failed) && action.command.is_some() && !action.is_read_only
    };
    let (index, call, logged) = timeline.logged_calls().rfind(|(_, _, logged)| is_failed_command(logged))?;
    let result = logged.waits.last().map_or(call, |&wait| &timeline.calls[wait]).result?;
    if state.age_of(result) <= OPEN_FAILURE_AGE.into() && !timeline.log.succeeded_later(index) {
        Some(result)
    } else {
        None
    }
}

/// Keeps the newest views of the files that are being edited, then of those that the latest words name, and then of
/// those that were used lately.
fn keep_views(state: &State, selection: &mut Selection<'_>, timeline: &Timeline<'_>, texts: &mut Texts<'_>) {
    let room = selection.room;
    let is_lately = |call: &Call<'_>| state.age_of(call.made_in) <= room.working_age.into();
    let latest: Vec<_> =
        timeline.logged_calls().filter(|(_, call, _)| is_lately(call)).map(|(_, _, logged)| logged).collect();
    let words = LatestWords::of(state, texts);
    let is_edited = |path: &FilePath| {
        latest.iter().flat_map(|call| &call.action().edits).any(|edit| edit.path.is_same_file(path))
    };
    let is_used = |path: &FilePath| {
        latest.iter().flat_map(|call| call.action().paths()).any(|used| used.is_same_file(path))
    };

    let views = newest_views(timeline);
    let named: BTreeSet<_> = views
        .iter()
        .flat_map(|(_, paths)| paths)
        .filter(|path| words.mention(path))
        .map(FilePath::name)
        .collect();
    let is_named = |path: &FilePath| {
        words.is_in_a_prompt(path) || (named.len() <= FEW_FILES && named.contains(path.name()))
    };
    let awaiting_use = read_for_this_turn(state, timeline);
    let mut keep_views_of = |is_wanted: &dyn Fn(&FilePath) -> bool, mut room: u64| {
        for (result, _) in views.iter().filter(|(_, paths)| paths.iter().any(is_wanted)) {
            room -= selection.keep_whole(result, room);
        }
    };
    keep_views_of(&is_edited, room.edited_files);
    keep_views_of(&is_named, room.named_files);
    keep_views_of(&|path| is_edited(path) || named.contains(path.name()), room.files);
    keep_views_of(&|path| is_used(path) || awaiting_use.contains(&path), room.files);
}

/// The last few files that were read in this turn, and not changed since. The agent may have yet to get to them.
fn read_for_this_turn<'a>(state: &State, timeline: &'a Timeline<'_>) -> Vec<&'a FilePath> {
    let is_prompt = |entry: &&Entry<'_>| entry.item().kind == ItemKind::User;
    let began = timeline.entries.iter().rfind(is_prompt).map(|prompt| prompt.item().no);
    let calls = timeline
        .logged_calls()
        .rev()
        .take_while(|(_, call, _)| Some(call.made_in.no) > began && !state.is_between_turns());
    let reads = calls
        .flat_map(|(index, _, logged)| logged.action().reads.iter().map(move |read| (index, &read.path)));
    reads
        .take(FEW_FILES)
        .filter(|(index, path)| !timeline.log.is_changed_after(path, *index))
        .map(|(_, path)| path)
        .collect()
}

/// The visible results that show lines which no later call shows, each with those files. The newest come first.
fn newest_views<'a>(timeline: &Timeline<'a>) -> Vec<(&'a ViewItem, Vec<FilePath>)> {
    let mut views = Vec::new();
    // What later calls show, by the name of the file.
    let mut later = BTreeMap::<String, Vec<FileRead>>::new();
    for (_, call, logged) in timeline.logged_calls().rev() {
        let Some(result) = call.result.filter(|result| !result.is_condensed()) else { continue };
        let mut shown = Vec::new();
        if !call.is_error() || logged.action().command.is_some() {
            shown.clone_from(&logged.action().reads);
        }
        for edit in logged.edits().filter(|edit| edit.kind != EditKind::Change) {
            let whole = FileRead { path: edit.path.clone(), part: Part::Whole };
            if edit.hunks.is_empty() {
                later.entry(whole.path.name().to_owned()).or_default().push(whole);
            } else {
                shown.push(whole);
            }
        }
        shown.retain(|read| {
            !later.get(read.path.name()).into_iter().flatten().any(|newer| newer.covers(read))
        });
        if !shown.is_empty() && result.stub.is_none() && result.images.is_none() {
            views.push((result, shown.iter().map(|read| read.path.clone()).collect()));
        }
        for read in shown {
            later.entry(read.path.name().to_owned()).or_default().push(read);
        }
    }
    views
}
