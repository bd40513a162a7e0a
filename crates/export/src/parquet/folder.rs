//! The files that one journal has in an export's folder.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use strum::VariantArray;

use super::file::{Content, read_runs};
use super::partition::{Partition, Run, Table};
use crate::Error;
use crate::error::InFile;

/// A file, by its partition and its number there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FileId {
    pub partition: Partition,
    number: u32,
}

pub(super) struct Folder<'a> {
    root: &'a Path,
    journal: &'a str,
    files: BTreeMap<FileId, Vec<Run>>,
}

impl<'a> Folder<'a> {
    pub(super) fn read(root: &'a Path, journal: &'a str) -> Result<Self, Error> {
        let mut folder = Self { root, journal, files: BTreeMap::new() };
        for &table in Table::VARIANTS {
            let days = names_in(&root.join(table.to_string()))?;
            for partition in days.iter().filter_map(|day| Partition::named(table, day)) {
                let names = names_in(&root.join(partition.folder()))?;
                let number = |name: &String| {
                    name.strip_prefix(journal)?.strip_prefix('-')?.strip_suffix(".parquet")?.parse().ok()
                };
                for file in names.iter().filter_map(number).map(|number| FileId { partition, number }) {
                    let path = folder.path(file);
                    let runs =
                        read_runs(&path).map_err(|error| format!("{error}. Delete it and export again"));
                    folder.files.insert(file, runs.in_file(&path)?);
                }
            }
        }
        Ok(folder)
    }

    /// The runs of each session, with their files.
    pub(super) fn runs_by_session(&self) -> HashMap<String, Vec<(FileId, Run)>> {
        let mut sessions = HashMap::<_, Vec<_>>::new();
        for (file, run) in self.files.iter().flat_map(|(file, runs)| runs.iter().map(move |run| (*file, run)))
        {
            sessions.entry(run.session.clone()).or_default().push((file, run.clone()));
        }
        sessions
    }

    pub(super) fn has_table(&self, table: Table) -> bool {
        self.files.keys().any(|file| file.partition.table == table)
    }

    /// Writes a file again without these runs. It stays even if it is empty then, so that copying the folder to a
    /// bucket overwrites the old rows there.
    pub(super) fn remove(&mut self, file: FileId, outdated: &[Run]) -> Result<(), Error> {
        let path = self.path(file);
        let content = Content::read(&path, |run| !outdated.contains(run)).in_file(&path)?;
        let draft = self.draft(0);
        content.write(&draft).in_file(&draft)?;
        self.put(file, &draft, content.runs)
    }

    /// Where a thread writes a file before it is complete. That is outside the tables' folders, so no reader sees it.
    pub(super) fn draft(&self, thread: usize) -> PathBuf {
        self.root.join(format!(".{}-{thread}.draft", self.journal))
    }

    /// Moves a complete draft into a partition, in place of an empty file if there is one.
    pub(super) fn add(&mut self, partition: Partition, draft: &Path, runs: Vec<Run>) -> Result<(), Error> {
        let mut files = (1..).map(|number| FileId { partition, number });
        let free = files.find(|file| self.files.get(file).is_none_or(Vec::is_empty));
        self.put(free.expect("the numbers do not end"), draft, runs)
    }

    fn put(&mut self, file: FileId, draft: &Path, runs: Vec<Run>) -> Result<(), Error> {
        let path = self.path(file);
        fs::create_dir_all(self.root.join(file.partition.folder()))
            .and_then(|()| fs::rename(draft, &path))
            .in_file(&path)?;
        self.files.insert(file, runs);
        Ok(())
    }

    fn path(&self, FileId { partition, number }: FileId) -> PathBuf {
        self.root.join(partition.folder()).join(format!("{}-{number}.parquet", self.journal))
    }
}

pub(super) fn names_in(folder: &Path) -> Result<Vec<String>, Error> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries
            .and_then(|entries| {
                entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
            })
            .in_file(folder),
    }
}
