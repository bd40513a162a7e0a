//! The rows of a transcript that another journal has already put into the same folder.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use governor_core::Timestamp;

use super::file::read_runs;
use super::folder::names_in;
use super::partition::{Partition, Run, Table};
use super::rows::SessionRows;
use crate::Error;

/// Reads the footers of other journals' files, for as few days as it can.
pub(super) struct OtherJournals<'a> {
    root: &'a Path,
    own: &'a str,
    runs: BTreeMap<Partition, HashMap<String, Vec<Run>>>,
}

impl<'a> OtherJournals<'a> {
    pub(super) fn new(root: &'a Path, own: &'a str) -> Self {
        Self { root, own, runs: BTreeMap::new() }
    }

    /// The runs of an imported session that this journal must not add again.
    pub(super) fn runs_of(&mut self, rows: &SessionRows<'_>) -> Result<Vec<(Partition, Run)>, Error> {
        let id = rows.owner.session;
        let started = rows.session.info.summary.started;
        let mut found = Vec::new();
        if !rows.session.info.summary.imported
            || self.read(Partition::of(Table::Sessions, started), id)?.is_empty()
        {
            return Ok(found);
        }
        for &partition in rows.partitions.keys() {
            found.extend(self.read(partition, id)?.iter().map(|run| (partition, run.clone())));
        }
        // A transcript without times is named by its file, so an equal name is not enough to go by.
        let is_same =
            started != Timestamp(0) || found.iter().any(|(partition, run)| rows.holds(*partition, run));
        Ok(if is_same { found } else { Vec::new() })
    }

    fn read(&mut self, partition: Partition, session: &str) -> Result<&[Run], Error> {
        if !self.runs.contains_key(&partition) {
            let folder = self.root.join(partition.folder());
            let mut runs = HashMap::<_, Vec<_>>::new();
            let names = names_in(&folder)?.into_iter().filter(|name| !name.starts_with(self.own));
            // A file that cannot be read is another journal's to repair.
            for run in names.filter_map(|name| read_runs(&folder.join(name)).ok()).flatten() {
                runs.entry(run.session.clone()).or_default().push(run);
            }
            self.runs.insert(partition, runs);
        }
        Ok(self.runs[&partition].get(session).map_or(&[], Vec::as_slice))
    }
}
