//! Markers that a reader can follow to exactly one place.

use std::collections::BTreeMap;
use std::ops::Range;

use super::boundaries::Boundaries;
use super::places::{Place, Repeats};
use super::runs::{Run, Search};
use crate::calls::wrapper;
use crate::input::Layout;
use crate::policy::{Markers, ToolKind};
use crate::rules::marker::{Gap, GapCause};
use crate::rules::naming::EarlierCall;
use crate::rules::new_result::NewResult;
use crate::state::ItemNo;
use crate::text::lines::Line;
use crate::text::{Form, LineRange, Texts};

/// A longer line is quoted only where a gap cannot begin or end elsewhere.
const QUOTE_BYTES: usize = 120;

/// How markers name a place.
pub(super) struct PlaceName {
    words: String,
    /// The results whose calls the name counts past.
    same_named: Vec<ItemNo>,
}

/// Keeps the places that can be named without doubt, and returns their names.
pub(super) fn name_places(
    new: &NewResult<'_>,
    places: &mut Vec<Place<'_>>,
    texts: &mut Texts<'_>,
) -> Vec<PlaceName> {
    let mut names = Vec::new();
    places.retain(|place| name(new, place, texts).map(|name| names.push(name)).is_some());
    names
}

fn name(new: &NewResult<'_>, place: &Place<'_>, texts: &mut Texts<'_>) -> Option<PlaceName> {
    let call = EarlierCall::of(place.item, new, texts)?;
    // A pointer past a failed run of the same command could be taken for a pointer to that failure.
    if call.same_named.iter().any(|later| later.origin.as_ref().is_some_and(|origin| origin.is_error)) {
        return None;
    }
    let words = match place.form {
        Form::AsItIs => call.name()?,
        Form::Arguments => format!("the arguments of {}", call.name()?),
    };
    Some(PlaceName { words, same_named: call.same_named.iter().map(|later| later.no).collect() })
}

pub(super) fn repeats(
    new: &NewResult<'_>,
    search: &Search<'_>,
    places: &[Place<'_>],
    names: &[PlaceName],
    markers: Markers,
) -> Repeats {
    let own = search.new;
    let min_lines = markers.min_lines as usize;
    let output =
        if new.call.kind == ToolKind::Shell { wrapper::output(own.text()) } else { 0..own.text().len() };
    let boundaries = Boundaries::new(&own.lines, &output, new.is_command_output());
    let mut found = Vec::new();
    let mut saved_by_source = BTreeMap::<_, usize>::new();
    for whole in search.runs(0, min_lines) {
        for piece in boundaries.pieces(whole.here.clone()) {
            let name = whole.source.map(|index| names[index].words.as_str());
            let Some((run, place)) = locate(&whole, piece, name, search, &boundaries) else { continue };
            let gap = own.span(&run.here);
            let prefix = run.prefix(own);
            let lines = LineRange(run.here.start as u64 + 1, run.here.end as u64);
            let marker_bytes = "[0000 lines left out: same as ; ]\n".len()
                + prefix.len()
                + place.len()
                + new.recall.to(Some(lines)).len();
            // A host that numbers lines keeps the numbers of a gap, as padding.
            let padding = |line: &Line<'_>| {
                if new.result.layout == Layout::Numbered { line.gutter().len() + 1 } else { 0 }
            };
            let gone = gap.len().saturating_sub(own.lines[run.here.clone()].iter().map(padding).sum());
            if run.here.len() >= min_lines && markers.repays(gone, marker_bytes) {
                *saved_by_source.entry(run.source).or_default() += gone;
                found.push((run.source, Gap { bytes: gap, why: GapCause::Visible { place, prefix } }));
            }
        }
    }
    let mut repeats = Repeats::default();
    for (source, gap) in found {
        if let Some(index) = source {
            let place = &places[index];
            if saved_by_source[&source] < place.min_saved_bytes(new) {
                continue;
            }
            // Arguments stay when their result is evicted.
            let relied_on =
                if place.form == Form::AsItIs { &mut repeats.sources } else { &mut repeats.calls };
            relied_on.insert(place.item.no);
            repeats.calls.extend(&names[index].same_named);
        }
        repeats.gaps.push(gap);
    }
    repeats
}

/// The longest part of `piece` whose place in the source can be told without doubt, and the words that tell it.
/// `piece` lies within `whole`. The source has the given name, or is the new text itself.
fn locate(
    whole: &Run,
    piece: Range<usize>,
    name: Option<&str>,
    search: &Search<'_>,
    boundaries: &Boundaries<'_>,
) -> Option<(Run, String)> {
    let there = |line: usize| whole.there + (line - whole.here.start);
    let part = |here: Range<usize>| Run { there: there(here.start), here, ..*whole };
    let source = search.source(whole.source);
    let run = part(piece.clone());
    if !whole.verbatim && !piece.clone().all(|line| boundaries.is_plain(line)) {
        // The signs of a diff do not follow from its first line.
        return None;
    }
    if let Some(period) = whole.period() {
        let above = if period == 1 { "line".to_owned() } else { format!("{period} lines") };
        let follows_its_cycle = piece.start == whole.here.start;
        return follows_its_cycle.then(|| (run, format!("the {above} above, over and over")));
    }
    if let Some((name, numbers)) = name.zip(numbers(search.lines_there(&run), &source.lines)) {
        return Some((run, format!("lines {numbers} of {name}")));
    }
    let quote = |line: usize| source.lines[there(line)].body().trim_ascii();
    let is_good_quote = |line: usize| {
        let is_telling =
            source.lines[there(line)].fingerprint().is_some() && quote(line).len() <= QUOTE_BYTES;
        is_telling || !boundaries.is_plain(line)
    };
    // The marker gives the first line and a count of lines, so only the first line must be unique.
    let searched = |line: usize| if whole.source.is_some() { usize::MAX } else { line };
    let can_begin = |&line: &usize| {
        boundaries.is_boundary(line) && is_good_quote(line) && source.is_unique(there(line), searched(line))
    };
    let first = piece.clone().find(can_begin)?;
    let last = (first..piece.end).rfind(|&line| boundaries.is_boundary(line + 1) && is_good_quote(line))?;
    let place = name.map_or_else(|| "above".to_owned(), |name| format!("in {name}"));
    Some((part(first..last + 1), format!("{place}, from \"{}\" to \"{}\"", quote(first), quote(last))))
}

/// The numbers that the source shows for these lines, if they count up and stand for no other lines there.
fn numbers(run: &[Line<'_>], source: &[Line<'_>]) -> Option<LineRange> {
    let first = run.first()?.number?;
    let last = run.last()?.number?;
    let counts_up = run.array_windows().all(|[before, line]| line.continues(before)) && !run[0].names_file();
    let is_unique = || source.iter().filter(|line| line.number == Some(first)).count() == 1;
    if counts_up && is_unique() { Some(LineRange(first.into(), last.into())) } else { None }
}
