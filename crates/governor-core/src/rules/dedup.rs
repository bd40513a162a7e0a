//! A result that equals a visible one becomes a pointer to it.

use super::arrival::{Arrival, Shortened};
use crate::decision::Reason;
use crate::policy::ToolKind;
use crate::state::Item;
use crate::text::{MissingText, Texts};

pub(super) fn shorten(new: &Arrival<'_>, texts: &mut Texts<'_>) -> Result<Option<Shortened>, MissingText> {
    let applies = match new.call.kind {
        ToolKind::Read | ToolKind::Search | ToolKind::Store | ToolKind::Artifact => true,
        // A phase that turns Overlap off wants its commands' output whole.
        ToolKind::Shell => new.policy.overlap,
        _ => false,
    };
    if !(new.policy.dedup && applies) {
        return Ok(None);
    }
    let shows_it = |item: &&Item| item.text == Some(new.result.text) && item.shortened_by().is_none();
    let Some(target) = new.state.context.pointer_targets().find(shows_it) else { return Ok(None) };

    let (label, earlier) = (new.call.label(), new.label_of(target, texts));
    let why = match label == earlier {
        true => format!("unchanged since the earlier {earlier}"),
        false => format!("identical to the earlier {earlier}"),
    };
    Ok(new
        .leave_out_all(why, Reason::Unchanged)
        .map(|pointer| Shortened { sources: vec![target.no], ..pointer }))
}
