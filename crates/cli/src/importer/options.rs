//! What an import is asked to do.

use governor_core::PolicyTable;

/// What the files are read for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Every file is read and imported.
    Import,
    /// Files that have not changed since they were imported are skipped.
    Audit,
    /// Unchanged files are skipped too, and sessions that the journal does not know are only counted.
    Count,
}

pub(crate) struct Import {
    pub(super) purpose: Purpose,
    pub(super) policies: PolicyTable,
    pub(super) phase: Option<String>,
    /// Sessions that were dropped are imported again.
    pub restore: bool,
    /// The paths are the hosts' own folders, in which a file that is no transcript is no mistake of the user's.
    pub in_usual_folders: bool,
}

impl Import {
    pub(crate) fn new(purpose: Purpose, policies: PolicyTable, phase: Option<String>) -> Self {
        Self { purpose, policies, phase, restore: false, in_usual_folders: false }
    }
}
