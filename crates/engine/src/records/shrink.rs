//! Cutting a failing session down to the inputs that matter.

use governor_core::SessionId;
use governor_core::invariants::{Checker, Violation};
use governor_core::text::TextCache;

use crate::{Bundle, BundleBuilder, Error, Fact, Turn};

impl Bundle {
    /// The first recorded decision that breaks an invariant, if one does.
    pub fn violation(&self) -> Result<Option<Violation>, Error> {
        let mut checker = Checker::default();
        let mut cache = TextCache::default();
        let texts = &mut cache.over(self);
        Ok(self.turns_with_text()?.iter().find_map(|turn| {
            let Fact::Governor(fact) = &turn.fact else { return None };
            checker.check(turn.at, fact, &turn.governor_decisions(), texts).err()
        }))
    }

    /// A newly chained bundle from which no single input can be removed without `fails` turning false; `None`
    /// if it is false to begin with. Every candidate is decided anew, under the recorded policy.
    pub fn shrink<E: From<Error>>(
        &self,
        mut fails: impl FnMut(&Self) -> Result<bool, E>,
    ) -> Result<Option<Self>, E> {
        let all = self.turns_with_text()?;
        let mut kept: Vec<_> = all.iter().collect();
        let mut smallest = self.decide_anew(&kept)?;
        if !fails(&smallest)? {
            return Ok(None);
        }
        // Remove ever shorter runs, from the end. The first input stays: it holds the policy.
        let mut run = kept.len().div_ceil(2);
        loop {
            let before = kept.len();
            let mut end = kept.len();
            while end > 1 {
                let start = end.saturating_sub(run).max(1);
                let without = [&kept[..start], &kept[end..]].concat();
                let candidate = self.decide_anew(&without)?;
                if fails(&candidate)? {
                    kept = without;
                    smallest = candidate;
                }
                end = start;
            }
            if run == 1 && kept.len() == before {
                return Ok(Some(smallest));
            }
            run = run.div_ceil(2);
        }
    }

    fn turns_with_text(&self) -> Result<Vec<Turn>, Error> {
        let turns = self.turns()?;
        if turns.iter().any(|turn| turn.fact.is_erasure()) {
            return Err(Error::Forgotten(self.session.clone()));
        }
        Ok(turns)
    }

    fn decide_anew(&self, turns: &[&Turn]) -> Result<Self, Error> {
        // Under its own id, the case could not be imported beside the session that it came from.
        let id = SessionId::from(self.session.as_str().trim_end_matches("~shrunk")).version("shrunk");
        let mut builder = BundleBuilder::new(&id, self);
        for turn in turns {
            // An input that has lost what it refers to is refused, and so goes too.
            builder.add(turn.at, turn.fact.clone());
        }
        builder.finish()
    }
}
