//! Whether a reply relied on text that the governor would have hidden.
//!
//! A text is reduced to its clues: the names and long lines that a model cannot guess.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use governor_core::Fact;
use governor_core::state::{Item, ItemKind, ItemNo};
use governor_core::text::{as_displayed, bare_lines, names};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::view::Change;
use super::{Audit, Step};

/// Shorter lines turn up in too many places to say where they came from.
const MIN_LINE_LEN: usize = 24;

/// The rules decide without the recalls of the estimate, so their copies are evicted here: with the first batch
/// that comes this many requests later.
const COPY_LIFETIME: u64 = 24;

type Clue = u64;

/// A reply that needed hidden text.
pub(super) struct Miss {
    /// The model had never seen some of it.
    pub blind: bool,
    /// How many results it takes to bring the text back.
    pub results: u64,
    /// Their size.
    pub bytes: u64,
}

/// The clues of a result that was shortened.
struct Hidden {
    clues: Vec<Clue>,
    bytes: u64,
}

/// What the governed model can see. Each method gives `None` if a text that it needs has been forgotten.
pub(super) struct Sight<'a> {
    audit: &'a Audit<'a>,
    /// How many items show each clue. One that was shown since the last compaction stays, at zero.
    visible: HashMap<Clue, u32>,
    shown: BTreeMap<ItemNo, Vec<Clue>>,
    hidden: BTreeMap<ItemNo, Hidden>,
    hidden_in: BTreeSet<(Clue, ItemNo)>,
    /// The results of which a miss has brought a copy back, and the count of replies by then.
    copies: BTreeMap<ItemNo, u64>,
    replies: u64,
    recalled_bytes: u64,
}

impl<'a> Sight<'a> {
    pub(super) fn new(audit: &'a Audit<'a>) -> Self {
        let (visible, shown, hidden, hidden_in, copies) = Default::default();
        Self { audit, visible, shown, hidden, hidden_in, copies, replies: 0, recalled_bytes: 0 }
    }

    /// The size of the recalled copies in the context.
    pub(super) fn recalled_bytes(&self) -> u64 {
        self.recalled_bytes
    }

    pub(super) fn follow(&mut self, step: &Step<'_>, changes: &[Change]) -> Option<()> {
        for Change { before, after } in changes {
            before.iter().for_each(|item| self.leave(item.no));
            after.iter().try_for_each(|item| self.enter(item))?;
        }
        if step.eviction().is_some() {
            let old = self.copies.iter().filter(|(_, since)| self.replies - *since >= COPY_LIFETIME);
            old.map(|(source, _)| *source)
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|source| self.drop_copy(source));
        }
        if let Fact::Compacted(_) = *step.fact {
            self.visible.retain(|_, count| *count > 0);
        }
        Some(())
    }

    /// Recalls what the reply at step `index` needs and cannot see, if there is any such thing.
    pub(super) fn check(&mut self, index: usize) -> Option<Option<Miss>> {
        self.replies += 1;
        if self.hidden.is_empty() {
            return Some(None);
        }
        let (mut sources, mut blind) = (BTreeSet::new(), false);
        for clue in self.needs(index)? {
            let shown_by = self.visible.get(&clue);
            let latest = self.hidden_in.range((clue, ItemNo(0))..=(clue, ItemNo(u64::MAX))).next_back();
            if let (None | Some(0), Some(&(_, source))) = (shown_by, latest) {
                sources.insert(source);
                blind |= shown_by.is_none();
            }
        }
        let mut miss = Miss { blind, results: sources.len() as u64, bytes: 0 };
        for source in &sources {
            let hidden = self.hidden.get(source)?;
            self.copies.insert(*source, self.replies);
            show(&mut self.visible, &hidden.clues);
            miss.bytes += hidden.bytes;
        }
        self.recalled_bytes += miss.bytes;
        Some((miss.results > 0).then_some(miss))
    }

    fn enter(&mut self, item: &Item) -> Option<()> {
        let mut shown = Vec::new();
        if let Some(text) = item.shown() {
            add_clues(&self.audit.text(&text)?, &mut shown);
        }
        if let (ItemKind::Assistant, Fact::Message(reply)) = (item.kind, &*self.audit.step_of(item.no)?.fact)
        {
            for call in &reply.calls {
                strings("", &self.audit.arguments(&call.input)?, &mut |_, text| add_clues(text, &mut shown));
            }
        }
        let shown = distinct(shown);
        show(&mut self.visible, &shown);
        if let Some(original) = item.text.filter(|_| item.shortened_by().is_some()) {
            let mut clues = Vec::new();
            add_clues(&self.audit.text(&original)?, &mut clues);
            let clues = distinct(clues);
            self.hidden_in.extend(clues.iter().map(|&clue| (clue, item.no)));
            self.hidden.insert(item.no, Hidden { clues, bytes: original.bytes });
        }
        self.shown.insert(item.no, shown);
        Some(())
    }

    fn leave(&mut self, item: ItemNo) {
        self.drop_copy(item);
        hide(&mut self.visible, &self.shown.remove(&item).unwrap_or_default());
        for clue in self.hidden.remove(&item).into_iter().flat_map(|hidden| hidden.clues) {
            self.hidden_in.remove(&(clue, item));
        }
    }

    fn drop_copy(&mut self, source: ItemNo) {
        if let Some(hidden) = self.copies.remove(&source).and(self.hidden.get(&source)) {
            self.recalled_bytes -= hidden.bytes;
            hide(&mut self.visible, &hidden.clues);
        }
    }

    /// The names that a reply uses, and the lines that its edits replace.
    fn needs(&self, index: usize) -> Option<Vec<Clue>> {
        let mut needs = Vec::new();
        let mut add = |argument: &str, text: &str| {
            needs.extend(names(text).map(clue));
            if argument.starts_with("old") {
                needs.extend(line_clues(bare_lines(text)));
            } else if text.contains("*** Update File:") {
                needs.extend(line_clues(text.lines().filter(|line| line.starts_with([' ', '-']))));
            }
        };
        for part in self.audit.reply_parts(index) {
            if let Some(text) = &part.text {
                add("", &self.audit.text(text)?);
            }
            for call in &part.calls {
                strings("", &self.audit.arguments(&call.input)?, &mut add);
            }
        }
        Some(needs)
    }
}

fn show(visible: &mut HashMap<Clue, u32>, clues: &[Clue]) {
    clues.iter().for_each(|clue| *visible.entry(*clue).or_default() += 1);
}

fn hide(visible: &mut HashMap<Clue, u32>, clues: &[Clue]) {
    clues.iter().for_each(|clue| _ = visible.entry(*clue).and_modify(|count| *count -= 1));
}

fn clue(text: &str) -> Clue {
    xxh3_64(text.as_bytes())
}

fn add_clues(text: &str, clues: &mut Vec<Clue>) {
    let text = as_displayed(text);
    clues.extend(names(&text).map(clue).chain(line_clues(bare_lines(&text))));
}

fn line_clues<'t>(lines: impl Iterator<Item = &'t str>) -> impl Iterator<Item = Clue> {
    let bare = lines.map(|line| line.trim_start_matches(['+', '-', ' ', '\t']).trim_end());
    bare.filter(|line| line.len() >= MIN_LINE_LEN).map(clue)
}

fn distinct(mut clues: Vec<Clue>) -> Vec<Clue> {
    clues.sort_unstable();
    clues.dedup();
    clues.shrink_to_fit();
    clues
}

/// Visits every string in a call's arguments, with the name of the argument that holds it.
fn strings(name: &str, value: &Value, visit: &mut impl FnMut(&str, &str)) {
    match value {
        Value::String(text) => visit(name, text),
        Value::Array(values) => values.iter().for_each(|value| strings(name, value, visit)),
        Value::Object(fields) => fields.iter().for_each(|(name, value)| strings(name, value, visit)),
        _ => {}
    }
}
