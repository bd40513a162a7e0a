//! The finished runs of a trial, on disk.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use governor_core::SessionId;
use governor_core::text::Digest;
use serde::{Deserialize, Serialize};

use crate::{Error, Slot, Trial, in_file};

pub(crate) const RUNS_FILE: &str = "runs.jsonl";

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The check succeeded.
    Passed,
    /// The check failed.
    Failed,
    /// The agent or the check reached the time limit, which counts as a failure.
    TimedOut,
    /// An interruption or the limit on dollars cut it short. It counts only as money spent, and is run again.
    Stopped,
}

/// What one run did.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    /// Its place in the trial.
    pub slot: Slot,
    /// What it was a run of, by which another trial can recognise it.
    #[serde(default)]
    pub key: Digest,
    /// How it ended.
    pub ending: Ending,
    /// Its main session, if it made a request.
    pub session: Option<SessionId>,
    /// The requests of all its sessions.
    pub requests: u64,
    /// Their price; `None` if none has one.
    pub usd: Option<f64>,
    /// Some of the requests have no price or no usage.
    pub is_partly_priced: bool,
    /// How long the agent ran.
    pub seconds: f64,
    /// The file with the output of the agent and the check.
    pub log: PathBuf,
}

/// A folder with a trial's runs and their logs. Only one process has it open at a time.
#[derive(Debug)]
pub struct RunRecord {
    folder: PathBuf,
    file: File,
    runs: Vec<Run>,
}

impl RunRecord {
    /// Opens or creates the record in this folder.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let open = || {
            fs::create_dir_all(folder)?;
            fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
            let mut file = File::options()
                .create(true)
                .read(true)
                .append(true)
                .mode(0o600)
                .open(folder.join(RUNS_FILE))?;
            file.try_lock().map_err(|error| match error {
                TryLockError::WouldBlock => io::Error::other("the same trial is running already"),
                TryLockError::Error(error) => error,
            })?;
            let mut lines = String::new();
            file.read_to_string(&mut lines)?;
            Ok(Self { folder: folder.to_owned(), file, runs: parse_runs(&lines) })
        };
        open().map_err(in_file(folder))
    }

    /// Forgets all runs, and deletes their logs.
    pub fn clear(&mut self) -> Result<(), Error> {
        for run in self.runs.iter().filter(|run| run.log.starts_with(&self.folder)) {
            // `forget` may have deleted it already.
            _ = fs::remove_file(&run.log);
        }
        self.runs.clear();
        self.file.set_len(0).map_err(in_file(&self.folder))
    }

    /// Takes over the runs of `trial` that another trial has finished, so that they are not paid for again.
    pub fn adopt_from_other_trials(&mut self, trial: &Trial, rounds: usize) -> Result<(), Error> {
        let mut finished = HashMap::new();
        for other in
            fs::read_dir(self.folder.parent().unwrap_or(&self.folder)).into_iter().flatten().flatten()
        {
            let runs = parse_runs(&fs::read_to_string(other.path().join(RUNS_FILE)).unwrap_or_default());
            finished.extend(
                runs.into_iter().filter(|run| run.ending != Ending::Stopped).map(|run| (run.key, run)),
            );
        }
        for slot in trial.slots(rounds) {
            if self.finished(slot).is_none()
                && let Some(run) = finished.remove(&trial.key_of(slot))
            {
                self.add(Run { slot, ..run })?;
            }
        }
        Ok(())
    }

    /// Adds a run.
    pub fn add(&mut self, run: Run) -> Result<(), Error> {
        let line = serde_json::to_string(&run).map_err(io::Error::from);
        self.runs.push(run);
        line.and_then(|line| self.file.write_all(format!("\n{line}\n").as_bytes()))
            .map_err(in_file(&self.folder))
    }

    /// The run in this slot, if one has finished there.
    pub fn finished(&self, slot: Slot) -> Option<&Run> {
        self.runs.iter().find(|run| run.slot == slot && run.ending != Ending::Stopped)
    }

    /// The dollars of all runs so far.
    pub fn spent(&self) -> f64 {
        self.runs.iter().filter_map(|run| run.usd).sum::<f64>() + 0.0
    }

    pub(crate) fn next_log(&self) -> PathBuf {
        self.folder.join(format!("run-{}.log", self.runs.len() + 1))
    }
}

/// A process that was killed may have left half a line, which is passed over.
pub(crate) fn parse_runs(lines: &str) -> Vec<Run> {
    lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}
