//! Governing a recorded session, in shadow mode.

use governor_core::input::{Mode, Start};
use governor_core::text::{NoArchive, TextCache, Texts};
use governor_core::{Input, PolicyTable, SessionId, Timestamp};

use crate::archive::Stored;
use crate::session::{Session, pack, read_turns};
use crate::{Engine, Error, Fact, State};

/// A transaction ends after this many events or bytes of results, so that live hosts get the lock in between.
const CHUNK_EVENTS: usize = 2_000;
const CHUNK_BYTES: usize = 2 << 20;

/// What became of one recorded session.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Imported {
    /// The session that holds it: its own id, or that with `~2`, `~3`… if the id holds something else.
    pub session: SessionId,
    /// How it related to what the journal had.
    pub outcome: ImportOutcome,
    /// How many events were appended.
    pub appended: u64,
    /// The session was recorded under another policy than the engine's, and keeps it.
    pub other_policy: bool,
    /// If it was governed live, the time of its earliest input. The journal lacks what the recording has before that.
    pub live_since: Option<Timestamp>,
    /// Why some inputs were left out.
    pub refusals: Vec<String>,
}

/// How a recording relates to what the journal had.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ImportOutcome {
    /// It is a new session.
    New,
    /// It has grown, and the rest was appended.
    Grown,
    /// The journal has all of it.
    Unchanged,
    /// The session was governed live, so its transcript is not counted again.
    Live,
}

impl ImportOutcome {
    pub(crate) fn of(had: u64, appended: u64) -> Self {
        match (had, appended) {
            (0, _) => Self::New,
            (_, 0) => Self::Unchanged,
            _ => Self::Grown,
        }
    }
}

/// Why an attempt to import into one session stopped.
enum Setback {
    /// The session holds other inputs.
    Mismatch,
    /// Another process appended to it meanwhile.
    Overtaken,
}

struct Recording<'a> {
    started: Timestamp,
    start: Start,
    steps: &'a [(Timestamp, Input)],
    policies: PolicyTable,
}

impl Engine {
    /// Journals what the journal does not have yet of a recorded session. Its decisions are only proposals.
    /// An import that is cut off leaves whole turns, and the next one completes it.
    pub fn import(
        &mut self,
        id: &SessionId,
        start: (Timestamp, Start),
        steps: &[(Timestamp, Input)],
    ) -> Result<Imported, Error> {
        self.import_in_turn(id, start, steps, || {})
    }

    /// As [`Engine::import`], but calls `await_turn` before each write. Several engines can so govern at once,
    /// and still fill the journal in a fixed order.
    #[doc(hidden)]
    pub fn import_in_turn(
        &mut self,
        id: &SessionId,
        (started, mut start): (Timestamp, Start),
        steps: &[(Timestamp, Input)],
        await_turn: impl Fn(),
    ) -> Result<Imported, Error> {
        start.phase = self.phase.clone().or(start.phase);
        let policies = (self.policies)(None).map_err(Error::BadPolicy)?;
        let mut recording = Recording { started, start, steps, policies };
        let (mut target, mut version) = (id.clone(), 1);
        loop {
            match self.import_into(&target, &recording, &await_turn)? {
                Ok(imported) => return Ok(imported),
                Err(Setback::Overtaken) => {}
                Err(Setback::Mismatch) => {
                    version += 1;
                    target = format!("{id}~{version}").into();
                    recording.start.parent = Some(id.clone());
                }
            }
        }
    }

    fn import_into(
        &self,
        id: &SessionId,
        recording: &Recording<'_>,
        await_turn: &dyn Fn(),
    ) -> Result<Result<Imported, Setback>, Error> {
        let start = (recording.started, Input::from(recording.start.clone()));
        let mut steps = std::iter::once(&start).chain(recording.steps);
        let (mut session, mut matches, mut earliest) = (Session::empty(id), true, Timestamp(i64::MAX));
        session.head = read_turns(
            &self.journal,
            id,
            session.head,
            |_| true,
            |turn| {
                if let Fact::Governor(_) = turn.fact {
                    matches = matches && recording.goes_on_with(&mut steps, (turn.at, &turn.fact), &session);
                }
                earliest = earliest.min(turn.at);
                session.state.evolve(&turn);
            },
        )?;

        let (had, setup) = (session.head.seq, session.state.governor().setup());
        let phase = recording.start.phase.as_deref().unwrap_or("default");
        let mut imported = Imported {
            session: id.clone(),
            outcome: ImportOutcome::Live,
            appended: 0,
            other_policy: had > 0 && setup.policy != *recording.policies.get(phase),
            live_since: None,
            refusals: Vec::new(),
        };
        if had > 0 && !setup.imported {
            return Ok(Ok(Imported { live_since: Some(earliest), ..imported }));
        } else if !matches {
            return Ok(Err(Setback::Mismatch));
        }

        let (stored, mut cache, mut bytes) = (Stored::new(&self.journal), TextCache::default(), 0);
        let mut steps = steps.peekable();
        while let Some((at, input)) = steps.next() {
            let texts = &mut cache.over(&stored);
            let fact = recording.record(input, &session.state, texts);
            if let Err(refusal) = session.take_turn(*at, None, fact, texts) {
                imported.refusals.push(refusal.to_string());
            }
            if let Input::ToolResult(result) = input {
                bytes += result.text.len();
            }
            let due = steps.peek().is_none() || bytes >= CHUNK_BYTES || session.unsaved.len() >= CHUNK_EVENTS;
            if due && !session.unsaved.is_empty() {
                stored.check()?;
                let texts = pack(&self.journal, &cache.take_unsaved())?;
                await_turn();
                let writer = self.journal.write()?;
                if self.journal.head(id.as_str())?.seq != session.saved_seq() {
                    return Ok(Err(Setback::Overtaken));
                }
                session.save(&writer, &texts)?;
                writer.commit()?;
                bytes = 0;
            }
        }
        let appended = session.head.seq - had;
        Ok(Ok(Imported { outcome: ImportOutcome::of(had, appended), appended, ..imported }))
    }
}

impl Recording<'_> {
    fn record(&self, input: &Input, state: &State, texts: &mut Texts<'_>) -> Fact {
        let mut fact = governor_core::Fact::record(input.clone(), state.governor(), &self.policies, texts);
        if let governor_core::Fact::Start(setup) = &mut fact {
            (setup.mode, setup.imported) = (Mode::Shadow, true);
        }
        Fact::Governor(fact)
    }

    /// Takes the next step that would be journaled, and says whether it is the one that was, under whatever
    /// policy. A recording that ends first is an older copy, and agrees too.
    fn goes_on_with<'a>(
        &self,
        steps: &mut impl Iterator<Item = &'a (Timestamp, Input)>,
        recorded: (Timestamp, &Fact),
        Session { id, state, .. }: &Session,
    ) -> bool {
        let is_start = |fact: &Fact| matches!(fact, Fact::Governor(governor_core::Fact::Start(_)));
        let mut scratch = TextCache::default();
        let texts = &mut scratch.over(&NoArchive);
        for (at, input) in steps {
            let fact = self.record(input, state, texts);
            if (*at, &fact) == recorded || (is_start(&fact) && is_start(recorded.1)) {
                return true;
            } else if state.decide(id, *at, &fact, texts).is_ok() {
                return false;
            }
        }
        true
    }
}
