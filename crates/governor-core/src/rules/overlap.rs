//! Runs of lines that the model can already see are not sent again, and neither are terminal codes.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::arrival::{Arrival, Shortened};
use super::clamp;
use super::marker::Gap;
use super::runs::{self, Run, Source};
use crate::decision::{Reason, Rule};
use crate::input::Layout;
use crate::policy::ToolKind;
use crate::state::Item;
use crate::text::lines::{Line, split};
use crate::text::sketch::{LineSet, strings_of};
use crate::text::{LineRange, MissingText, TextRef, Texts, as_displayed};

/// A run must be well longer than the marker that replaces it.
const MIN_RUN_BYTES: usize = 240;
/// How many of the latest texts are searched, and how many of the most similar are compared line by line.
const SEARCHED: usize = 400;
const COMPARED: usize = 12;

/// A visible text that a marker could point into.
#[derive(Clone, Copy)]
struct Place<'a> {
    item: &'a Item,
    text: TextRef,
    /// The text is the arguments of the item's call, not its result.
    in_arguments: bool,
}

pub(super) fn shorten(new: &Arrival<'_>, texts: &mut Texts<'_>) -> Result<Option<Shortened>, MissingText> {
    let applies = matches!(new.call.kind, ToolKind::Read | ToolKind::Shell | ToolKind::Search);
    if !(new.policy.overlap && applies) || new.text.len() < MIN_RUN_BYTES {
        return Ok(None);
    }
    let cleaned = Some(displayed(new.call.kind, new.text)).filter(|_| new.result.layout == Layout::Free);
    let note = format!("\n[terminal codes left out; {}]", new.recall.to(None));
    let cleaned = cleaned.filter(|cleaned| cleaned.len() + 2 * note.len() < new.text.len());
    let text = cleaned.as_deref().unwrap_or(new.text);

    let own = LineSet::new(texts.sketch(&new.result.text)?);
    let places = similar_places(new, &own, texts);
    let (gaps, mut sources) = repeats(new, text, &own, &places, texts)?;
    if gaps.is_empty() && cleaned.is_none() {
        return Ok(None);
    }
    let reason = if gaps.is_empty() { Reason::TerminalCodes } else { Reason::AlreadyVisible };
    let Some(mut shortened) = new.leave_out(text, &gaps, reason) else { return Ok(None) };
    if cleaned.is_some() {
        shortened.text.push_str(&note);
    }
    sources.sort_by_key(|item| item.no);
    shortened.sources = sources.into_iter().map(|item| item.no).collect();
    shortened.sources.dedup();
    Ok(Some(shortened)
        .filter(|shortened| clamp::budget(new).is_none_or(|budget| shortened.text.len() <= budget)))
}

/// Only a command's codes are noise: in a file they are content.
fn displayed(kind: ToolKind, text: &str) -> Cow<'_, str> {
    if kind == ToolKind::Shell { as_displayed(text) } else { text.into() }
}

/// The visible texts that share the most lines with the new one, best first.
fn similar_places<'a>(new: &Arrival<'a>, own: &LineSet, texts: &mut Texts<'_>) -> Vec<Place<'a>> {
    if own.is_empty() {
        return Vec::new();
    }
    let places = new.state.context.recent().iter().rev().flat_map(|item| {
        let own_text = item.text.filter(|_| matches!(item.shortened_by(), None | Some(Rule::Overlap)));
        let arguments = item.origin.as_ref().map(|origin| origin.input);
        [(own_text, false), (arguments, true)]
            .into_iter()
            .filter_map(move |(text, in_arguments)| Some(Place { item, text: text?, in_arguments }))
    });
    let mut similar: Vec<_> = places
        .filter(|place| place.text.bytes >= MIN_RUN_BYTES as u64)
        .take(SEARCHED)
        // A text that was erased is simply no source.
        .filter_map(|place| Some((own.shared_with(&texts.sketch(&place.text).ok()?), place)))
        .filter(|(shared, _)| *shared >= 2)
        .collect();
    similar.sort_by_key(|(shared, place)| (Reverse(*shared), place.item.no));
    similar.into_iter().take(COMPARED).map(|(_, place)| place).collect()
}

/// The gaps for the runs of `text` that are visible in `places`, and the items that they point to.
fn repeats<'a>(
    new: &Arrival<'_>,
    text: &str,
    own: &LineSet,
    places: &[Place<'a>],
    texts: &mut Texts<'_>,
) -> Result<(Vec<Gap>, Vec<&'a Item>), MissingText> {
    if places.is_empty() {
        return Ok(Default::default());
    }
    let stored = places.iter().map(|place| texts.get(&place.text)).collect::<Result<Vec<_>, _>>()?;
    let readable: Vec<_> = places.iter().zip(&stored).map(|(place, text)| place.readable(text)).collect();
    let sources: Vec<_> =
        places.iter().zip(&readable).map(|(place, text)| Source::new(text, place.gaps())).collect();

    let lines: Vec<_> = split(text).collect();
    let (mut gaps, mut targets) = (Vec::new(), Vec::new());
    for run in runs::find(&lines, &sources, own, MIN_RUN_BYTES) {
        let (place, here) = (places[run.source], &lines[run.here.clone()]);
        let bytes = here[0].start..text.len().min(here[here.len() - 1].end() + 1);
        let why = describe(&run, here, place, &sources[run.source], &new.label_of(place.item, texts)?);
        let padding: usize = match new.result.layout {
            Layout::Numbered if bytes.start > 0 && bytes.end < text.len() => {
                here.iter().map(|line| line.gutter().len() + 1).sum()
            }
            _ => 0,
        };
        if bytes.len() >= padding + MIN_RUN_BYTES {
            gaps.push(Gap { bytes, why });
            targets.push(place.item);
        }
    }
    Ok((gaps, targets))
}

/// Says where the lines are: by number where the source shows numbers, else by how they begin.
fn describe(run: &Run, here: &[Line<'_>], place: Place<'_>, source: &Source<'_>, label: &str) -> String {
    let there = &source.lines[run.there..run.there + here.len()];
    let sign = here[0].gutter();
    let signed = if !run.verbatim && matches!(sign, "+" | "-") {
        format!(", each with {sign}")
    } else {
        String::new()
    };
    let part = if place.in_arguments { "the arguments of " } else { "" };
    match (there[0].number, there[there.len() - 1].number) {
        (Some(first), Some(last)) if last.checked_sub(first) == Some(there.len() as u32 - 1) => {
            format!("{signed}: same as lines {first}-{last} of {part}{label}")
        }
        _ => {
            let opening =
                here.iter().map(|line| line.body().trim()).find(|body| body.len() > 3).unwrap_or_default();
            format!(
                "{signed}: same as in {part}{label} from \"{}\"",
                &opening[..opening.floor_char_boundary(36)]
            )
        }
    }
}

impl Place<'_> {
    fn readable<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match &self.item.origin {
            Some(_) if self.in_arguments => strings_of(text).unwrap_or_default().into(),
            Some(origin) => displayed(origin.kind, text),
            None => text.into(),
        }
    }

    fn gaps(&self) -> &[LineRange] {
        self.item.cut.as_ref().filter(|_| !self.in_arguments).map_or(&[], |cut| &cut.gaps)
    }
}
