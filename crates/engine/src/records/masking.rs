//! Copies of bundles with some of their text masked, which still verify and replay.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use governor_core::text::{Archive, Digest, TextCache};
use governor_store::{Head, texts_named_in};

use crate::{Bundle, Error, Event, State};

/// Masks bundles one after another. A sub-agent may name its parent's texts, so they share one of these.
#[derive(Debug, Default)]
pub struct Masking {
    /// The new hash and ref of each text that has changed, by its old hash and ref.
    renamed: HashMap<String, String>,
}

impl Masking {
    /// A newly chained bundle in which `mask` has changed the texts. It must keep their lengths, because the
    /// events hold those. If nothing changes, the bundle keeps its hashes.
    pub fn apply(
        &mut self,
        bundle: Bundle,
        mut mask: impl FnMut(&str) -> Cow<'_, str>,
    ) -> Result<Bundle, Error> {
        let mut masked =
            Bundle { session: bundle.session.clone(), events: Vec::new(), texts: BTreeMap::new() };
        let mut unmasked = bundle.texts.clone();
        for event in &bundle.events {
            // A marker names its original by ref, so a text changes when one that it names has changed.
            for (old, text) in
                texts_named_in(&event.payload).filter_map(|hash| unmasked.remove_entry(&Digest(hash)))
            {
                let text: Arc<str> = self.rename(&mask(&text)).into();
                let new = Digest::of(&*text);
                if new != old {
                    self.renamed.extend([(old.to_string(), new.to_string()), (old.short(), new.short())]);
                }
                masked.texts.insert(new, text);
            }
        }
        if masked.texts == bundle.texts {
            return Ok(bundle);
        }
        masked.events = bundle.events.clone();
        for event in masked.events.iter_mut() {
            event.payload = self.rename(&event.payload);
        }
        decide_again(&bundle, &mut masked)?;

        let mut head = Head::genesis(masked.session.as_str());
        for event in &mut masked.events {
            // The key is a hash of the old content.
            event.key = None;
            head = event.chain_to(head);
        }
        let Bundle { session, events, texts } = masked;
        Bundle::gather(session, events, |hash| Ok(texts.get(hash).cloned()))
    }

    /// `text` with the new hashes and refs in place of the old.
    fn rename(&self, text: &str) -> String {
        let runs = text.split_inclusive(|c: char| !c.is_ascii_hexdigit());
        let parts = runs.flat_map(|run| {
            let (digits, end) = run.split_at(run.bytes().take_while(u8::is_ascii_hexdigit).count());
            let new = matches!(digits.len(), 12 | 64).then(|| self.renamed.get(digits)).flatten();
            [new.map_or(digits, String::as_str), end]
        });
        parts.collect()
    }
}

/// Some decisions hold more than the hashes of whole texts, as a manifest does. Those that replay in the `original` are
/// therefore made again from the masked texts. Any other stays as recorded, so that a divergence is not hidden.
fn decide_again(original: &Bundle, masked: &mut Bundle) -> Result<(), Error> {
    let [mut old_state, mut state] = <[State; 2]>::default();
    let [mut old_cache, mut cache] = <[TextCache; 2]>::default();
    for (old, mut turn) in original.turns()?.into_iter().zip(masked.turns()?) {
        let decide = |state: &State, fact, cache: &mut TextCache, texts: &dyn Archive| {
            state.decide(&original.session, old.at, fact, &mut cache.over(texts)).ok()
        };
        let replays =
            decide(&old_state, &old.fact, &mut old_cache, original).as_ref() == Some(&old.decisions);
        let decisions = decide(&state, &turn.fact, &mut cache, masked);
        // Events refer to each other by number, so their count must not change.
        if let Some(decisions) =
            decisions.filter(|decisions| replays && decisions.len() == old.decisions.len())
        {
            for (event, decision) in masked.events[turn.seq as usize..].iter_mut().zip(&decisions) {
                let before = Head { seq: event.seq - 1, hash: event.hash.0 };
                *event = Event::after(before, turn.at, Some(turn.seq), None, decision);
            }
            turn.decisions = decisions;
        }
        masked.texts.extend(cache.take_unsaved().texts);
        old_cache.take_unsaved();
        old_state.evolve(&old);
        state.evolve(&turn);
    }
    Ok(())
}
