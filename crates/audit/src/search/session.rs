//! The hits in one session, and what became of each.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;

use governor_core::state::{ItemKind, ItemNo, ViewItem};
use governor_core::text::{Digest, TextRef};
use governor_core::{Decision, Fact, SessionId, State, Timestamp};
use governor_engine::{Error, GovernedTurn, InputRow, Records, RequestEvents, SessionInfo, texts_named_in};
use serde::Serialize;

use super::hit::{Hit, HitKind, Removal};
use super::pattern::Pattern;

/// The kinds of input by which a host takes items out of the context.
const REMOVING_KINDS: [&str; 3] = ["compacted", "dropped", "rewind"];

pub(super) struct SessionSearch<'a> {
    pub engine: &'a Records,
    pub id: &'a SessionId,
    pub pattern: &'a Pattern,
    /// All texts in the journal that match.
    pub texts: &'a BTreeSet<Digest>,
}

impl SessionSearch<'_> {
    /// The hits, each as it was in this `request`. A session with fewer requests has none.
    pub(super) fn hits(
        &self,
        session: &SessionInfo,
        request: Option<NonZeroUsize>,
    ) -> Result<Vec<Hit>, Error> {
        let mut hits = Vec::new();
        let mut requests = RequestEvents::default();
        // In an imported session the rules only propose, so nothing but the host's own edits hides a hit.
        let mut may_be_hidden = !session.summary.imported || session.summary.forgotten;
        self.engine.journal().visit_inputs(self.id.as_str(), |input| {
            may_be_hidden |= REMOVING_KINDS.contains(&input.kind);
            if texts_named_in(input.payload).any(|hash| self.texts.contains(&Digest(hash))) {
                self.add_hits_in(input, &mut hits)?;
            }
            requests.follow(self.id, input)
        })?;
        if may_be_hidden && !hits.is_empty() {
            self.follow(&mut hits)?;
        }
        let requests = requests.finish();
        let asked = request.and_then(|number| requests.get(number.get() - 1).copied());
        if request.is_some() && asked.is_none() {
            return Ok(Vec::new());
        }
        for hit in hits.iter_mut() {
            hit.place_among(&requests, asked);
        }
        Ok(hits)
    }

    /// They are all marked as visible.
    fn add_hits_in(&self, input: InputRow<'_>, hits: &mut Vec<Hit>) -> Result<(), Error> {
        let InputRow { seq, at, kind, payload } = input;
        let unreadable = |cause| Error::Unreadable { session: self.id.clone(), seq, cause };
        let fact = governor_engine::Fact::decode(kind, payload).map_err(unreadable)?;
        let governor_engine::Fact::Governor(fact) = fact else { return Ok(()) };
        for (kind, tool, text) in searchable(&fact).filter(|(.., text)| self.texts.contains(&text.sha256)) {
            let Some(whole) = self.engine.text(&text)? else { continue };
            let Some((line, snippet)) = self.pattern.snippet(&whole, kind) else { continue };
            hits.push(Hit {
                session: self.id.clone(),
                seq,
                at: Timestamp(at),
                kind,
                tool: tool.cloned(),
                reference: text.sha256.short(),
                line,
                snippet,
                visible: true,
                ..Hit::default()
            });
        }
        Ok(())
    }

    /// Follows the context to the end of the session, and notes when each hit left it or came back.
    fn follow(&self, hits: &mut Vec<Hit>) -> Result<(), Error> {
        let history = self.engine.history(self.id)?;
        // Another session may still hold a text that this one has forgotten.
        let forgotten =
            history.turns().iter().rfind(|turn| matches!(turn.fact, governor_engine::Fact::Forgotten { .. }));
        hits.retain(|hit| forgotten.is_none_or(|forgotten| hit.seq > forgotten.seq));
        // For each hit so far, the item that holds it.
        let mut state = State::default();
        let mut items = Vec::new();
        for (number, turn) in (1..).zip(history.governed()) {
            state.evolve(turn.at, turn.fact, &turn.decisions);
            let earlier = items.len();
            items.resize(hits.partition_point(|hit| hit.seq <= turn.seq), ItemNo(number));
            // Shortening a new result changes nothing before it.
            let first = if matches!(turn.fact, Fact::ToolResult(_)) { earlier } else { 0 };
            let Some(removal) = removal_at(&turn) else { continue };
            if first >= items.len() {
                continue;
            }
            let held: BTreeMap<_, _> = state.history().map(|item| (item.no, item)).collect();
            for (item, hit) in items.iter().zip(&mut *hits).skip(first) {
                let is_visible =
                    held.get(item).is_some_and(|item| shows_match(&state, item, hit.kind, self.texts));
                if std::mem::replace(&mut hit.visible, is_visible) != is_visible {
                    hit.changes.push((turn.seq, is_visible));
                    hit.removals.extend((!is_visible).then(|| removal.clone()));
                }
            }
        }
        Ok(())
    }
}

/// The texts that a fact brings into the context.
fn searchable(fact: &Fact) -> impl Iterator<Item = (HitKind, Option<&String>, TextRef)> {
    let tool = fact.result().map(|result| &result.tool);
    let own = fact.text().and_then(|(kind, text)| Some((HitKind::of(kind)?, tool, text)));
    let calls = fact.calls().iter().map(|call| (HitKind::Call, Some(&call.tool), call.input));
    let hosted = fact.hosted_calls().iter().flat_map(|call| {
        let output = call.output.map(|output| (HitKind::Result, Some(&call.tool), output));
        std::iter::once((HitKind::Call, Some(&call.tool), call.input)).chain(output)
    });
    own.into_iter().chain(calls).chain(hosted)
}

/// The event of this turn that can change what the model sees of an item, if it has one.
fn removal_at(turn: &GovernedTurn<'_>) -> Option<Removal> {
    let is_routine = |decision: &Decision| decision.only_adds() && !matches!(decision, Decision::Replaced(_));
    let decided = (turn.seq + 1..).zip(&turn.decisions).filter(|(_, decision)| !is_routine(decision)).last();
    let decided = decided.map(|(seq, decision)| Removal { seq, kind: kind_of(decision) });
    decided.or_else(|| (!turn.fact.only_adds()).then(|| Removal { seq: turn.seq, kind: kind_of(turn.fact) }))
}

/// The kind of an event, which is the name of its variant.
fn kind_of(event: &impl Serialize) -> String {
    let tagged = serde_json::to_value(event).unwrap_or_default();
    tagged.as_object().and_then(|fields| fields.keys().next().cloned()).unwrap_or_default()
}

/// Whether the model sees the match in an item that the host holds. What shadow mode decides is only proposed.
fn shows_match(state: &State, item: &ViewItem, kind: HitKind, texts: &BTreeSet<Digest>) -> bool {
    let is_hosted_result = item.kind == ItemKind::Assistant && kind == HitKind::Result;
    let matches = |item: &ViewItem| item.shown().is_some_and(|text| texts.contains(&text.sha256));
    match item.kind {
        _ if !state.is_governed() => true,
        ItemKind::Result if item.is_condensed() => false,
        _ if item.is_condensed() => state.outline().is_some_and(matches),
        _ => kind == HitKind::Call || is_hosted_result || matches(item),
    }
}
