//! A result that equals a visible one becomes a pointer to it.

use super::marker::{Gap, GapCause};
use super::naming::EarlierCall;
use super::new_result::{NewResult, Shortened};
use crate::calls::wrapper;
use crate::decision::Reason;
use crate::policy::ToolKind;
use crate::state::ViewItem;
use crate::text::{MissingText, Texts};

/// A result of this size is worth a pointer, however few lines it has.
const LARGE_BYTES: usize = 1_000;

pub(super) fn shorten(new: &NewResult<'_>, texts: &mut Texts<'_>) -> Result<Option<Shortened>, MissingText> {
    let applies = match new.call.kind {
        ToolKind::Read | ToolKind::Search | ToolKind::Store | ToolKind::Artifact => true,
        // A phase that turns Overlap off wants its commands' output whole.
        ToolKind::Shell => new.policy.overlap,
        _ => false,
    };
    Ok(if new.policy.dedup && applies { pointer(new, texts) } else { None })
}

fn pointer(new: &NewResult<'_>, texts: &mut Texts<'_>) -> Option<Shortened> {
    let shows_it = |item: &&ViewItem| is_equal(new, item) && item.shortened_by().is_none();
    let target = new.state.pointer_targets().find(shows_it)?;
    let earlier = EarlierCall::of(target, new, texts)?;
    let is_repeat = *earlier.label == new.call.long_label();
    let markers = new.policy.markers;
    let is_unchanged = is_repeat && earlier.same_named.iter().all(|later| is_equal(new, later));
    let why = match is_unchanged {
        true if is_only_outcome(new, target) => {
            format!("unchanged since the earlier {}", earlier.label)
        }
        true if earlier.same_named.is_empty() => format!("unchanged since the last {}", earlier.label),
        // Tests that pass, fail and pass again must not read as still failing.
        false if is_repeat && new.call.kind == ToolKind::Shell => return None,
        _ => format!("identical to {}", earlier.name()?),
    };
    let bytes = if new.call.kind == ToolKind::Shell { wrapper::output(new.text) } else { 0..new.text.len() };
    let gap = Gap { bytes, why: GapCause::Because(why) };
    let is_record = matches!(new.call.kind, ToolKind::Store | ToolKind::Artifact);
    let mut pointer = new.leave_out(new.text, std::slice::from_ref(&gap), Reason::Unchanged)?;
    pointer.sources.push(target.no);
    let gone = &new.text[gap.bytes];
    let saved = new.text.len().checked_sub(pointer.text.len())?;
    let is_long = gone.lines().count() >= markers.min_lines as usize || gone.len() >= LARGE_BYTES;
    if !(is_record || (is_long && markers.repays(gone.len(), gone.len().saturating_sub(saved)))) {
        return None;
    }
    // The pointers in between lead to the target, so they must stay as long as this one.
    let relied_on = if is_unchanged { &mut pointer.sources } else { &mut pointer.calls };
    relied_on.extend(earlier.same_named.iter().map(|later| later.no));
    Some(pointer)
}

/// The same text after a failure is another outcome.
fn is_equal(new: &NewResult<'_>, item: &ViewItem) -> bool {
    item.text == Some(new.result.text) && item.origin.as_ref().is_some_and(|origin| !origin.is_error)
}

/// Whether the same call as now made `target`, and has made no other visible result.
fn is_only_outcome(new: &NewResult<'_>, target: &ViewItem) -> bool {
    let is_same_call = |item: &ViewItem| {
        item.origin
            .as_ref()
            .is_some_and(|origin| (&origin.tool, origin.input) == (&new.result.tool, new.result.input))
    };
    is_same_call(target)
        && new.state.view().recent().iter().all(|item| !is_same_call(item) || is_equal(new, item))
}
