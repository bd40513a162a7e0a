//! A result over its tool's budget is cut.

use std::collections::BTreeMap;
use std::ops::Range;

use super::marker::{Gap, GapCause};
use super::new_result::{NewResult, Shortened};
use super::{must_stay, trim};
use crate::Tokens;
use crate::calls::diagnostics;
use crate::decision::Reason;
use crate::policy::ToolKind;
use crate::text::lines::split;
use crate::text::{LineRange, MissingText, Texts};

/// How much of one notable line is kept.
const NOTABLE_LINE_BYTES: usize = 400;

/// The most bytes that this result may take.
pub(super) fn budget(new: &NewResult<'_>) -> Option<usize> {
    if must_stay::gives_instructions(new.policy, &new.call, &new.action) {
        return None;
    }
    let tool = new.call.tool.to_ascii_lowercase();
    let budgets = &new.policy.tool_budgets;
    let covering_tool = match new.call.kind {
        ToolKind::Read => "read",
        ToolKind::Shell => "bash",
        ToolKind::Search if !matches!(tool.as_str(), "ls" | "list" | "list_directory") => "bash",
        _ => &tool,
    };
    let tokens = budgets.get(&tool).or_else(|| budgets.get(covering_tool))?;
    // The size of a token is fixed here, so that a budget means the same from a session's first result to its last.
    Some((tokens.get() as usize).saturating_mul(Tokens::USUAL_BYTES as usize))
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

/// Keeps the lines that stand out in up to three quarters of the room, and the head and the tail in the rest.
fn between_ends(text: &str, room: usize, marker_len: usize) -> Vec<Gap> {
    let middle = head_end(text, room / 10)..tail_start(text, room * 3 / 20);
    let mut kept = notable_lines(text, middle, room * 3 / 4, marker_len);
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

/// The most notable lines within `span` that fit `room`. Each run of them costs a marker.
fn notable_lines(text: &str, span: Range<usize>, mut room: usize, marker_len: usize) -> Vec<Range<usize>> {
    let mut kept = BTreeMap::<usize, usize>::new();
    for line in diagnostics::most_notable_first(text).into_iter().filter(|line| span.contains(&line.start)) {
        let len = (line.raw.len() + 1).min(NOTABLE_LINE_BYTES);
        let mut range = line.start..text.floor_char_boundary(line.start + len).min(span.end);
        // A gap that is smaller than its marker is better kept.
        let before =
            kept.range(..=range.start).next_back().filter(|&(_, &end)| range.start <= end + marker_len);
        let after =
            kept.range(range.start + 1..).next().filter(|&(&start, _)| start <= range.end + marker_len);
        let joined: Vec<_> = before.into_iter().chain(after).map(|(&start, &end)| start..end).collect();
        for other in &joined {
            range = range.start.min(other.start)..range.end.max(other.end);
        }
        let paid: usize = joined.iter().map(|other| other.len() + marker_len).sum();
        let Some(left) = (room + paid).checked_sub(range.len() + marker_len) else { break };
        room = left;
        joined.iter().for_each(|other| _ = kept.remove(&other.start));
        kept.insert(range.start, range.end);
    }
    kept.into_iter().map(|(start, end)| start..end).collect()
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
