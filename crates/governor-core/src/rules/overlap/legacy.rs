//! The short markers of release 0.1. They are written only to replay the sessions that it recorded.

use std::collections::BTreeMap;
use std::ops::Range;

use super::places::{MIN_SOURCE_BYTES, Place, Repeats};
use super::runs::{Run, Search, Source};
use crate::input::Layout;
use crate::rules::marker::{Gap, GapCause};
use crate::rules::new_result::NewResult;
use crate::text::{Form, Texts};

const MIN_RUN_BYTES: usize = 120;
const COMMAND_BYTES: usize = 12;
const QUOTE_BYTES: Range<usize> = 12..48;

pub(super) fn repeats(
    new: &NewResult<'_>,
    search: &Search<'_>,
    places: &[Place<'_>],
    texts: &mut Texts<'_>,
) -> Repeats {
    let (own, mut runs) = (search.new, search.runs(MIN_RUN_BYTES, 1));
    if new.result.layout == Layout::Numbered {
        let body_bytes =
            |run: &Run| own.lines[run.here.clone()].iter().map(|line| line.body().len()).sum::<usize>();
        runs.retain(|run| body_bytes(run) >= MIN_RUN_BYTES);
    }
    let mut saved_by_source = BTreeMap::<_, usize>::new();
    for run in &runs {
        *saved_by_source.entry(run.source).or_default() += own.span(&run.here).len();
    }
    runs.retain(|run| {
        saved_by_source[&run.source]
            >= run.source.map_or(MIN_SOURCE_BYTES, |index| places[index].min_saved_bytes(new))
    });

    let (mut repeats, mut previous) = (Repeats::default(), None);
    for run in &runs {
        let place = run.source.map(|index| places[index]);
        let name = match place {
            None => "above".to_owned(),
            Some(_) if previous == run.source => "there".to_owned(),
            Some(place) => name(&place, new, texts),
        };
        previous = run.source;
        repeats.sources.extend(place.filter(|place| place.form == Form::AsItIs).map(|place| place.item.no));
        let why = GapCause::Visible { place: name + &position(run, search), prefix: run.prefix(own) };
        repeats.gaps.push(Gap { bytes: own.span(&run.here), why });
    }
    repeats
}

fn name(place: &Place<'_>, new: &NewResult<'_>, texts: &mut Texts<'_>) -> String {
    let Some(origin) = &place.item.origin else { return "in an earlier message".to_owned() };
    let input = texts.arguments(&origin.input);
    let call = new.call_of(origin, &input);
    match place.form {
        Form::Arguments => format!("in your {}", call.tool),
        Form::AsItIs => format!("in {}", call.short_label(COMMAND_BYTES)),
    }
}

fn position(run: &Run, search: &Search<'_>) -> String {
    let there = search.lines_there(run);
    let numbered =
        there.array_windows().all(|[before, line]| line.continues(before)) && !there[0].names_file();
    match (run.period(), there[0].number, there[there.len() - 1].number) {
        (Some(period), ..) => format!(", the last {period} over and over"),
        (_, Some(first), Some(last)) if numbered => format!(" {first}-{last}"),
        _ => format!(" from \"{}\"", quote(search.source(run.source), run.there)),
    }
}

/// Enough of the start of a line to tell it from the others.
fn quote<'a>(source: &Source<'a>, at: usize) -> &'a str {
    let (sorted, body) = (source.sorted(), source.lines[at].body().trim_ascii());
    let before = sorted[..sorted.partition_point(|(other, _)| *other < body)].last();
    let after = sorted.get(sorted.partition_point(|(other, _)| *other <= body));
    let shared =
        |(other, _): &(&str, usize)| body.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    let len = before.into_iter().chain(after).map(shared).max().unwrap_or(0) + 1;
    &body[..body.ceil_char_boundary(len.clamp(QUOTE_BYTES.start, QUOTE_BYTES.end).min(body.len()))]
}
