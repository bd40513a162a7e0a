//! Gathers the new rows of many sessions, so that they make few files.

use std::collections::BTreeMap;

use governor_core::Timestamp;
use parking_lot::Mutex;
use strum::VariantArray;

use super::file::{Constants, Content};
use super::folder::Folder;
use super::partition::{Partition, Run, Table};
use super::rows::SessionRows;
use crate::Error;
use crate::error::InFile;

/// The files are written when their rows take this much memory.
const MAX_PENDING_BYTES: usize = 16 << 20;
/// A long session is added in runs of this many rows, so that it keeps to that limit too.
const MAX_RUN_ROWS: usize = 1_000;

pub(super) struct Writer<'a, 'f> {
    folder: &'a Mutex<Folder<'f>>,
    thread: usize,
    constants: Constants<'a>,
    pending: BTreeMap<Partition, Content>,
    pending_bytes: usize,
    added: BTreeMap<Table, usize>,
}

impl<'a, 'f> Writer<'a, 'f> {
    pub(super) fn new(folder: &'a Mutex<Folder<'f>>, thread: usize, constants: Constants<'a>) -> Self {
        Self { folder, thread, constants, pending: BTreeMap::new(), pending_bytes: 0, added: BTreeMap::new() }
    }

    /// Adds those of a session's rows that are in none of the `exported` runs.
    pub(super) fn add(
        &mut self,
        session: &SessionRows<'_>,
        exported: &[(Partition, Run)],
    ) -> Result<(), Error> {
        let total = session.partitions.values().map(Vec::len).sum();
        for (&partition, rows) in &session.partitions {
            let mut is_new = vec![true; rows.len()];
            for (_, run) in exported.iter().filter(|(place, _)| *place == partition) {
                for is_new in is_new.iter_mut().skip(run.first).take(run.rows) {
                    *is_new = false;
                }
            }
            let mut first = 0;
            for stretch in is_new.chunk_by(bool::eq).flat_map(|stretch| stretch.chunks(MAX_RUN_ROWS)) {
                if stretch[0] {
                    let rows = &rows[first..first + stretch.len()];
                    let run = Run {
                        session: session.owner.session.to_owned(),
                        first,
                        rows: rows.len(),
                        hash: session.hash(rows),
                        total: (partition.table == Table::Sessions).then_some(total),
                    };
                    let empty = || Content::empty(partition.table, self.constants);
                    let content = self.pending.entry(partition).or_insert_with(empty);
                    self.pending_bytes += content.push(run, self.constants, session.owner, rows);
                    *self.added.entry(partition.table).or_default() += rows.len();
                }
                if self.pending_bytes > MAX_PENDING_BYTES {
                    self.flush()?;
                }
                first += stretch.len();
            }
        }
        Ok(())
    }

    /// Writes an empty file into each table that has none, because a query over no files is an error.
    pub(super) fn add_missing_tables(mut self, day: Timestamp) -> Result<(), Error> {
        for &table in Table::VARIANTS {
            if !self.folder.lock().has_table(table) {
                self.pending.insert(Partition::of(table, day), Content::empty(table, self.constants));
            }
        }
        self.flush()
    }

    /// Writes what is left, and returns how many rows each table has gained.
    pub(super) fn finish(mut self) -> Result<BTreeMap<Table, usize>, Error> {
        self.flush()?;
        Ok(self.added)
    }

    fn flush(&mut self) -> Result<(), Error> {
        let draft = self.folder.lock().draft(self.thread);
        for (partition, content) in std::mem::take(&mut self.pending) {
            content.write(&draft).in_file(&draft)?;
            self.folder.lock().add(partition, &draft, content.runs)?;
        }
        self.pending_bytes = 0;
        Ok(())
    }
}
