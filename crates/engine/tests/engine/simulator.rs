//! The real engine on a real file, under faults, beside a governor that meets none.
//!
//! `PROPTEST_RNG_SEED` chooses the sessions and their faults, so it reproduces a failure.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use governor_core::fact::ProbeAnswer;
use governor_core::testing::{policies, seeded, sessions};
use governor_core::{Governor, Input, PolicyTable, Timestamp};
use governor_engine::{Access, Effect, Engine, Error, Verdict};
use proptest::prelude::*;
use proptest::sample::select;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::support::{head, id};

/// Strikes just before an input.
#[derive(Debug, Clone, Copy)]
enum Fault {
    Restart(Access),
    /// Another process, which has fallen behind, takes the session over.
    Handover,
    /// The host sends an earlier input again.
    Repeat {
        back: usize,
    },
    /// This SQL runs on the caches, and the process restarts.
    Spoil(&'static str),
    /// The store's records now give this answer.
    Store(ProbeAnswer),
    /// The first attempt at the input fails where it writes these rows.
    FailingWrite(&'static str),
}

fn faults() -> impl Strategy<Value = Vec<Option<Fault>>> {
    let spoils = &["DELETE FROM snapshots", "UPDATE snapshots SET state = '{}'", "DELETE FROM sketches"];
    let writes =
        &["texts", "events", "events WHEN NEW.cause IS NOT NULL", "sessions", "snapshots", "sketches"];
    let fault = prop_oneof![
        select(&[Access::Create, Access::Brief][..]).prop_map(Fault::Restart),
        Just(Fault::Handover),
        (0..6_usize).prop_map(|back| Fault::Repeat { back }),
        select(&spoils[..]).prop_map(Fault::Spoil),
        select(&[ProbeAnswer::Present, ProbeAnswer::Absent, ProbeAnswer::Failed][..]).prop_map(Fault::Store),
        select(&writes[..]).prop_map(Fault::FailingWrite),
    ];
    prop::collection::vec(prop::option::weighted(0.25, fault), 1..100)
}

struct World {
    engines: [Engine; 2],
    sql: Connection,
    policies: PolicyTable,
    /// What the reference's probe answers.
    store: Arc<Mutex<ProbeAnswer>>,
    answered: Vec<(Timestamp, Input, Vec<Effect>)>,
    folder: TempDir,
}

fn journal(folder: &TempDir) -> PathBuf {
    folder.path().join("journal.db")
}

impl World {
    fn new(policies: &PolicyTable) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let open = |access| Engine::open(journal(&folder), access).unwrap().with_policies(policies.clone());
        let world = Self {
            engines: [Access::Create, Access::Brief].map(open),
            sql: Connection::open(journal(&folder)).unwrap(),
            policies: policies.clone(),
            store: Arc::new(Mutex::new(ProbeAnswer::Present)),
            answered: Vec::new(),
            folder,
        };
        world.fill_store(ProbeAnswer::Present);
        world
    }

    fn fill_store(&self, answer: ProbeAnswer) {
        let key = self.policies.get("default").summary_key.as_deref().unwrap_or_default();
        let record = match answer {
            ProbeAnswer::Present => format!(r#"{{"summaries": {{"{key}": "Done."}}}}"#),
            ProbeAnswer::Absent => "{}".to_owned(),
            _ => r#"{"summaries": {"cut of"#.to_owned(),
        };
        let tasks = self.folder.path().join(".forge/store/tasks");
        fs::create_dir_all(&tasks).unwrap();
        for n in 0..3 {
            fs::write(tasks.join(format!("T{n}.json")), &record).unwrap();
        }
        *self.store.lock().unwrap() = answer;
    }

    fn send(&mut self, number: usize, at: Timestamp, input: &Input) -> Result<Vec<Effect>, Error> {
        self.engines[0].handle_once(&id(), at, Some(&number.to_string()), input.clone())
    }

    fn rows(&self) -> (u64, u64) {
        let sql = "SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM texts)";
        self.sql.query_one(sql, [], |row| row.try_into()).unwrap()
    }

    fn strike(&mut self, fault: Fault, at: Timestamp, input: &Input) {
        let before = (self.rows(), head(&self.engines[0]));
        match fault {
            Fault::Restart(access) => {
                self.engines[0] =
                    Engine::open(journal(&self.folder), access).unwrap().with_policies(self.policies.clone());
            }
            Fault::Handover => self.engines.reverse(),
            Fault::Repeat { back } => {
                let Some(number) = self.answered.len().checked_sub(1 + back) else { return };
                let (at, input, effects) = self.answered[number].clone();
                assert_eq!(self.send(number, at, &input).unwrap(), effects);
            }
            Fault::Spoil(sql) => {
                self.sql.execute(sql, []).unwrap();
                self.strike(Fault::Restart(Access::Brief), at, input);
            }
            Fault::Store(answer) => self.fill_store(answer),
            Fault::FailingWrite(rows) => {
                let trigger = format!(
                    "CREATE TRIGGER fault BEFORE INSERT ON {rows} BEGIN SELECT RAISE(ABORT, 'fault'); END"
                );
                self.sql.execute_batch(&trigger).unwrap();
                let outcome = self.send(self.answered.len(), at, input);
                self.sql.execute_batch("DROP TRIGGER fault").unwrap();
                // Not every input writes to every table.
                if outcome.is_ok() {
                    return assert!(!["events", "sessions"].contains(&rows));
                }
            }
        }
        assert_eq!((self.rows(), head(&self.engines[0])), before, "{fault:?} changed the journal");
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn faults_change_no_effect_and_break_no_invariant(policies in policies(), session in sessions(), faults in faults()) {
        let mut world = World::new(&policies);
        let store = world.store.clone();
        let mut reference = Governor::new(policies).with_probe(move |_, _| *store.lock().unwrap());

        for ((at, mut input), fault) in session.inputs().into_iter().zip(faults.into_iter().cycle()) {
            if let Input::Start(start) = &mut input {
                start.cwd = world.folder.path().to_str().map(str::to_owned);
            }
            fault.into_iter().for_each(|fault| world.strike(fault, at, &input));
            let effects = world.send(world.answered.len(), at, &input)?;
            let expected: Vec<_> = reference.handle(at, input.clone()).into_iter().map(Effect::from).collect();
            prop_assert_eq!(&effects, &expected);
            world.answered.push((at, input, effects));
        }

        let [engine, behind] = &mut world.engines;
        prop_assert_eq!(behind.current(&id())?.governor(), reference.state());
        prop_assert_eq!(engine.replay(&id())?.verdict, Verdict::Same);
        prop_assert_eq!(engine.export(&id())?.violation()?, None);
    }
}
