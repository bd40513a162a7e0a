//! Governing a recorded session, in shadow mode.

pub(crate) mod counted;
mod counting;
mod outcome;
mod recording;

use std::collections::HashSet;
use std::iter;

use governor_core::text::{Archive, TextCache, TextRef};
use governor_core::{Input, SessionId, Timestamp, Tokens};
use governor_store::{Head, Writer};

pub use self::counting::CountedSession;
pub use self::outcome::{ImportOutcome, Imported};
pub use self::recording::Recording;
use self::recording::{Import, record};
use crate::import::counted::Counted;
use crate::old_formats::{is_left_out_today, is_same_input};
use crate::session::archive::Stored;
use crate::session::{OpenSession, pack, read_turns};
use crate::{BilledRequest, Error, Fact, Maintenance, Rollup, Turn};

/// A transaction ends after this many events or bytes of results, so that live hosts get the lock in between.
const CHUNK_EVENTS: usize = 2_000;
const CHUNK_BYTES: usize = 2 << 20;

/// How an attempt to import into one session ended.
enum Attempt {
    Done(Imported),
    /// The session holds other inputs.
    Mismatch,
    /// Another process appended to the session meanwhile.
    Overtaken,
}

/// What the journal has of a session, beside what the recording has.
struct Comparison {
    session: OpenSession,
    /// The recording's requests up to where the journal ends, under the numbers of the journal's events.
    rollup: Rollup,
    matches: bool,
    /// The inputs that the journal has after the recording's last.
    inputs_beyond: u64,
    earliest: Timestamp,
}

impl Comparison {
    /// The comparison with a session that has no events.
    fn new(id: &SessionId) -> Self {
        let session = OpenSession::empty(id);
        let earliest = Timestamp(i64::MAX);
        Self { session, rollup: Rollup::default(), matches: true, inputs_beyond: 0, earliest }
    }
}

impl Maintenance<'_> {
    /// Journals what the journal does not have yet of a recorded session. Its decisions are only proposals.
    /// An import that is cut off leaves whole turns, and the next one completes it.
    ///
    /// A session that the user had dropped or forgotten is imported only to `restore` it. `await_turn` is called before
    /// each write, so that several engines can govern at once and still fill the journal in a fixed order.
    pub fn import(
        &self,
        recorded: &Recording,
        restore: bool,
        await_turn: &dyn Fn(),
    ) -> Result<Imported, Error> {
        let policies = self.engine.policies.read(None).map_err(Error::BadPolicy)?;
        let mut import = Import { recorded, start: recorded.start.clone(), restore, policies, await_turn };
        import.start.phase = self.engine.phase.clone().or(import.start.phase);
        let mut target = recorded.id.clone();
        let mut version = 1;
        loop {
            match self.import_into(&target, &import)? {
                Attempt::Done(imported) => return Ok(imported),
                Attempt::Overtaken => {}
                Attempt::Mismatch => {
                    version += 1;
                    target = recorded.id.version(version);
                    import.start.parent = Some(recorded.id.clone());
                }
            }
        }
    }

    fn import_into(&self, id: &SessionId, import: &Import<'_>) -> Result<Attempt, Error> {
        let Import { recorded: Recording { started, steps, .. }, start, restore, .. } = import;
        let first = (*started, Input::from(start.clone()));
        let mut steps = iter::once(&first).chain(steps);
        // The start of a session that was only counted gives way to the real one, which may have another policy.
        let is_only_counted = self.session(id)?.is_some_and(|session| session.is_only_counted());
        let mut to_replace = is_only_counted && !import.recorded.steps.is_empty();
        let Comparison { mut session, mut rollup, matches, inputs_beyond, earliest } =
            if to_replace { Comparison::new(id) } else { self.compare(id, import, &mut steps)? };

        let had = session.head.seq;
        let setup = session.state.governor().setup();
        let phase = start.phase.as_deref().unwrap_or("default");
        let other_policy = had > 0 && setup.policy != *import.policies.get(phase);
        let mut imported = Imported { other_policy, ..Imported::new(id, ImportOutcome::Live, 0) };
        let would_restore = if had == 0 {
            (!to_replace && self.journal.was_dropped(id.as_str())?)
                || crate::records::copies::has_forgotten_request(&self.journal, &import.recorded.requests())?
        } else {
            !matches && session.state.forgotten
        };
        if had > 0 && !setup.imported {
            self.add_ungoverned_requests(id, import, earliest, &session)?;
            // The part before the governor came may hold what the user has forgotten.
            let live_since = if *restore || !session.state.forgotten { Some(earliest) } else { None };
            return Ok(Attempt::Done(Imported { live_since, ..imported }));
        } else if would_restore && !restore {
            return Ok(Attempt::Done(Imported { outcome: ImportOutcome::Forgotten, ..imported }));
        } else if !matches {
            return Ok(Attempt::Mismatch);
        } else if inputs_beyond > 0 {
            return Ok(Attempt::Done(Imported {
                outcome: ImportOutcome::Unchanged,
                inputs_beyond,
                ..imported
            }));
        }

        let stored = Stored::new(&self.journal);
        let mut cache = TextCache::default();
        let mut bytes = 0;
        let mut steps = steps.peekable();
        loop {
            if let Some((at, input)) = steps.next() {
                let texts = &mut cache.over(&stored);
                let mut fact = record(input, &session.state, &import.policies, texts);
                if let crate::Fact::Governor(fact) = &mut fact {
                    fact.add_profile(session.state.governor(), |model| self.catalogue.profile(model));
                }
                match session.take_turn(*at, None, fact, texts) {
                    Ok(turn) => rollup.add(turn.seq, turn.at, &turn.fact),
                    Err(refusal) => imported.refusals.push(refusal.to_string()),
                }
                bytes += if let Input::ToolResult(result) = input { result.text.len() } else { 0 };
            }
            let is_last = steps.peek().is_none();
            if !is_last && bytes < CHUNK_BYTES && session.unsaved.len() < CHUNK_EVENTS {
                continue;
            }
            stored.check()?;
            let texts = pack(&self.journal, &cache.take_unsaved())?;
            (import.await_turn)();
            let writer = self.journal.write()?;
            if self.journal.head(id.as_str())?.seq != session.saved_seq() + u64::from(to_replace) {
                return Ok(Attempt::Overtaken);
            }
            if std::mem::take(&mut to_replace) {
                writer.remove_events(id.as_str())?;
            }
            if !session.unsaved.is_empty() {
                session.save(&writer, &texts)?;
            }
            if is_last {
                rollup.save(&writer, id, session.head)?;
                let unfinished = Rollup::of_inputs(&import.recorded.unfinished).requests;
                self.save_counted(&writer, &session, import.recorded, unfinished, &rollup.requests)?;
                writer.commit()?;
                break;
            }
            writer.commit()?;
            bytes = 0;
        }
        let appended = session.head.seq - had;
        Ok(Attempt::Done(Imported { outcome: ImportOutcome::of(had, appended), appended, ..imported }))
    }

    /// Folds the session, and takes from `steps` those that it has already.
    fn compare<'a>(
        &self,
        id: &SessionId,
        import: &Import<'_>,
        steps: &mut (impl Iterator<Item = &'a (Timestamp, Input)> + Clone),
    ) -> Result<Comparison, Error> {
        let Comparison { mut session, mut rollup, mut matches, mut inputs_beyond, mut earliest } =
            Comparison::new(id);
        let visit = |turn: Turn| {
            match &turn.fact {
                Fact::Governor(journaled)
                    if is_left_out_today(journaled, steps.clone().next().map(|(_, input)| input)) =>
                {
                    rollup.add(turn.seq, turn.at, &turn.fact);
                }
                Fact::Governor(journaled) if matches => match import.next_fact(steps, id, &session.state) {
                    Some((at, Fact::Governor(fact))) if is_same_input((at, &fact), (turn.at, journaled)) => {
                        rollup.add_governed(Some(turn.seq), at, &fact);
                    }
                    Some(_) => matches = false,
                    None => inputs_beyond += 1,
                },
                other => rollup.add(turn.seq, turn.at, other),
            }
            earliest = earliest.min(turn.at);
            session.state.evolve(&turn);
        };
        session.head = read_turns(&self.journal, id, Head::genesis(id.as_str()), |_| true, visit)?;
        Ok(Comparison { session, rollup, matches, inputs_beyond, earliest })
    }

    /// Counts the requests that a live session made while no governor watched it, as after a resume without one.
    /// The governor never alters usage, so the size of its prompt identifies a request that it did see.
    fn add_ungoverned_requests(
        &self,
        id: &SessionId,
        import: &Import<'_>,
        since: Timestamp,
        session: &OpenSession,
    ) -> Result<(), Error> {
        let (rollup, _) = Rollup::load(&self.journal, id)?;
        let seen: HashSet<_> = rollup.requests.iter().map(|request| request.usage.prompt().0).collect();
        let (known, mut unknown): (Vec<_>, Vec<_>) = (import.recorded.requests().into_iter())
            .filter(|request| request.usage.prompt() > Tokens(0))
            .partition(|request| seen.contains(&request.usage.prompt().0));
        // With no prompt size to match, duplicates cannot be found, so only requests after the live period are added.
        let from =
            if known.is_empty() { Timestamp(session.state.updated.0.saturating_add(1)) } else { since };
        unknown.retain(|request| request.at >= from);
        (import.await_turn)();
        let writer = self.journal.write()?;
        self.save_counted(&writer, session, import.recorded, unknown, &known)?;
        Ok(writer.commit()?)
    }

    /// Stores what a recording shows beyond the events, which hold the `journaled` requests.
    fn save_counted(
        &self,
        writer: &Writer<'_>,
        session: &OpenSession,
        recorded: &Recording,
        further_requests: Vec<BilledRequest>,
        journaled: &[BilledRequest],
    ) -> Result<(), Error> {
        let mut counted = Counted::load(&self.journal, &session.id)?;
        counted.add(further_requests);
        counted.remove_copies_of(journaled);
        counted.describe(recorded.is_sub_agent, &recorded.host_totals);
        let may_keep = |title: &&str| !session.state.forgotten && !Stored::new(&self.journal).blocks(title);
        if let Some(title) = recorded.title.as_deref().filter(may_keep) {
            let reference = counted.title.insert(TextRef::of(title));
            writer.put_text(&reference.sha256.0, &self.journal.pack(title)?)?;
        }
        if !session.state.forgotten && session.state.governor().setup().imported {
            counted.set_branches(&self.journal, writer, &recorded.branches)?;
        }
        counted.save(writer, &session.id)
    }
}
