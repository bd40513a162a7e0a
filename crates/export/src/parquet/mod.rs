//! Keeps a folder of Parquet files equal to a journal.
//!
//! Outdated rows are removed before any row is added, and each file is replaced by one rename. So a run that is
//! killed may leave rows out, which the next run adds, but it never doubles one.

mod columns;
mod file;
mod folder;
mod other_journals;
mod partition;
mod rows;
mod value;
mod writer;

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use governor_engine::{Access, Engine, Records};
use parking_lot::Mutex;
use rayon::prelude::*;
use strum::VariantArray;

use crate::error::InFile;
use crate::snapshot::{Session, Snapshot};
use crate::{Error, Options};
use file::Constants;
use folder::{FileId, Folder};
use other_journals::OtherJournals;
use partition::{Partition, Run, Table};
use rows::SessionRows;
use writer::Writer;

/// Each thread holds rows in memory, so their number is bounded.
const MAX_THREADS: usize = 4;

/// What one run changed.
#[derive(Debug, Default, serde::Serialize)]
pub struct Written {
    /// The rows that were added, by table.
    pub rows: BTreeMap<String, usize>,
    /// The rows that were removed, because the journal has corrected or dropped them.
    pub removed: usize,
}

/// A session that the folder does not have whole, and those of its runs there that are still right.
struct Unfinished<'a> {
    session: Session<'a>,
    exported: Vec<(Partition, Run)>,
}

/// Brings the folder up to date with the journal at `journal`, which `engine` has open for writing.
pub fn export(engine: &Records, journal: &Path, root: &Path, options: &Options) -> Result<Written, Error> {
    let id = engine.journal().identity()?;
    let unlabelled = Constants { journal: &id, labels: &[] };
    let taken = Table::VARIANTS.iter().flat_map(|&table| unlabelled.column_names(table));
    options.check_labels(taken.chain(["day"]).collect())?;
    let constants = Constants { labels: &options.labels, ..unlabelled };
    fs::create_dir_all(root).in_file(root)?;
    let snapshot = Snapshot::take(engine)?;
    let mut folder = Folder::read(root, &id)?;

    let (unfinished, outdated) = compare(engine, &snapshot, folder.runs_by_session(), options)?;
    let removed = outdated.values().flatten().map(|run| run.rows).sum();
    outdated.iter().try_for_each(|(&file, runs)| folder.remove(file, runs))?;

    let folder = Mutex::new(folder);
    let add = |(thread, sessions): (usize, &[Unfinished<'_>])| {
        let engine = Engine::open(journal, Access::ReadOnly)?;
        let mut writer = Writer::new(&folder, thread, constants);
        let mut others = OtherJournals::new(root, &id);
        for Unfinished { session, exported } in sessions {
            let rows = SessionRows::of_bill(&engine, *session, options)?.with_events(&engine, options)?;
            writer.add(&rows, &[&exported[..], &others.runs_of(&rows)?].concat())?;
        }
        writer.finish()
    };
    // Each thread gets neighbouring sessions, so that a day seldom has more than one file.
    let threads = rayon::current_num_threads().min(MAX_THREADS);
    let shares = unfinished.par_chunks(unfinished.len().div_ceil(threads).max(1));
    let added = shares.enumerate().map(add).collect::<Result<Vec<_>, Error>>()?;
    let mut rows: BTreeMap<_, _> = Table::VARIANTS.iter().map(|table| (table.to_string(), 0)).collect();
    for (table, count) in added.into_iter().flatten() {
        *rows.entry(table.to_string()).or_default() += count;
    }
    let first_day = snapshot.sessions().next().map(|session| session.bill.started).unwrap_or_default();
    Writer::new(&folder, 0, constants).add_missing_tables(first_day)?;
    Ok(Written { rows, removed })
}

type Outdated = BTreeMap<FileId, Vec<Run>>;

/// Finds the sessions that have rows to add, and the runs that are no longer right.
fn compare<'a>(
    engine: &Records,
    snapshot: &'a Snapshot,
    mut in_folder: HashMap<String, Vec<(FileId, Run)>>,
    options: &Options,
) -> Result<(Vec<Unfinished<'a>>, Outdated), Error> {
    let mut unfinished = Vec::new();
    let mut outdated = Outdated::new();
    for session in snapshot.sessions() {
        let mut exported = Vec::new();
        if let Some(runs) = in_folder.remove(session.info.id.as_str()) {
            let rows = SessionRows::of_bill(engine, session, options)?;
            // A session's own row has its head and its totals, so it changes whenever any of its other rows does.
            let total = Some(runs.iter().map(|(_, run)| run.rows).sum());
            if runs.iter().any(|(file, run)| run.total == total && rows.holds(file.partition, run)) {
                continue;
            }
            let rows = rows.with_events(engine, options)?;
            for (file, run) in runs {
                if rows.holds(file.partition, &run) {
                    exported.push((file.partition, run))
                } else {
                    outdated.entry(file).or_default().push(run)
                }
            }
        }
        unfinished.push(Unfinished { session, exported });
    }
    // The requests of a dropped session may now be counted under a session that has copies of them.
    for (file, run) in in_folder.into_values().flatten() {
        outdated.entry(file).or_default().push(run);
    }
    Ok((unfinished, outdated))
}
