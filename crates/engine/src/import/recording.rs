//! A recorded session, and its inputs as the facts that a journal would hold.

use governor_core::input::{Ability, Mode, Start};
use governor_core::text::{NoArchive, TextCache, Texts};
use governor_core::{Input, PolicyTable, SessionId, Timestamp};

use crate::{BilledRequest, Fact, HostTotal, Rollup, State};

/// One session of a transcript, as the inputs that its host would have sent live.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Recording {
    /// The host's own id, or else one made from the first record.
    pub id: SessionId,
    /// When the session began; the epoch if the file does not say.
    pub started: Timestamp,
    /// The first input. It names no mode and no phase.
    pub start: Start,
    /// The other inputs, with their times. When the file grows by whole lines, they grow only at the end.
    pub steps: Vec<(Timestamp, Input)>,
    /// The inputs of a last reply that later lines may still change. They are counted, but not journaled.
    pub unfinished: Vec<(Timestamp, Input)>,
    /// Its parent spawned it as a sub-agent. A fork that the user made has a parent too, but is no sub-agent.
    pub is_sub_agent: bool,
    /// The title that the host or the user gave it.
    pub title: Option<String>,
    /// Each git branch that it has worked on, with the time from which it did.
    pub branches: Vec<(Timestamp, String)>,
    /// The running totals that the host wrote.
    pub host_totals: Vec<HostTotal>,
}

impl Recording {
    /// A session that has only begun.
    pub fn new(id: SessionId, started: Timestamp, start: Start) -> Self {
        Self { id, started, start, ..Self::default() }
    }

    /// The requests of all its inputs.
    pub(super) fn requests(&self) -> Vec<BilledRequest> {
        Rollup::of_inputs(self.steps.iter().chain(&self.unfinished)).requests
    }
}

/// A recording, with the way in which it is imported.
pub(super) struct Import<'a> {
    pub recorded: &'a Recording,
    /// Its first input, with the phase and the parent that it gets in the journal.
    pub start: Start,
    pub restore: bool,
    pub policies: PolicyTable,
    /// Called before each write.
    pub await_turn: &'a dyn Fn(),
}

/// An input as a fact of an imported session, whose decisions are only proposals.
pub(super) fn record(input: &Input, state: &State, policies: &PolicyTable, texts: &mut Texts<'_>) -> Fact {
    let mut fact = governor_core::Fact::record(input.clone(), state.governor(), policies, texts);
    if let governor_core::Fact::Start(setup) = &mut fact {
        setup.mode = Mode::Shadow;
        setup.imported = true;
        // Its proposals show what `governor run` would have done.
        setup.can.extend(Ability::OF_PROXY);
        // A transcript may show this only later, so it is kept with what is counted.
        setup.sub_agent = false;
    }
    Fact::Governor(fact)
}

impl Import<'_> {
    /// The next of `steps` that the session would not refuse, as a fact.
    pub(super) fn next_fact<'a>(
        &self,
        steps: &mut impl Iterator<Item = &'a (Timestamp, Input)>,
        id: &SessionId,
        state: &State,
    ) -> Option<(Timestamp, Fact)> {
        let mut scratch = TextCache::default();
        let texts = &mut scratch.over(&NoArchive);
        steps.find_map(|(at, input)| {
            let fact = record(input, state, &self.policies, texts);
            // Only a rewind can be refused, and deciding about the others would run the rules for nothing.
            let is_refused =
                matches!(input, Input::Rewind(_)) && state.decide(id, *at, &fact, texts).is_err();
            (!is_refused).then_some((*at, fact))
        })
    }
}
