//! A result over its tool's budget is cut.

use std::ops::Range;

use super::marker::{Gap, GapCause};
use super::new_result::{NewResult, Shortened};
use super::{diagnostics, trim};
use crate::decision::Reason;
use crate::policy::ToolKind;
use crate::text::lines::split;
use crate::text::{LineRange, MissingText, Texts};

/// Fixed, so that a budget means the same from a session's first result to its last.
const BYTES_PER_TOKEN: usize = 4;

/// How much of one failure line is kept.
const FAILURE_LINE_BYTES: usize = 400;

/// The most bytes that this result may take.
pub(super) fn budget(new: &NewResult<'_>) -> Option<usize> {
    let (tool, budgets) = (new.call.tool.to_ascii_lowercase(), &new.policy.tool_budgets);
    let covering_tool = match new.call.kind {
        ToolKind::Read => "read",
        ToolKind::Shell => "bash",
        ToolKind::Search if !matches!(tool.as_str(), "ls" | "list" | "list_directory") => "bash",
        _ => &tool,
    };
    let tokens = budgets.get(&tool).or_else(|| budgets.get(covering_tool))?;
    Some((tokens.get() as usize).saturating_mul(BYTES_PER_TOKEN))
}

pub(super) fn shorten(new: &NewResult<'_>, _: &mut Texts<'_>) -> Result<Option<Shortened>, MissingText> {
    let Some(budget) = budget(new).filter(|&budget| new.text.len() > budget && trim::record(new).is_none())
    else {
        return Ok(None);
    };
    let longest_hint = new.recall.to(Some(LineRange(new.result.text.bytes, new.result.text.bytes)));
    let marker_len = longest_hint.len() + "\n[00000000 lines left out; ]\n".len();
    let gaps = match new.call.kind {
        ToolKind::Read => vec![after_head(new, budget.saturating_sub(marker_len + 40))],
        _ => between_ends(new.text, budget.saturating_sub(marker_len), marker_len),
    };
    Ok(new.leave_out(new.text, &gaps, Reason::OverBudget))
}

/// Keeps the whole lines that fit, and says where to read on.
fn after_head(new: &NewResult<'_>, room: usize) -> Gap {
    let text = new.text;
    let fits = &text[..text.floor_char_boundary(room)];
    let Some(end) = fits.rfind('\n').map(|at| at + 1) else {
        return Gap { bytes: fits.len()..text.len(), why: GapCause::Cut };
    };
    let numbered = |part| split(part).next().and_then(|line| line.number).map(u64::from);
    let first = new.call.input["offset"].as_u64().unwrap_or(1).max(1);
    let kept = split(&text[..end]).count() as u64;
    // A host's own numbers count for more than the call's offset, but a file's lines may merely look numbered.
    let next = match (numbered(text), numbered(&text[end..])) {
        (Some(start), Some(next)) if start + kept == next && start.abs_diff(first) <= 1 => next,
        _ => first.saturating_add(kept),
    };
    Gap { bytes: end..text.len(), why: GapCause::Because(format!("read on with offset={next}")) }
}

/// Keeps the lines that explain a failure in up to half of the room, and the head and the tail in the rest.
fn between_ends(text: &str, room: usize, marker_len: usize) -> Vec<Gap> {
    let mut kept =
        failures(text, head_end(text, room / 5)..tail_start(text, room * 3 / 10), room / 2, marker_len);
    let left = room - kept.iter().map(|range| range.len() + marker_len).sum::<usize>();
    kept.push(tail_start(text, left * 3 / 5)..text.len());
    kept.sort_by_key(|range| range.start);

    let mut done = head_end(text, left * 2 / 5);
    let mut gaps = Vec::new();
    for range in kept {
        if done < range.start {
            gaps.push(Gap { bytes: done..range.start, why: GapCause::Cut });
        }
        done = done.max(range.end);
    }
    gaps
}

/// The first failure lines within `span` that fit `room`. Each run of them costs a marker.
fn failures(text: &str, span: Range<usize>, mut room: usize, marker_len: usize) -> Vec<Range<usize>> {
    let mut kept: Vec<Range<usize>> = Vec::new();
    for line in diagnostics::lines(&text[span.clone()]) {
        let start = span.start + line.start;
        let len = if line.raw.len() < FAILURE_LINE_BYTES { line.raw.len() + 1 } else { FAILURE_LINE_BYTES };
        let end = text.floor_char_boundary(start + len).min(span.end);
        // A gap that is smaller than its marker is better kept.
        let near = kept.last_mut().filter(|last| start - last.end <= marker_len);
        let cost = near.as_ref().map_or(end - start + marker_len, |last| end - last.end);
        let Some(left) = room.checked_sub(cost) else { break };
        room = left;
        match near {
            Some(last) => last.end = end,
            None => kept.push(start..end),
        }
    }
    kept
}

/// Ends on a whole line, unless that would waste most of the room.
fn head_end(text: &str, room: usize) -> usize {
    let limit = text.floor_char_boundary(room);
    text[..limit].rfind('\n').map(|at| at + 1).filter(|&end| end >= limit / 4).unwrap_or(limit)
}

fn tail_start(text: &str, room: usize) -> usize {
    let limit = text.ceil_char_boundary(text.len() - room);
    text[limit..].find('\n').filter(|&at| at < room * 3 / 4).map_or(limit, |at| limit + at + 1)
}
