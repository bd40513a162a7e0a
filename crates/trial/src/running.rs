//! One run: a copy of the folder, the agent under `governor run`, the check, and the bill.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use governor_audit::{Ledger, PriceList, SessionBill, Total};
use governor_core::text::Digest;
use governor_core::{PolicyTable, SessionId};
use governor_engine::{Access, Engine};

use crate::copy::copy_folder;
use crate::process::run_until;
use crate::{Ending, Error, Run, RunRecord, Slot, Trial, in_file};

/// What every run of a trial needs.
pub struct Runner {
    /// The `governor` program.
    pub program: PathBuf,
    /// The flags for `governor run`, beside the policy.
    pub flags: Vec<String>,
    /// The journal, which exists.
    pub journal: PathBuf,
    /// The prices of the requests.
    pub prices: PriceList,
    /// How long the agent may run, and the check likewise.
    pub time_limit: Duration,
    /// The most that the whole trial may spend.
    pub max_usd: Option<f64>,
    /// Set when the user interrupts the trial.
    pub interrupted: Arc<AtomicBool>,
}

impl Runner {
    /// Makes the run in `slot`.
    pub fn run(&self, trial: &Trial, slot: Slot, record: &RunRecord) -> Result<Run, Error> {
        let scratch = tempfile::Builder::new()
            .prefix("governor-trial-")
            .tempdir()
            .map_err(in_file(&std::env::temp_dir()))?;
        let scratch_path = scratch.path().canonicalize().map_err(in_file(scratch.path()))?;
        let folder = scratch_path.join(trial.folder.file_name().unwrap_or("project".as_ref()));
        let log_path = record.next_log();
        copy_folder(&trial.folder, &folder, &[&scratch_path, &self.journal])?;
        let log = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&log_path)
            .map_err(in_file(&log_path))?;
        let task = &trial.tasks[slot.task];
        let began = SystemTime::now();
        let start = |program: &Path| {
            let mut command = Command::new(program);
            command
                .current_dir(&folder)
                .env("PWD", &folder)
                .env("GOVERNOR_JOURNAL", &self.journal)
                .env_remove("GOVERNOR_PHASE");
            command.envs(task.prompt.iter().map(|prompt| ("GOVERNOR_PROMPT", prompt))).stdin(Stdio::null());
            log.try_clone()
                .and_then(|out| Ok((out, log.try_clone()?)))
                .map(|(out, err)| _ = command.stdout(out).stderr(err))?;
            Ok(command)
        };

        // A file is named from the user's folder. A built-in policy keeps its name, even beside a file of that name.
        let (policy, _) = &trial.policies[slot.policy];
        let policy =
            if PolicyTable::default().has_phase(policy) { policy.into() } else { trial.folder.join(policy) };
        let salt = Digest::of(format!("{} {began:?}", folder.display())).short();
        let mut agent = start(&self.program).map_err(in_file(&log_path))?;
        agent
            .args(["run", "--cache-salt", &salt, "--policy"])
            .arg(policy)
            .args(&self.flags)
            .args(self.max_usd.map(|max_usd| format!("--max-usd={}", max_usd - record.spent())))
            .arg("--")
            .args(trial.command_for(task));
        let started = Instant::now();
        let ran = run_until(&mut agent, || self.reason_to_stop(started));
        let ran = ran.map_err(in_file(&self.program))?;
        let seconds = started.elapsed().as_secs_f64();

        let (session, total) = self.bill(&folder, began)?;
        let ran = if self.met_budget(began, &folder)? { Err(Ending::Stopped) } else { ran };
        let ending = match (ran, task.check.as_ref().or(trial.check.as_ref())) {
            (Ok(_), Some(check)) => {
                let mut shell = start(Path::new("sh")).map_err(in_file(&log_path))?;
                let started = Instant::now();
                run_until(shell.args(["-c", check]), || self.reason_to_stop(started))
                    .map_err(in_file(Path::new("sh")))?
            }
            _ => ran,
        };
        let ending = ending.map_or_else(
            |reason| reason,
            |status| if status.success() { Ending::Passed } else { Ending::Failed },
        );
        let is_partly_priced = !total.unpriced.is_empty() || total.without_usage > 0;
        Ok(Run {
            slot,
            key: trial.key_of(slot),
            ending,
            session,
            requests: total.requests,
            usd: total.usd.map(f64::from),
            is_partly_priced,
            seconds,
            log: log_path,
        })
    }

    fn reason_to_stop(&self, started: Instant) -> Option<Ending> {
        let is_interrupted = self.interrupted.load(Ordering::Relaxed);
        is_interrupted
            .then_some(Ending::Stopped)
            .or((started.elapsed() > self.time_limit).then_some(Ending::TimedOut))
    }

    /// Whether the run in `folder` was warned of the budget or stopped by it. Either may have changed how it ended.
    fn met_budget(&self, began: SystemTime, folder: &Path) -> Result<bool, Error> {
        let engine = Engine::open(&self.journal, Access::ReadOnly)?;
        for bill in bills_of_run(&engine, folder, milliseconds(began))? {
            let latest = engine.latest_events(&bill.id, &["budget_warned", "refused"], 1)?;
            let is_recent = latest.iter().any(|event| event.at.0 >= milliseconds(began));
            if is_recent && (self.max_usd.is_some() || engine.limit_that_stopped(&bill.id)?.is_some()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The main session and the total of the run in `folder`.
    fn bill(&self, folder: &Path, began: SystemTime) -> Result<(Option<SessionId>, Total), Error> {
        let since = milliseconds(began);
        let mut bills = bills_of_run(&Engine::open(&self.journal, Access::ReadOnly)?, folder, since)?;
        // An agent that gives every run the same session has earlier requests in it.
        for bill in bills.iter_mut() {
            bill.requests.retain(|request| request.at.0 >= since);
        }
        let ledger = Ledger::new(bills);
        let main = ledger.sessions().iter().max_by_key(|bill| (bill.parent.is_none(), bill.requests.len()));
        Ok((main.map(|bill| bill.id.clone()), ledger.total(&self.prices)))
    }
}

/// The sessions that have worked in `folder` since this time. No other run has that folder.
fn bills_of_run(engine: &Engine, folder: &Path, since: i64) -> Result<Vec<SessionBill>, Error> {
    let recent = engine.sessions()?.into_iter().filter(|session| session.summary.updated.0 >= since);
    let mut bills =
        recent.map(|session| SessionBill::load(engine, &session)).collect::<Result<Vec<_>, _>>()?;
    bills.retain(|bill| bill.project.as_ref().is_some_and(|project| Path::new(project).starts_with(folder)));
    Ok(bills)
}

fn milliseconds(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}
