//! Whether a reply relied on text that the governor would have hidden.
//!
//! The facts of a text are the names and long lines in it that a model cannot guess.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use governor_core::Fact;
use governor_core::decision::Rule;
use governor_core::state::{ItemKind, ItemNo, ViewItem};
use governor_core::text::{as_displayed, bare_lines, names, visit_strings};
use xxhash_rust::xxh3::xxh3_64;

use super::audit::Audit;
use super::step::Step;
use super::tracker::{Change, ItemKey, full_bytes, key_of};

/// Shorter lines turn up in too many places to say where they came from.
const MIN_LINE_LEN: usize = 24;

/// The rules do not know of the recalls that the estimate assumes, so they never remove the recalled copies. A
/// copy is taken to leave with the first eviction or condensing that comes this many requests later.
const COPY_LIFETIME: u64 = 24;

/// In a stub, what follows is a list of bare names. A model that sees only a name does not know what it is.
const NAME_LIST: &str = "; held:";

type FactHash = u64;

/// A reply that needed hidden text.
pub(super) struct Miss {
    /// The model had never seen some of it.
    pub blind: bool,
    /// How many results it takes to bring the text back.
    pub results: u64,
    /// Their size.
    pub bytes: u64,
}

/// The facts of an item that was shortened or condensed.
struct Hidden {
    facts: Vec<FactHash>,
    bytes: u64,
}

/// What the governed model can see. Each method gives `None` if a text that it needs has been forgotten.
pub(super) struct VisibleFacts<'a> {
    audit: &'a Audit<'a>,
    /// How many items show each fact. One that was shown since the last compaction stays, at zero.
    visible: HashMap<FactHash, u32>,
    shown: BTreeMap<ItemKey, Vec<FactHash>>,
    hidden: BTreeMap<ItemNo, Hidden>,
    hidden_in: BTreeSet<(FactHash, ItemNo)>,
    /// The results of which a miss has brought a copy back, and the count of replies by then.
    copies: BTreeMap<ItemNo, u64>,
    replies: u64,
    recalled_bytes: u64,
}

impl<'a> VisibleFacts<'a> {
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
            before.iter().for_each(|item| self.leave(item));
            after.iter().try_for_each(|item| self.enter(item))?;
        }
        if step.edit_reason().is_some() {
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
        for fact in self.needs(index)? {
            let shown_by = self.visible.get(&fact);
            let latest = self.hidden_in.range((fact, ItemNo(0))..=(fact, ItemNo(u64::MAX))).next_back();
            if let (None | Some(0), Some(&(_, source))) = (shown_by, latest) {
                sources.insert(source);
                blind |= shown_by.is_none();
            }
        }
        let mut miss = Miss { blind, results: sources.len() as u64, bytes: 0 };
        for source in &sources {
            let hidden = self.hidden.get(source)?;
            self.copies.insert(*source, self.replies);
            show(&mut self.visible, &hidden.facts);
            miss.bytes += hidden.bytes;
        }
        self.recalled_bytes += miss.bytes;
        Some((miss.results > 0).then_some(miss))
    }

    fn enter(&mut self, item: &ViewItem) -> Option<()> {
        let is_changed = item.is_condensed() || item.shortened_by().is_some();
        let original = distinct(self.original_facts(item)?);
        let mut shown = Vec::new();
        if !is_changed {
            shown = original;
        } else {
            if let Some(text) = item.shown().filter(|_| !item.is_condensed()) {
                let text = self.audit.text(&text)?;
                let is_stub = item.shortened_by() == Some(Rule::Evict);
                add_facts(
                    text.split_once(NAME_LIST).filter(|_| is_stub).map_or(&text, |(head, _)| head),
                    &mut shown,
                );
                shown = distinct(shown);
            }
            self.hidden_in.extend(original.iter().map(|&fact| (fact, item.no)));
            self.hidden.insert(item.no, Hidden { facts: original, bytes: full_bytes(item) });
        }
        show(&mut self.visible, &shown);
        self.shown.insert(key_of(item), shown);
        Some(())
    }

    /// The facts of an item's original text and, for a reply, of its calls.
    fn original_facts(&self, item: &ViewItem) -> Option<Vec<FactHash>> {
        let mut facts = Vec::new();
        if let Some(text) = item.text {
            add_facts(&self.audit.text(&text)?, &mut facts);
        }
        if let (ItemKind::Assistant, Fact::Message(reply)) = (item.kind, &*self.audit.step_of(item.no)?.fact)
        {
            for call in &reply.calls {
                visit_strings("", &self.audit.arguments(&call.input)?, &mut |_, text| {
                    add_facts(text, &mut facts)
                });
            }
        }
        Some(facts)
    }

    fn leave(&mut self, item: &ViewItem) {
        self.drop_copy(item.no);
        hide(&mut self.visible, &self.shown.remove(&key_of(item)).unwrap_or_default());
        for fact in self.hidden.remove(&item.no).into_iter().flat_map(|hidden| hidden.facts) {
            self.hidden_in.remove(&(fact, item.no));
        }
    }

    fn drop_copy(&mut self, source: ItemNo) {
        if let Some(hidden) = self.copies.remove(&source).and(self.hidden.get(&source)) {
            self.recalled_bytes -= hidden.bytes;
            hide(&mut self.visible, &hidden.facts);
        }
    }

    /// The names that a reply uses, and the lines that its edits replace.
    fn needs(&self, index: usize) -> Option<Vec<FactHash>> {
        let mut needs = Vec::new();
        let mut add = |argument: &str, text: &str| {
            needs.extend(names(text).map(hash));
            if argument.starts_with("old") {
                needs.extend(line_facts(bare_lines(text)));
            } else if text.contains("*** Update File:") {
                needs.extend(line_facts(text.lines().filter(|line| line.starts_with([' ', '-']))));
            }
        };
        for part in self.audit.reply_parts(index) {
            if let Some(text) = &part.text {
                add("", &self.audit.text(text)?);
            }
            for call in &part.calls {
                visit_strings("", &self.audit.arguments(&call.input)?, &mut add);
            }
        }
        Some(needs)
    }
}

fn show(visible: &mut HashMap<FactHash, u32>, facts: &[FactHash]) {
    facts.iter().for_each(|fact| *visible.entry(*fact).or_default() += 1);
}

fn hide(visible: &mut HashMap<FactHash, u32>, facts: &[FactHash]) {
    facts.iter().for_each(|fact| _ = visible.entry(*fact).and_modify(|count| *count -= 1));
}

fn hash(text: &str) -> FactHash {
    xxh3_64(text.as_bytes())
}

fn add_facts(text: &str, facts: &mut Vec<FactHash>) {
    let text = as_displayed(text);
    facts.extend(names(&text).map(hash).chain(line_facts(bare_lines(&text))));
}

fn line_facts<'t>(lines: impl Iterator<Item = &'t str>) -> impl Iterator<Item = FactHash> {
    let bare = lines.map(|line| line.trim_start_matches(['+', '-', ' ', '\t']).trim_end());
    bare.filter(|line| line.len() >= MIN_LINE_LEN).map(hash)
}

fn distinct(mut facts: Vec<FactHash>) -> Vec<FactHash> {
    facts.sort_unstable();
    facts.dedup();
    facts.shrink_to_fit();
    facts
}
