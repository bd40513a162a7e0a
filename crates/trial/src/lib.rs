//! Runs the same jobs under several policies, each in a fresh copy of a folder, and compares the results.
//!
//! A [`Trial`] says what to run and in which order. Each finished [`Run`] goes into a [`RunRecord`] on disk, so that an
//! interrupted trial can go on. [`results`] compares the policies. A [`probe`] is smaller: it tries each kind of
//! edit once on a provider. Nothing here prints.

mod copy;
mod logs;
mod plan;
pub mod probe;
mod process;
mod record;
mod results;
mod running;
mod tasks;

use std::io;
use std::path::{Path, PathBuf};

pub use logs::{Log, trials_folder};
pub use plan::{Slot, Trial};
pub use record::{Ending, Run, RunRecord};
pub use results::{PolicyResult, results, summary};
pub use running::Runner;
pub use tasks::Task;

/// Why a trial cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file cannot be read, written or run.
    #[error("{}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
    /// A line of the file of tasks is wrong.
    #[error("line {0}: {1}")]
    Task(usize, String),
    /// The provider cannot be reached, or refuses a request that has no edit.
    #[error("the provider cannot be called: {0}")]
    Provider(String),
    /// The journal cannot be read.
    #[error(transparent)]
    Journal(#[from] governor_engine::Error),
}

impl Error {
    fn provider(problem: impl std::fmt::Display) -> Self {
        Self::Provider(problem.to_string())
    }
}

fn in_file(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::File(path.to_owned(), error)
}
