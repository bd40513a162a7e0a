//! Which lines to quote from texts that leave the context.
//!
//! A model cannot guess an identifier or a file name, and a bare name does not tell it what the thing is. So the
//! lines are chosen that show the most names in the fewest bytes, among the names that would otherwise be lost.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::state::{ItemKind, State, ViewItem};
use crate::text::lines::{Line, split};
use crate::text::sketch::{Sketch, SketchIndex};
use crate::text::{Form, Texts, name_hashes};

/// What stands in front of a quoted line, so that it cannot be taken for anything else.
pub(super) const QUOTE_MARK: &str = "| ";
/// A longer line is mostly data.
const MAX_LINE_BYTES: usize = 240;
/// How many of the latest items show which names matter.
const LOOK_BACK: usize = 1_000;

const DEFINING_WORDS: [&str; 11] =
    ["fn", "func", "def", "function", "class", "struct", "enum", "type", "trait", "interface", "const"];

/// A text that leaves, and the most bytes that may be quoted from it.
pub(super) struct Source<'a> {
    pub text: &'a str,
    pub room: u64,
}

/// How much to quote in all.
pub(super) struct Budget {
    pub bytes: u64,
    /// The most bytes to quote for a name that has occurred once. A more important name gets a multiple of this.
    pub bytes_per_name: u32,
}

/// What is known of one name.
#[derive(Clone, Copy, Default)]
struct Name {
    /// In how many of the lines that leave it occurs.
    lines: u32,
    /// In how many of the session's texts it occurs.
    texts: u32,
    used_by_agent: bool,
    is_visible: bool,
}

impl Name {
    /// In proportion to how often such names were needed again in recorded sessions.
    fn weight(self) -> u64 {
        if self.is_visible {
            return 0;
        }
        u64::from(self.texts.clamp(1, 4) + u32::from(self.lines >= 3) + 4 * u32::from(self.used_by_agent))
    }
}

struct Candidate<'a> {
    source: usize,
    text: &'a str,
    /// Hashes at first, and then ranks.
    names: Vec<u32>,
    defines: bool,
}

impl Candidate<'_> {
    fn bytes(&self) -> u64 {
        (QUOTE_MARK.len() + self.text.len() + 1) as u64
    }

    /// The weight of the names that it would add, per thousand bytes.
    fn value(&self, names: &[Name]) -> u64 {
        let weight: u64 = self.names.iter().map(|&rank| names[rank as usize].weight()).sum();
        weight * if self.defines { 1_500 } else { 1_000 } / self.bytes()
    }
}

/// The lines to quote from each source, in their order there. `visible` has the names that stay in view anyway.
pub(super) fn choose<'a>(
    state: &State,
    sources: &[Source<'a>],
    visible: &[Sketch],
    budget: &Budget,
    texts: &mut Texts<'_>,
) -> Vec<Vec<&'a str>> {
    let mut candidates = candidates(sources);
    let names = &mut weigh_names(state, &mut candidates, visible, texts)[..];
    let min_value = 1_000_u64.checked_div(budget.bytes_per_name.into()).unwrap_or(u64::MAX).max(1);
    let (mut room, mut rooms) = (budget.bytes, Vec::from_iter(sources.iter().map(|source| source.room)));
    // Among equals the latest source wins, and its first line.
    let entry = |index: usize, names: &[Name]| {
        (candidates[index].value(names), candidates[index].source, Reverse(index))
    };
    let mut queue: BinaryHeap<_> = (0..candidates.len()).map(|index| entry(index, names)).collect();
    let mut chosen = Vec::new();
    while let Some((value, source, Reverse(index))) = queue.pop().filter(|(value, ..)| *value >= min_value) {
        let line = &candidates[index];
        // A value only falls as other lines are chosen, so it is enough to check it when its turn comes.
        if line.value(names) < value {
            queue.push(entry(index, names));
        } else if line.bytes() <= room.min(rooms[source]) {
            (room, rooms[source]) = (room - line.bytes(), rooms[source] - line.bytes());
            line.names.iter().for_each(|&rank| names[rank as usize].is_visible = true);
            chosen.push(index);
        }
    }
    chosen.sort_unstable();
    let mut quotes = vec![Vec::new(); sources.len()];
    chosen.into_iter().for_each(|index| quotes[candidates[index].source].push(candidates[index].text));
    quotes
}

fn candidates<'a>(sources: &[Source<'a>]) -> Vec<Candidate<'a>> {
    let lines = sources
        .iter()
        .enumerate()
        .flat_map(|(index, source)| split(source.text).map(move |line| (index, line)));
    let candidate = |(source, line): (usize, Line<'a>)| {
        // A hit of a search needs its path, and a line of a diff its sign. A bare line number tells little.
        let text = if line.number.is_some() && !line.names_file() { line.body() } else { line.raw }.trim();
        let breaks_line = |c: char| (c.is_control() && c != '\t') || matches!(c, '\u{2028}' | '\u{2029}');
        if text.len() > MAX_LINE_BYTES || text.contains(breaks_line) {
            return None;
        }
        let mut names: Vec<_> = name_hashes(text).collect();
        names.sort_unstable();
        names.dedup();
        let defines = line.body().split_ascii_whitespace().take(3).any(|word| DEFINING_WORDS.contains(&word));
        (!names.is_empty()).then_some(Candidate { source, text, names, defines })
    };
    lines.filter_map(candidate).collect()
}

/// What the session says about each name in the candidates, whose hashes become indices into the answer.
fn weigh_names(
    state: &State,
    candidates: &mut [Candidate<'_>],
    visible: &[Sketch],
    texts: &mut Texts<'_>,
) -> Vec<Name> {
    let all: Sketch = candidates.iter().flat_map(|line| line.names.iter().copied()).collect();
    let (mut names, index) = (vec![Name::default(); all.len()], SketchIndex::new(all));
    for name in candidates.iter_mut().flat_map(|line| &mut line.names) {
        let rank = index.rank(*name).expect("the index was made of these names");
        names[rank].lines += 1;
        *name = rank as u32;
    }
    for rank in visible.iter().flat_map(|sketch| index.shared_with(sketch)) {
        names[rank].is_visible = true;
    }
    for item in state.history().skip(state.history_len().saturating_sub(LOOK_BACK)) {
        let own = item.text.map(|text| (text, Form::AsItIs, item.kind == ItemKind::Assistant));
        let arguments = item.origin.as_ref().map(|origin| (origin.input, Form::Arguments, true));
        for (text, form, by_agent) in own.into_iter().chain(arguments) {
            // A text that was erased says nothing.
            let Ok(sketch) = texts.names(&text, form) else { continue };
            for rank in index.shared_with(&sketch) {
                names[rank].texts += 1;
                names[rank].used_by_agent |= by_agent;
            }
        }
    }
    names
}

/// The names in an item's shown text and in its call's arguments.
pub(super) fn names_shown(
    item: &ViewItem,
    with_text: bool,
    texts: &mut Texts<'_>,
) -> impl Iterator<Item = Sketch> + use<> {
    let text = item.shown().filter(|_| with_text).map(|text| (text, Form::AsItIs));
    let arguments = item.origin.as_ref().map(|origin| (origin.input, Form::Arguments));
    [text, arguments]
        .map(|shown| shown.and_then(|(text, form)| texts.names(&text, form).ok()))
        .into_iter()
        .flatten()
}
