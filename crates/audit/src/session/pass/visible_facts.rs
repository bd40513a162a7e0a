//! Whether a reply relied on text that the governor would have hidden.
//!
//! A reply is taken to need each run of eight words that it copies from the context. Those runs are a text's facts.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use governor_core::Fact;
use governor_core::fact::Message;
use governor_core::input::Role;
use governor_core::state::{ItemKind, ItemNo, ViewItem};
use governor_core::text::{as_displayed, visit_strings};
use xxhash_rust::xxh3::xxh3_64;

use super::tracker::{Change, ItemKey, full_bytes, key_of};
use crate::session::audit::Audit;
use crate::session::rows::Need;
use crate::session::step::Step;

/// Fewer words in a row come together by chance.
const RUN_WORDS: usize = 8;

/// The rules do not know of the recalls that the estimate assumes, so they never remove the recalled copies. A
/// copy is taken to leave with the first eviction or condensing that comes this many requests later.
const COPY_LIFETIME: u64 = 24;

type FactHash = u64;

/// The facts of an item that was shortened or condensed.
struct Hidden {
    facts: Vec<FactHash>,
    bytes: u64,
}

/// What the governed model can see. Each method gives `None` if a text that it needs has been forgotten.
pub(super) struct VisibleFacts<'a> {
    audit: &'a Audit<'a>,
    /// The facts that any reply of the session has. No others need to be followed.
    ever_needed: foldhash::HashSet<FactHash>,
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
        let replies = audit.steps.iter().filter_map(|step| match &*step.fact {
            Fact::Message(message) if message.role == Role::Assistant => Some(message),
            _ => None,
        });
        Self {
            audit,
            ever_needed: replies.flat_map(|reply| facts_of_reply(audit, reply).unwrap_or_default()).collect(),
            visible: HashMap::default(),
            shown: BTreeMap::new(),
            hidden: BTreeMap::new(),
            hidden_in: BTreeSet::new(),
            copies: BTreeMap::new(),
            replies: 0,
            recalled_bytes: 0,
        }
    }

    /// The size of the recalled copies in the context.
    pub(super) fn recalled_bytes(&self) -> u64 {
        self.recalled_bytes
    }

    pub(super) fn follow(&mut self, step: &Step<'_>, changes: &[Change]) -> Option<()> {
        for Change { before, after } in changes {
            for item in before.iter() {
                self.leave(item);
            }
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
    pub(super) fn check(&mut self, index: usize) -> Option<Need> {
        self.replies += 1;
        if self.hidden.is_empty() {
            return Some(Need::Met);
        }
        let mut sources = BTreeSet::new();
        let mut blind = false;
        for fact in self.needs(index)? {
            let shown_by = self.visible.get(&fact);
            let latest = self.hidden_in.range((fact, ItemNo(0))..=(fact, ItemNo(u64::MAX))).next_back();
            if let (None | Some(0), Some(&(_, source))) = (shown_by, latest) {
                sources.insert(source);
                blind |= shown_by.is_none();
            }
        }
        for source in &sources {
            let hidden = self.hidden.get(source)?;
            self.copies.insert(*source, self.replies);
            show(&mut self.visible, &hidden.facts);
            self.recalled_bytes += hidden.bytes;
        }
        let results = sources.len() as u64;
        Some(if results == 0 { Need::Met } else { Need::Missed { is_blind: blind, results } })
    }

    fn enter(&mut self, item: &ViewItem) -> Option<()> {
        let is_changed = item.is_condensed() || item.shortened_by().is_some();
        let original = self.needed_among(self.original_facts(item)?);
        let mut shown = Vec::new();
        if !is_changed {
            shown = original;
        } else {
            if let Some(text) = item.shown()
                && !item.is_condensed()
            {
                shown = self.needed_among(facts_of(&self.audit.text(&text)?));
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
        if let (ItemKind::Assistant, Fact::Message(reply)) = (item.kind, &*self.audit.step_of(item.no)?.fact)
        {
            return facts_of_reply(self.audit, reply);
        }
        item.text.map_or(Some(Vec::new()), |text| Some(facts_of(&self.audit.text(&text)?)))
    }

    fn needed_among(&self, mut facts: Vec<FactHash>) -> Vec<FactHash> {
        facts.retain(|fact| self.ever_needed.contains(fact));
        facts.sort_unstable();
        facts.dedup();
        facts.shrink_to_fit();
        facts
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

    fn needs(&self, index: usize) -> Option<Vec<FactHash>> {
        let mut needs = Vec::new();
        for part in self.audit.reply_parts(index) {
            needs.extend(facts_of_reply(self.audit, part)?);
        }
        Some(needs)
    }
}

fn show(visible: &mut HashMap<FactHash, u32>, facts: &[FactHash]) {
    for fact in facts.iter() {
        *visible.entry(*fact).or_default() += 1;
    }
}

fn hide(visible: &mut HashMap<FactHash, u32>, facts: &[FactHash]) {
    facts.iter().for_each(|fact| _ = visible.entry(*fact).and_modify(|count| *count -= 1));
}

fn facts_of_reply(audit: &Audit<'_>, reply: &Message) -> Option<Vec<FactHash>> {
    let mut facts = Vec::new();
    if let Some(text) = &reply.text {
        facts = facts_of(&audit.text(text)?);
    }
    for call in &reply.calls {
        visit_strings("", &audit.arguments(&call.input)?, &mut |_, text| facts.extend(facts_of(text)));
    }
    Some(facts)
}

/// A hash of each run of words. Numbers are no words, so a line counts the same under any line number.
fn facts_of(text: &str) -> Vec<FactHash> {
    let text = as_displayed(text);
    let words = text
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .map(|word| word.trim_start_matches(char::is_numeric));
    let hashes: Vec<_> = words.filter(|word| !word.is_empty()).map(|word| xxh3_64(word.as_bytes())).collect();
    let hash_of_run = |run: &[u64]| run.iter().fold(0_u64, |hash, word| hash.rotate_left(7) ^ word);
    hashes.windows(RUN_WORDS).map(hash_of_run).collect()
}
