//! Runs of lines that the model can already see are not sent again, and neither are terminal codes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::arrival::{Arrival, Shortened};
use super::clamp;
use super::marker::{Gap, Why};
use super::runs::{Run, Search, Source};
use crate::decision::{Reason, Rule};
use crate::input::{Ability, Layout};
use crate::policy::ToolKind;
use crate::state::{Item, ItemNo};
use crate::text::lines::Indexed;
use crate::text::sketch::{LineSet, Sketch};
use crate::text::{Form, MissingText, TextRef, Texts, as_displayed};

/// A run must be well longer than the marker that replaces it.
const MIN_RUN_BYTES: usize = 120;
/// A source must supply this much in all. A chance match of a few lines is not worth the model's looking up.
const MIN_SOURCE_BYTES: usize = 160;
/// A marker keeps its target from being evicted: at most this many bytes for each that it saves.
const MAX_HELD_PER_BYTE: usize = 32;
/// How many of the latest texts are searched, and how many of the most similar are compared line by line.
const SEARCHED: usize = 256;
const COMPARED: usize = 12;
/// How much of a command a marker names. Its quote does the rest.
const COMMAND_BYTES: usize = 12;
/// Larger texts are not compared. Few windows could hold one.
const MAX_TEXT_BYTES: usize = 1 << 20;

/// A visible text that a marker could point into.
#[derive(Clone, Copy)]
struct Place<'a> {
    item: &'a Item,
    text: TextRef,
    /// Whether the text is the item's result, or the arguments of its call.
    form: Form,
}

pub(super) fn shorten(new: &Arrival<'_>, texts: &mut Texts<'_>) -> Result<Option<Shortened>, MissingText> {
    let applies = matches!(new.call.kind, ToolKind::Read | ToolKind::Shell | ToolKind::Search);
    if !(new.policy.overlap && applies) || new.text.len() < MIN_SOURCE_BYTES {
        return Ok(None);
    }
    // Only a command's codes are noise: in a file they are content.
    let has_noise = new.call.kind == ToolKind::Shell && new.result.layout == Layout::Free;
    let note = format!("\n[terminal codes left out; {}]", new.recall.to(None));
    let cleaned =
        has_noise.then(|| as_displayed(new.text)).filter(|text| text.len() + 2 * note.len() < new.text.len());
    let text = cleaned.as_deref().unwrap_or(new.text);

    let (gaps, sources) = repeats(new, cleaned.as_deref(), texts)?;
    let reason = match (&gaps[..], &cleaned) {
        ([], None) => return Ok(None),
        ([], Some(_)) => Reason::TerminalCodes,
        _ => Reason::AlreadyVisible,
    };
    let Some(mut shortened) = new.leave_out(text, &gaps, reason) else { return Ok(None) };
    if cleaned.is_some() {
        shortened.text.push_str(&note);
    }
    shortened.sources.extend(sources);
    Ok(Some(shortened).filter(|offer| clamp::budget(new).is_none_or(|budget| offer.text.len() <= budget)))
}

/// The gaps for the runs that are visible already, and the items that they point to. They are gaps in `cleaned`,
/// if that stands in for the result.
fn repeats(
    new: &Arrival<'_>,
    cleaned: Option<&str>,
    texts: &mut Texts<'_>,
) -> Result<(Vec<Gap>, BTreeSet<ItemNo>), MissingText> {
    if cleaned.unwrap_or(new.text).len() > MAX_TEXT_BYTES {
        return Ok(Default::default());
    }
    let indexed = match cleaned {
        Some(text) => Indexed::new(text.into()).into(),
        None => texts.indexed(&new.result.text, Form::AsItIs)?,
    };
    let (own, fingerprints) = (Source::new(&indexed), LineSet::new(Sketch::of(&indexed)));
    let places = similar_places(new, &fingerprints, texts);
    let visible = places.iter().map(|place| texts.indexed(&place.text, place.form));
    let visible = visible.collect::<Result<Vec<_>, _>>()?;
    let sources: Vec<_> = visible.iter().map(|text| Source::new(text)).collect();
    // The first read of a file arrives whole, however much it repeats itself.
    let within = new.call.kind != ToolKind::Read;
    let search = Search { new: &own, fingerprints: &fingerprints, sources: &sources, within };

    let runs = worthwhile(new, search.runs(MIN_RUN_BYTES), &own, &places);

    let (mut gaps, mut targets, mut previous) = (Vec::new(), BTreeSet::new(), None);
    for run in &runs {
        let place = run.source.map(|index| places[index]);
        let name = match place {
            None => "above".to_owned(),
            Some(_) if previous == run.source => "there".to_owned(),
            Some(place) => place.name(new, texts),
        };
        previous = run.source;
        // Arguments stay when their result is evicted.
        targets.extend(place.filter(|place| place.form == Form::AsItIs).map(|place| place.item.no));
        let why =
            Why::Visible { place: format!("{name}{}", position(run, &search)), prefix: prefix(run, &own) };
        gaps.push(Gap { bytes: own.span(&run.here), why });
    }
    Ok((gaps, targets))
}

/// The runs that repay their marker, and the model's looking them up.
fn worthwhile(new: &Arrival<'_>, mut runs: Vec<Run>, own: &Source<'_>, places: &[Place<'_>]) -> Vec<Run> {
    if new.result.layout == Layout::Numbered {
        // The numbers stay, as padding.
        let body_bytes =
            |run: &Run| own.lines[run.here.clone()].iter().map(|line| line.body().len()).sum::<usize>();
        runs.retain(|run| body_bytes(run) >= MIN_RUN_BYTES);
    }
    let mut supplied = BTreeMap::<_, usize>::new();
    for run in &runs {
        *supplied.entry(run.source).or_default() += own.span(&run.here).len();
    }
    let evicts = new.policy.evict && new.state.setup().can(Ability::Evict);
    runs.retain(|run| {
        let target = run.source.map(|index| places[index]).filter(|place| evicts && place.is_result());
        let held_back = target.map_or(0, |place| place.text.bytes as usize);
        supplied[&run.source] >= MIN_SOURCE_BYTES.max(held_back / MAX_HELD_PER_BYTE)
    });
    runs
}

/// The visible texts that share the most lines with the new one, best first.
fn similar_places<'a>(new: &Arrival<'a>, own: &LineSet, texts: &mut Texts<'_>) -> Vec<Place<'a>> {
    if own.is_empty() {
        return Vec::new();
    }
    let places = new.state.context.pointer_targets().flat_map(|item| {
        let shown = item.shown().filter(|_| item.shortened_by() != Some(Rule::Evict));
        let arguments = item.origin.as_ref().map(|origin| origin.input);
        [(shown, Form::AsItIs), (arguments, Form::Arguments)]
            .into_iter()
            .filter_map(move |(text, form)| Some(Place { item, text: text?, form }))
    });
    let mut similar: Vec<_> = places
        .filter(|place| (MIN_SOURCE_BYTES as u64..=MAX_TEXT_BYTES as u64).contains(&place.text.bytes))
        .take(SEARCHED)
        // A text that was erased is simply no source.
        .filter_map(|place| Some((own.shared_with(&texts.sketch(&place.text).ok()?), place)))
        .filter(|(shared, _)| *shared > 0)
        .collect();
    similar.sort_by_key(|(shared, place)| (Reverse(*shared), Reverse(place.item.no)));
    similar.into_iter().take(COMPARED).map(|(_, place)| place).collect()
}

/// Where a run is in its source: by number where that shows numbers, else by how it begins.
fn position(run: &Run, search: &Search<'_>) -> String {
    let source = search.source(run.source);
    let (there, period) =
        (&source.lines[run.there..][..run.here.len()], run.here.start.wrapping_sub(run.there));
    let numbered = there.array_windows().all(|[before, line]| line.continues(before));
    match (there[0].number, there[there.len() - 1].number) {
        _ if run.source.is_none() && period < there.len() => format!(", the last {period} over and over"),
        (Some(first), Some(last)) if numbered && !there[0].names_file() => format!(" {first}-{last}"),
        _ => format!(" from \"{}\"", source.quote(run.there)),
    }
}

/// The path, number or sign in front of a run's first line, unless the model can tell it without.
fn prefix(run: &Run, own: &Source<'_>) -> String {
    let first = &own.lines[run.here.start];
    let counts_on = first.number.is_some()
        && own.lines[..run.here.start].last().is_some_and(|last| first.continues(last));
    if counts_on || (run.verbatim && !first.names_file()) { String::new() } else { first.gutter().to_owned() }
}

impl Place<'_> {
    fn is_result(&self) -> bool {
        self.item.origin.is_some() && self.form == Form::AsItIs
    }

    fn name(&self, new: &Arrival<'_>, texts: &mut Texts<'_>) -> String {
        let Some(origin) = &self.item.origin else { return "in an earlier message".to_owned() };
        let input = texts.get_json(&origin.input).unwrap_or_default();
        let call = new.call_of(origin, &input);
        match self.form {
            Form::Arguments => format!("in your {}", call.tool),
            Form::AsItIs => format!("in {}", call.nickname(COMMAND_BYTES)),
        }
    }
}
