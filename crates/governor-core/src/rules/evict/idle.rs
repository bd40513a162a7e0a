//! Which results the agent has finished with.

use std::collections::BTreeSet;

use crate::decision::{Evictee, Reason};
use crate::policy::ToolKind;
use crate::rules::recall_hint::RecallHint;
use crate::rules::{marker, must_stay};
use crate::state::{ItemNo, ViewItem};
use crate::text::{MissingText, TextRef, Texts};
use crate::tools::ToolCall;
use crate::{ItemId, State};

/// A stub must be this much smaller than its result, before it quotes anything.
const MIN_GAIN_BYTES: u64 = 48;
/// How much of a command a stub names.
const COMMAND_BYTES: usize = 24;

/// A result that can leave.
pub(super) struct Candidate<'a> {
    pub call: &'a ItemId,
    pub reason: Reason,
    pub item: &'a ViewItem,
    pub original: TextRef,
    /// How its stub begins. That much is smaller than the original.
    pub heading: String,
    /// It is the output of a command that does more than show files, or a failure.
    pub is_command: bool,
}

impl Candidate<'_> {
    pub(super) fn evictee(&self, stub: TextRef) -> Evictee {
        Evictee { call: self.call.clone(), reason: self.reason, before: self.original, after: stub }
    }
}

/// The results that are old enough to be considered.
pub(super) fn old(state: &State) -> impl Iterator<Item = &ViewItem> {
    state.view().recent().iter().filter(|item| is_old(state, item))
}

fn is_old(state: &State, item: &ViewItem) -> bool {
    let tuning = &state.setup().policy.evicting;
    let min_age =
        u64::from(tuning.min_age.max(if item.was_refetched { tuning.recalled_age } else { 1 }).max(1));
    let can_have_stub = !item.is_pinned() && item.images.is_none() && !item.for_program;
    item.origin.is_some() && item.stub.is_none() && can_have_stub && state.age_of(item) >= min_age
}

/// The results that can leave together, oldest first. No marker that stays points to any of them.
pub(super) fn choose<'a>(state: &'a State, texts: &mut Texts<'_>) -> Result<Vec<Candidate<'a>>, MissingText> {
    let tuning = &state.setup().policy.evicting;
    let must_stay = must_stay::find(state, texts);
    let (mut later, mut chosen) = (LaterResults::default(), Vec::new());
    for item in state.view().recent().iter().rev() {
        let (Some(id), Some(origin), Some(original)) = (&item.id, &item.origin, item.text) else { continue };
        // An effect can only name the latest call with an id.
        let addressable = later.ids.insert(id);
        let superseded = !origin.is_error && !later.calls.insert((&origin.tool, origin.input));
        if item.stub.is_some() {
            continue;
        }
        let input = texts.arguments(&origin.input);
        let call = ToolCall::new(&state.setup().policy, &origin.tool, &input);
        let (files, age) = (call.files(), state.age_of(item));
        let in_use = |file: &&str| age < tuning.file_age.into() || later.files.contains(*file);
        let needed = must_stay.contains(&item.no)
            || must_stay::short_failure(item, texts).is_some()
            || (call.kind != ToolKind::Edit && !superseded && files.iter().any(in_use));
        let is_command = origin.is_error || (call.kind == ToolKind::Shell && files.is_empty());
        if age <= tuning.working_age.into() {
            later.files.extend(files.into_iter().map(str::to_owned));
        }
        let is_idle = addressable && is_old(state, item) && !needed && !later.points_to(item);
        // What has been forgotten could not be recalled, so it stays.
        if is_idle && [original].iter().chain(&item.shown()).all(|text| texts.get(text).is_ok()) {
            let heading = heading(state, &call, origin.is_error, &original, texts)?;
            // A pointer leaves even for no gain, so that its target can.
            let size = if item.points_to().is_empty() { item.shown_bytes() } else { original.bytes };
            if heading.len() as u64 + MIN_GAIN_BYTES < size {
                let reason = if superseded { Reason::Superseded } else { Reason::Idle };
                chosen.push(Candidate { call: id, reason, item, original, heading, is_command });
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

/// How a stub begins, without the closing bracket.
fn heading(
    state: &State,
    call: &ToolCall<'_>,
    failed: bool,
    original: &TextRef,
    texts: &mut Texts<'_>,
) -> Result<String, MissingText> {
    let recall = RecallHint::new(state.setup(), original, texts)?.to(None);
    // The call stands just before its stub, so a few words of a command are enough.
    let what = if call.kind == ToolKind::Shell { call.short_label(COMMAND_BYTES) } else { call.label() };
    Ok(format!("[evicted {}{what}, {} bytes; {recall}", if failed { "failed " } else { "" }, original.bytes))
}

/// What the results after an item say about it.
#[derive(Default)]
struct LaterResults<'a> {
    ids: BTreeSet<&'a ItemId>,
    calls: BTreeSet<(&'a str, TextRef)>,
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
