//! What an evicted result leaves behind: what it was, how to recall it, how it ended, and a few of its lines.

use std::collections::BTreeSet;

use super::idle::Candidate;
use crate::rules::excerpt::{self, Budget, QUOTE_MARK, Source};
use crate::state::State;
use crate::text::abridge::one_line;
use crate::text::{MissingText, Texts, as_displayed, exit_status};

const INTRODUCTION: &str = "; some of its lines follow";
/// How much of a command's last line is quoted.
const CLOSING_BYTES: usize = 160;

/// A stub for each candidate, smaller than its original.
pub(super) fn write(
    state: &State,
    candidates: &[Candidate<'_>],
    texts: &mut Texts<'_>,
) -> Result<Vec<String>, MissingText> {
    let tuning = &state.setup().policy.evicting;
    let (mut shown, mut endings, mut rooms) = (Vec::new(), Vec::new(), Vec::new());
    for old in candidates {
        let (text, reference) =
            (texts.get(&old.item.shown().unwrap_or(old.original))?, old.original.sha256.short());
        let displayed = as_displayed(&text);
        let without_markers: String =
            displayed.split_inclusive('\n').filter(|line| !line.contains(&reference)).collect();
        let mut room =
            (old.original.bytes - 1).saturating_sub((old.heading.len() + INTRODUCTION.len() + 1) as u64);
        let mut ending = ending(old, &as_displayed(&texts.get(&old.original)?));
        ending.retain(|line| {
            room.checked_sub((QUOTE_MARK.len() + line.len() + 1) as u64).map(|left| room = left).is_some()
        });
        rooms.push(room.min(tuning.excerpt_share.times(text.len() as u64)));
        endings.push(ending);
        shown.push(without_markers);
    }
    let leaving: BTreeSet<_> = candidates.iter().map(|old| old.item.no).collect();
    let visible = state
        .view()
        .recent()
        .iter()
        .flat_map(|item| excerpt::names_shown(item, !leaving.contains(&item.no), texts));
    let visible: Vec<_> = visible.collect();
    let sources: Vec<_> = shown.iter().zip(rooms).map(|(text, room)| Source { text, room }).collect();
    let budget = Budget { bytes: u64::MAX, bytes_per_name: tuning.bytes_per_name };
    let quotes = excerpt::choose(state, &sources, &visible, &budget, texts);

    let stubs = candidates.iter().zip(quotes).zip(&endings).map(|((old, mut lines), ending)| {
        lines.retain(|line| ending.iter().all(|last| last != line));
        lines.extend(ending.iter().map(String::as_str));
        let mut stub = [old.heading.as_str(), if lines.is_empty() { "" } else { INTRODUCTION }, "]"].concat();
        lines.into_iter().for_each(|line| stub.extend(["\n", QUOTE_MARK, line]));
        stub
    });
    Ok(stubs.collect())
}

/// The lines that say how a command ended: its last, and its exit status.
fn ending(old: &Candidate<'_>, text: &str) -> Vec<String> {
    if !old.is_command {
        return Vec::new();
    }
    let output = exit_status::output(text);
    let status = text[..output.start]
        .lines()
        .chain(text[output.end..].lines())
        .find(|line| exit_status::is_status(line));
    let last = text[output].lines().map(str::trim).rfind(|line| line.contains(char::is_alphanumeric));
    last.into_iter().chain(status).map(|line| one_line(line, CLOSING_BYTES)).collect()
}
